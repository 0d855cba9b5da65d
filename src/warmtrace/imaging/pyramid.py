"""An image at any scale, without aliasing."""

import math

import cv2
import numpy as np

from warmtrace.core.rig import Size
from warmtrace.core.types import Array, ImageArray

_MIN_LEVEL_PX = 8
_MAX_UPSAMPLING = 1 / 0.95  # a level may be enlarged by this factor before the next is preferred
_OCTAVE_ROUNDING = 0.25  # `extract_region` accepts a level this many octaves too coarse


class ImagePyramid:
    """Successive halvings of a gray or BGR image, each computed on first use.

    Scales and coordinates refer to `size`, which is the input's unless given. Levels whose longer
    side exceeds `max_side_px` are discarded, to save memory.
    """

    def __init__(
        self, image: ImageArray, max_side_px: float = math.inf, size: Size | None = None
    ) -> None:
        self.size: Size = size or (image.shape[1], image.shape[0])
        while max(image.shape[:2]) > max_side_px:
            image = _halve(image)
        self._levels = [image]

    def get_level_for_scale(self, scale: float) -> ImageArray:
        """The coarsest level with about `scale` or more pixels per input pixel."""
        width = max(scale * self.size[0] / _MAX_UPSAMPLING, _MIN_LEVEL_PX)
        levels = self._levels
        while levels[-1].shape[1] // 2 >= width and levels[-1].shape[0] > _MIN_LEVEL_PX:
            levels.append(_halve(levels[-1]))
        return next((level for level in levels[::-1] if level.shape[1] >= width), levels[0])

    def get_level_within(self, max_side_px: int) -> ImageArray:
        """The finest level whose longer side is at most `max_side_px`."""
        while max(self._levels[-1].shape[:2]) > max_side_px:
            self._levels.append(_halve(self._levels[-1]))
        return next(level for level in self._levels if max(level.shape[:2]) <= max_side_px)

    def resize_by(self, scale: float) -> ImageArray:
        size = (max(round(self.size[0] * scale), 2), max(round(self.size[1] * scale), 2))
        return cv2.resize(self.get_level_for_scale(scale), size, interpolation=cv2.INTER_LINEAR)

    def extract_region(
        self, scale: float, left: float, top: float, width: int, height: int
    ) -> ImageArray:
        """`width` by `height` pixels at `scale`, from the input's point (`left`, `top`).

        The border is replicated outside the image.
        """
        levels = self._levels
        finest_scale = levels[0].shape[1] / self.size[0]
        octave = max(math.floor(math.log2(finest_scale / scale) + _OCTAVE_ROUNDING), 0)
        while len(levels) <= octave and min(levels[-1].shape[:2]) >= 2:
            levels.append(_halve(levels[-1]))
        level = levels[min(octave, len(levels) - 1)]
        scale_x, scale_y = level.shape[1] / self.size[0], level.shape[0] / self.size[1]
        step_x, step_y = scale_x / scale, scale_y / scale
        region_to_level = [
            [step_x, 0, left * scale_x + (step_x - 1) / 2],
            [0, step_y, top * scale_y + (step_y - 1) / 2],
        ]
        return cv2.warpAffine(
            level,
            np.array(region_to_level),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


def _halve(image: ImageArray) -> ImageArray:
    # Bilinear halving averages 2x2 pixels (nearly so at odd sizes), far faster than INTER_AREA.
    size = (max(image.shape[1] // 2, 1), max(image.shape[0] // 2, 1))
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def compute_mean_side(size: Size | Array) -> float:
    """The geometric mean of a width and a height."""
    return math.sqrt(size[0] * size[1])


def make_scale_series(low: float, high: float, per_octave: int) -> Array:
    """A geometric series from `low` to about `high`. Empty if `high` is below `low`."""
    if high < low:
        return np.zeros(0)
    return low * 2 ** (np.arange(int(math.log2(high / low) * per_octave + 1.5)) / per_octave)
