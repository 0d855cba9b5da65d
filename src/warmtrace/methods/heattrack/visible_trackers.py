"""The three visible-light trackers of HeatTrack (Flynn, section 4.1.2)."""

from typing import Protocol

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.settings.heattrack import TrackerName
from warmtrace.core.types import Array, ImageArray
from warmtrace.methods.heattrack.segmenters import get_opencv_contrib
from warmtrace.methods.heattrack.struck import Struck

OPENCV_NAMES = {"mil": "TrackerMIL_create", "tld": "legacy.TrackerTLD_create"}
# With smaller boxes MIL never finishes sampling its features, and TLD upscales the whole image.
_MIN_SIDE_PX = {"mil": 6, "tld": 20}
_BORDER_PX = 2


class VisibleTracker(Protocol):
    def locate_target(self, gray: ImageArray, predicted: Array) -> Array | None:
        """Return the target's box in the next image, or None."""

    def update_model(self, gray: ImageArray, box: Array) -> None:
        """Train on `box`, the last result of `locate_target`, which has passed the gates."""


def create_tracker(
    name: TrackerName, gray: ImageArray, box: Array, height_px: float
) -> VisibleTracker:
    """Images are downscaled, never upscaled, until the box is at most `height_px` long."""
    scale = min(height_px / float(boxes.get_sizes(box).max()), 1.0)
    return Struck(gray, box, scale) if name == "struck" else OpenCvTracker(name, gray, box, scale)


class OpenCvTracker:
    """MIL and TLD keep their own position and train on every frame: `predicted` is unused."""

    def __init__(self, name: TrackerName, gray: ImageArray, box: Array, scale: float) -> None:
        self._scale, self._size = scale, boxes.get_sizes(box)
        self._tracker = get_opencv_contrib(OPENCV_NAMES[name])()
        downscaled = self._downscale_image(gray)
        side = np.maximum(np.round(self._size * scale), _MIN_SIDE_PX[name])
        max_corner = np.array(downscaled.shape[::-1]) - side - _BORDER_PX
        corner = np.clip(
            np.round(boxes.get_centers(box) * scale - side / 2), _BORDER_PX, max_corner
        )
        # A box that nearly fills the image leaves no negative samples.
        self._is_started = bool((max_corner > side).all())
        if self._is_started:
            self._tracker.init(downscaled, tuple(int(value) for value in (*corner, *side)))

    def locate_target(self, gray: ImageArray, predicted: Array) -> Array | None:
        is_found, rectangle = (
            self._tracker.update(self._downscale_image(gray)) if self._is_started else (False, ())
        )
        if not is_found:
            return None
        center = boxes.get_centers(boxes.from_ltwh(np.array(rectangle, float))) / self._scale
        return boxes.from_centers(center, self._size)

    def update_model(self, gray: ImageArray, box: Array) -> None:
        """`locate_target` has already trained the model."""

    def _downscale_image(self, gray: ImageArray) -> ImageArray:
        size = [max(round(side * self._scale), 1) for side in gray.shape[::-1]]
        return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
