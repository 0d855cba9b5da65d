"""Automatic gain control: mapping raw counts or temperatures to 8 bits."""

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

# Linear range
_SAMPLE_PIXELS = 20_000
_TAIL_PERCENT = 1.0
_MIN_INTERIOR_FRACTION = 0.05  # of the sample, strictly between its minimum and maximum
_MIN_RANGE_TO_NOISE = 64
# Output range of each shoulder, relative to 1 for the linear range
_COLD_SHOULDER, _HOT_SHOULDER = 0.4, 0.6
_SMOOTHING = 0.9  # weight of the previous frame's levels


class AutomaticGainControl:
    """A tone curve that is linear over the background's range, with a soft shoulder at each end.

    People cover few pixels, so a percentile stretch would clip them. A min-max stretch would lose
    their contrast to one fire or dead pixel.
    """

    def __init__(self) -> None:
        self._levels: Array | None = None

    def __call__(self, counts: Array) -> ImageArray:
        values = counts.astype(np.float32)
        is_finite = np.isfinite(values)
        if not is_finite.all():
            values[~is_finite] = np.median(values[is_finite]) if is_finite.any() else 0
        levels = _measure_levels(values)
        if self._levels is not None:
            # A large step is a flat-field correction or a new scene: smoothing it would saturate.
            change = np.abs(levels - self._levels)
            if change[:2].max() < (levels[1] - levels[0]) / 2:
                levels = _SMOOTHING * self._levels + (1 - _SMOOTHING) * levels
        self._levels = levels
        low, high, black, white = levels.tolist()
        # The output range widens at once, so that a person who enters the view is not clipped.
        tones = _apply_tone_curve((values - low) / (high - low))
        black, white = min(black, float(tones.min())), max(white, float(tones.max()))
        self._levels[2:] = black, white
        scale = 255 / (white - black)
        return cv2.convertScaleAbs(tones, alpha=scale, beta=-black * scale)


def _measure_levels(values: Array) -> Array:
    """Return the limits of the linear range, then the tone values that map to 0 and 255."""
    stride = max(1, int((values.size / _SAMPLE_PIXELS) ** 0.5))
    sample = values[::stride, ::stride]
    minimum, maximum = float(values.min()), float(values.max())
    # Borders and no-data fill have one extreme value, and are excluded from the percentiles.
    interior = sample[(sample > minimum) & (sample < maximum)]
    low, high = minimum, maximum
    if interior.size > _MIN_INTERIOR_FRACTION * sample.size:
        low, high = np.percentile(interior, (_TAIL_PERCENT, 100 - _TAIL_PERCENT))
    # On a uniform background that range is only noise, which must not be amplified into texture.
    differences = np.abs(np.diff(values[::stride], axis=1)[:, ::stride])
    noise = float(np.median(differences)) if differences.size else 0.0
    high = max(high, min(low + _MIN_RANGE_TO_NOISE * noise, maximum))
    if high <= low:
        low, high = minimum, maximum if maximum > minimum else minimum + max(abs(minimum), 1)
    black, white = _apply_tone_curve((np.array([minimum, maximum]) - low) / (high - low))
    return np.array([low, high, black, max(white, 1)])


def _apply_tone_curve(values: Array) -> Array:
    """The identity on [0, 1]. Outside it, monotonic shoulders with an initial slope of 1."""
    below, above = np.maximum(-values, 0), np.maximum(values - 1, 0)
    return (
        np.clip(values, 0, 1)
        - below / (1 + below / _COLD_SHOULDER)
        + above / (1 + above / _HOT_SHOULDER)
    )
