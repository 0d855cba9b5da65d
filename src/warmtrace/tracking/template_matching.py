"""Measuring a person's position between detections by normalized cross-correlation."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from warmtrace.core.detections import Box
from warmtrace.core.types import ImageArray

_MAX_TEMPLATE_PX, _MIN_TEMPLATE_PX = 24, 4  # larger boxes are subsampled
_MIN_CORRELATION = 0.7


@dataclass(frozen=True, eq=False)
class Template:
    """The image of a detection. Matches never update it, so it cannot drift onto the background."""

    pixels: ImageArray
    stride: int
    center_offset: tuple[float, float]  # from the template's top left corner, in image pixels

    @classmethod
    def from_box(cls, gray: ImageArray, box: Box) -> Self | None:
        """Return None if the box is too small or uniform."""
        left, top, right, bottom = box
        stride = int(max(right - left, bottom - top) // _MAX_TEMPLATE_PX) + 1
        x, y = max(round(left) - 1, 0), max(round(top) - 1, 0)
        pixels = gray[y : max(round(bottom) + 1, 0) : stride, x : max(round(right) + 1, 0) : stride]
        if min(pixels.shape) < _MIN_TEMPLATE_PX or pixels.min() == pixels.max():
            return None
        return cls(pixels.copy(), stride, ((left + right) / 2 - x, (top + bottom) / 2 - y))

    def match_center(
        self, gray: ImageArray, x: float, y: float, search_radius_px: float
    ) -> tuple[float, float] | None:
        """Return the center of a correlation peak within `search_radius_px` of (x, y), if any."""
        stride, (height, width) = self.stride, self.pixels.shape
        offset_x, offset_y = self.center_offset
        margin = int(search_radius_px / stride + 2) * stride
        left, top = round(x - offset_x) - margin, round(y - offset_y) - margin
        right, bottom = left + width * stride + 2 * margin, top + height * stride + 2 * margin
        left, top = max(left, 0), max(top, 0)
        window = gray[top : max(bottom, 0) : stride, left : max(right, 0) : stride]
        if window.shape[0] < height + 2 or window.shape[1] < width + 2:
            return None
        scores = cv2.matchTemplate(np.ascontiguousarray(window), self.pixels, cv2.TM_CCOEFF_NORMED)
        _, peak, _, (column, row) = cv2.minMaxLoc(scores)
        # A maximum on the border of the window is not a local maximum.
        is_interior = 0 < row < len(scores) - 1 and 0 < column < scores.shape[1] - 1
        if peak < _MIN_CORRELATION or not is_interior:
            return None
        neighborhood = scores[row - 1 : row + 2, column - 1 : column + 2].tolist()
        (_, above, _), (before, _, after), (_, below, _) = neighborhood
        return (
            left + stride * (column + _interpolate_peak(before, peak, after)) + offset_x,
            top + stride * (row + _interpolate_peak(above, peak, below)) + offset_y,
        )


def _interpolate_peak(before: float, peak: float, after: float) -> float:
    """Return the offset of the vertex of the parabola through three equally spaced values."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-9)
