"""A track's state in the visible image: HSV histogram, parallax and visible tracker."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.types import Array, ImageArray
from warmtrace.methods.heattrack.visible_trackers import VisibleTracker, create_tracker

_CORE_FRACTIONS = (0.5, 0.8)  # of a box's width and height; this part is mostly person
_HSV_BIN_COUNTS = [8, 4, 4]
_RIG_WEIGHT = 1.0  # the rig's mapping is about as accurate as this many HOG matches
_MIN_PARALLAX_RATE = 0.15  # parallax changes slowly, and one HOG match in ten is wrong


class Appearance:
    def __init__(self, box: Array, settings: HeatTrackSettings) -> None:
        self._settings = settings
        self.box_at_latest_frame = box  # the track's box at the time of the latest visible frame
        self.parallax = np.zeros(2)  # visible pixels, from the rig's mapping of the track
        self._match_count = 0
        self._histogram: Array | None = None
        self._tracker: VisibleTracker | None = None
        self._pending_start: tuple[ImageArray, Array] | None = None

    def blend_parallax(self, shift: Array) -> Array:
        """Return the parallax that `add_match(shift)` would set."""
        rate = max(1 / (_RIG_WEIGHT + self._match_count + 1), _MIN_PARALLAX_RATE)
        return self.parallax + rate * (shift - self.parallax)

    def add_match(self, shift: Array) -> None:
        self.parallax = self.blend_parallax(shift)
        self._match_count += 1

    def compare_histogram(self, histogram: Array | None) -> float:
        """Return the mean of intersection and correlation; 1 if either histogram is missing."""
        if histogram is None or self._histogram is None:
            return 1.0
        metrics = (cv2.HISTCMP_INTERSECT, cv2.HISTCMP_CORREL)
        return sum(cv2.compareHist(self._histogram, histogram, metric) for metric in metrics) / 2

    def update_histogram(self, histogram: Array | None, rate: float) -> None:
        """Keep a moving average: the last patch alone would drift onto an occluder."""
        if histogram is not None:
            previous = histogram if self._histogram is None else self._histogram
            self._histogram = previous + rate * (histogram - previous)

    def reset_tracker(self, gray: ImageArray, visible_box: Array) -> None:
        """The tracker is created lazily, since the next detection usually resets it first."""
        self._pending_start, self._tracker = (gray, visible_box), None

    def get_tracker(self) -> VisibleTracker | None:
        if self._pending_start:
            name, height_px = self._settings.visible_tracker, self._settings.tracker_height_px
            self._tracker = create_tracker(name, *self._pending_start, height_px)
            self._pending_start = None
        return self._tracker


def compute_hsv_histogram(bgr: ImageArray, box: Array) -> Array | None:
    """Return the normalized histogram of the core of `box`, or None if it is outside `bgr`."""
    size = np.maximum(boxes.get_sizes(box) * _CORE_FRACTIONS, 2)
    core = boxes.from_centers(boxes.get_centers(box), size)
    left, top, right, bottom = np.maximum(np.round(core), 0).astype(int)
    patch = bgr[top:bottom, left:right]
    if patch.size == 0:
        return None
    hsv = cv2.cvtColor(patch, cv2.COLOR_BGR2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, _HSV_BIN_COUNTS, [0, 180, 0, 256, 0, 256]).ravel()
    return counts / counts.sum()
