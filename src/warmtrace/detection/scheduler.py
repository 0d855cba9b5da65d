"""When the proposal network scans which part of a video frame."""

from functools import lru_cache

import cv2
import numpy as np

from warmtrace.core.homography import transform_points
from warmtrace.core.types import Array, Homography
from warmtrace.detection.tiling import compute_tiles

_TILE_PX = 720  # about 20 ms on one core, which bounds the latency of a live frame
_MAX_TILES_WITH_COARSE_SCALES = 3
_TIMESTAMP_TOLERANCE = 0.02  # of a part; containers round their timestamps
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)

type ScanPart = list[tuple[Array, int]]
"""The regions that are scanned together, each with the index of its scale."""


class ScanScheduler:
    """Spreads full-frame scans over frames, one part at a time."""

    def __init__(self, due_scans: float = 1.0) -> None:
        self._due_scans = due_scans  # by default the first frame is scanned whole
        self._next_index = 0

    def add_due_scans(self, scan_count: float) -> None:
        self._due_scans += scan_count

    def pop_due_indices(self, part_count: int) -> list[int]:
        """Return which of `part_count` equal parts to scan now."""
        due_count = min(int(self._due_scans * part_count + _TIMESTAMP_TOLERANCE), part_count)
        is_whole = due_count == part_count
        self._due_scans = 0.0 if is_whole else self._due_scans - due_count / part_count
        first, self._next_index = self._next_index, (self._next_index + due_count) % part_count
        return [(first + offset) % part_count for offset in range(due_count)]

    def pop_due_parts(self, size: tuple[int, int], scales: tuple[float, ...]) -> list[ScanPart]:
        parts = _split_scan(size, scales)
        return [parts[index] for index in self.pop_due_indices(len(parts))]


def compute_new_fraction(homography: Homography, size: tuple[int, int]) -> float:
    """Return the fraction of an image that the previous one, mapped by `homography`, lacks."""
    previous = (transform_points(homography, _UNIT_SQUARE * size) / size).astype(np.float32)
    # A margin keeps the two outlines from coinciding, which OpenCV cannot intersect reliably.
    current = _UNIT_SQUARE * np.float32(0.9998) + np.float32(0.0001)
    return float(np.clip(1 - cv2.intersectConvexConvex(previous, current)[0] / 0.9998**2, 0, 1))


@lru_cache
def _split_scan(size: tuple[int, int], scales: tuple[float, ...]) -> list[ScanPart]:
    parts = [[(tile, 0)] for tile in compute_tiles(np.array(size), _TILE_PX / scales[0])]
    coarse = [(np.array([0.0, 0, *size]), index) for index in range(1, len(scales))]
    if len(parts) > _MAX_TILES_WITH_COARSE_SCALES and coarse:
        return [*parts, coarse]
    return [parts[0] + coarse, *parts[1:]]
