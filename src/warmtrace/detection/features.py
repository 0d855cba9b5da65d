"""Measurements of a box for the scoring function, apart from the networks' outputs."""

import math

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.frame import Frame
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.locate.scale import person_px

# Box length over the expected length of a lying person. The range is wide: a person who stands in
# a nadir view is a third as long, and on a slope the telemetry's height is far off.
_LOG_SIZE_RANGE = (math.log(0.25), math.log(2.5))
_SIZE_PADDING_PX = 6

_WARMTH_RANGE = (15, 70)  # gray levels above the surrounding ground
_WARMTH_SAMPLE_COUNT = 12  # per box length


def compute_size_errors(frame: Frame, detected_boxes: Boxes) -> Array:
    """Return how far each log size ratio is outside the plausible range; 0 without a scale."""
    expected = person_px(frame.pose, frame.size, boxes.get_centers(detected_boxes))
    if expected is None:
        return np.zeros(len(detected_boxes))
    lengths = boxes.get_sizes(detected_boxes).max(1)
    log_ratio = np.nan_to_num(np.log((lengths + _SIZE_PADDING_PX) / (expected + _SIZE_PADDING_PX)))
    return np.abs(log_ratio - np.clip(log_ratio, *_LOG_SIZE_RANGE))


def measure_warmth(thermal: ImageArray, box: Array) -> float:
    """Return the contrast of the box's upper quartile with the ground around it, from 0 to 1."""
    left, top, right, bottom = box.round().astype(int).tolist()
    length = max(right - left, bottom - top, 1)

    def sample_quantile(margin: int, quantile: float) -> float:
        stride = (length + margin) // _WARMTH_SAMPLE_COUNT + 1
        rows = slice(max(top - margin, 0), max(bottom + margin + 1, 0), stride)
        columns = slice(max(left - margin, 0), max(right + margin + 1, 0), stride)
        values = np.sort(thermal[rows, columns], None)
        return float(values[int(quantile * len(values))]) if len(values) else 0.0

    contrast = sample_quantile(0, 0.85) - sample_quantile(length, 0.65)
    return float(np.interp(contrast, _WARMTH_RANGE, (0, 1)))
