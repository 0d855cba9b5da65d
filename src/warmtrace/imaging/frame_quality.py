"""Checks for frames that carry no information: blank, textureless or frozen."""

import cv2
import numpy as np

from warmtrace.core.frame import Frame
from warmtrace.core.types import ImageArray
from warmtrace.imaging.pyramid import ImagePyramid, compute_mean_side

# Blank frames
_BLANK_SAMPLE_PX = 320
_MAX_BLANK_RANGE = 3  # gray levels

# Texture
_TEXTURE_SIDE_PX = 80  # sensor noise averages out at this size
_TEXTURE_QUANTILE = 0.9
MIN_EDGE_STRENGTH = 3.0  # gray levels; below this an image is textureless

# Frozen frames. Differences are in gray levels.
_COMPARED_ROW_COUNT = 256
_MAX_REPEAT_DIFFERENCE = 6  # a codec keeps refining a repeated image by this much at any pixel
_MAX_REPEAT_MEAN_DIFFERENCE = 0.5
MAX_KEY_FRAME_MEAN_DIFFERENCE = 3.0  # a key frame encodes the same image with different errors
_MAX_SHUTTER_S = 1.0  # thermal cameras freeze for this long during flat-field correction
_MAX_FRAME_REPEAT_S = 0.35  # a slow sensor in a fast video repeats each image for this long


def is_blank(gray: ImageArray) -> bool:
    """Whether the whole image is one gray level, so that not even a small object is visible."""
    stride = max(max(gray.shape) // _BLANK_SAMPLE_PX, 1)
    low, high, _, _ = cv2.minMaxLoc(np.ascontiguousarray(gray[::stride, ::stride]))
    return high - low <= _MAX_BLANK_RANGE


def is_textureless(gray: ImageArray) -> bool:
    """Whether the background has no structure, as in darkness, fog or glare.

    Sensor noise, gradients and small objects such as people or overlay text do not count.
    """
    return measure_edge_strength(ImagePyramid(gray)) < MIN_EDGE_STRENGTH


def measure_edge_strength(pyramid: ImagePyramid) -> float:
    """A high quantile of the local contrast at low resolution, in gray levels."""
    thumbnail = pyramid.resize_by(min(1.0, _TEXTURE_SIDE_PX / compute_mean_side(pyramid.size)))
    ranges = compute_local_range(thumbnail).ravel()
    rank = int(len(ranges) * _TEXTURE_QUANTILE)
    return float(np.partition(ranges, rank)[rank])


def compute_local_range(gray: ImageArray) -> ImageArray:
    """Maximum minus minimum over each pixel's 3x3 neighborhood."""
    return cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def is_same_image(
    first: ImageArray, second: ImageArray, max_mean_difference: float = _MAX_REPEAT_MEAN_DIFFERENCE
) -> bool:
    """Whether two gray images differ by no more than compression noise."""
    if first.shape != second.shape:
        return False
    first, second = _sample_rows(first), _sample_rows(second)
    return (
        cv2.norm(first, second, cv2.NORM_INF) <= _MAX_REPEAT_DIFFERENCE
        and _compute_mean_difference(first, second) <= max_mean_difference
    )


def _sample_rows(gray: ImageArray) -> ImageArray:
    return gray[:: max(len(gray) // _COMPARED_ROW_COUNT, 1)]


def _compute_mean_difference(first: ImageArray, second: ImageArray) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


class FreezeDetector:
    """Detects a video that repeats its last image."""

    def __init__(self) -> None:
        self.is_repeated = False
        self._previous: ImageArray | None = None
        self._was_identical = False
        self._last_change_s = -np.inf

    def update(self, time_s: float, frame: Frame) -> None:
        previous, self._previous = self._previous, frame.grey
        if previous is None or previous.shape != frame.grey.shape or frame.is_still:
            self.is_repeated = self._was_identical = False
            return
        was_frozen = self._was_identical and time_s - self._last_change_s > _MAX_FRAME_REPEAT_S
        self._was_identical = is_same_image(previous, frame.grey)
        self.is_repeated = self._was_identical or (
            was_frozen
            and _compute_mean_difference(_sample_rows(previous), _sample_rows(frame.grey))
            <= MAX_KEY_FRAME_MEAN_DIFFERENCE
        )
        if not self.is_repeated:
            self._last_change_s = time_s

    def is_stale(self, time_s: float, last_motion_s: float) -> bool:
        """Whether the frame is out of date. `last_motion_s` is when the camera last moved.

        Under a hovering drone a repeated image is a static scene, and is not stale.
        """
        return (
            self.is_repeated and time_s - max(self._last_change_s, last_motion_s) < _MAX_SHUTTER_S
        )
