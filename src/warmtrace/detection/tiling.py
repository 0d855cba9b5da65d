"""The scales and tiles of the detection pyramid."""

from collections.abc import Sequence
from itertools import pairwise, product

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

_SCALE_STEP = 3
# Each scale detects people whose longer side, in the network's input, is in this range.
_LENGTH_RANGE_PX = (16.0, 80.0)
_MIN_LINEAR_SCALE = 0.45  # bilinear interpolation aliases below it


def compute_scales(width: int, height: int, finest: float = 1.0) -> tuple[float, ...]:
    """Return descending scales, until a person as long as the image's shorter side is in range."""
    scales = [finest]
    while min(width, height) * scales[-1] > _LENGTH_RANGE_PX[1]:
        scales.append(scales[-1] / _SCALE_STEP)
    return tuple(scales)


def get_length_range(scales: Sequence[float], index: int) -> tuple[float, float]:
    """Return the lengths of the people that `scales[index]` detects, in image pixels."""
    min_length, max_length = (length / scales[index] for length in _LENGTH_RANGE_PX)
    return (min_length if index > 0 else 0.0, max_length if index < len(scales) - 1 else np.inf)


def compute_tiles(size: Array, max_side: float) -> Array:
    """Return equal boxes that cover an image of `size` (width, height)."""
    edges = [np.linspace(0, side, int(np.ceil(side / max_side)) + 1) for side in size]
    spans = product(pairwise(edges[1]), pairwise(edges[0]))
    return np.array([(left, top, right, bottom) for (top, bottom), (left, right) in spans])


def resize_image(image: ImageArray, scale: float) -> ImageArray:
    """Downscaling halves the image repeatedly, which is several times faster than INTER_AREA."""
    if scale == 1:
        return image
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    while scale < _MIN_LINEAR_SCALE and min(image.shape[:2]) > 1:
        image = cv2.resize(image, [side // 2 for side in image.shape[1::-1]])
        scale *= 2
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if scale < 1 else cv2.INTER_CUBIC)
