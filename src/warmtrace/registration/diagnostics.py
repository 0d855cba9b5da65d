"""Faults of a two-camera recording. The messages are plain English, for search teams."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.frame import Camera, Frame
from warmtrace.footage.source import Source
from warmtrace.imaging.frame_quality import MAX_KEY_FRAME_MEAN_DIFFERENCE, is_same_image
from warmtrace.registration.image_pair import CameraImage, ImagePair

SEPARATE_SEARCH = "each camera is searched on its own"

# Lengths
_MAX_LENGTH_DIFFERENCE_S = 2.5  # a clock offset plus a late stop
_MAX_LENGTH_DIFFERENCE_FRACTION = 0.25

# Failed cameras. One is frozen if it is constant while a fraction of the other's pixels change.
_THUMBNAIL_SIDE_PX = 180
_THUMBNAIL_SIZE = (96, 72)
_MIN_PIXEL_CHANGE = 12  # gray levels
_RECORDING_CHANGED_FRACTION = 0.004
_INSTANT_CHANGED_FRACTION = 0.03  # more than a person walking past a fixed camera in the dark
_MAX_DARK_LEVEL = 40

# Swapped inputs
_MAX_THERMAL_PIXEL_COUNT = 1280 * 1024
_MIN_SWAPPED_PIXEL_RATIO = 3
_CHROMA_QUANTILE = 0.75
_CHROMA_NOISE = 1.5
_CHROMA_NOISE_PER_SATURATION = 0.07


class Diagnostic(NamedTuple):
    cause: str
    consequence: str = ""

    def __str__(self) -> str:
        return "; ".join(filter(None, self))


def diagnose_lengths(thermal: Source, visible: Source) -> Diagnostic | None:
    if thermal.has_stills != visible.has_stills:
        kinds = ("photos", "video") if thermal.has_stills else ("video", "photos")
        cause = "thermal is {} but visible is {}, so their frames cannot be paired".format(*kinds)
        return Diagnostic(cause, SEPARATE_SEARCH)
    if thermal.has_stills:
        if thermal.frame_count == visible.frame_count:
            return None
        return Diagnostic(
            f"different lengths: {thermal.frame_count} thermal and {visible.frame_count} visible "
            "photos",
            "unpaired photos are searched alone",
        )
    thermal_s, visible_s = thermal.duration_s, visible.duration_s
    if thermal_s is None or visible_s is None:
        return None
    relative_limit_s = _MAX_LENGTH_DIFFERENCE_FRACTION * max(thermal_s, visible_s)
    if abs(thermal_s - visible_s) <= min(_MAX_LENGTH_DIFFERENCE_S, relative_limit_s):
        return None
    shorter, longer = ("thermal", "visible") if thermal_s < visible_s else ("visible", "thermal")
    return Diagnostic(
        f"different lengths: thermal is {thermal_s:.1f} s and visible {visible_s:.1f} s",
        f"the {shorter} video ends early, and the rest is searched in {longer} alone",
    )


def diagnose_camera(
    camera: Camera, images: Sequence[CameraImage], other_images: Sequence[CameraImage]
) -> Diagnostic | None:
    """From `images` sampled across a recording, and the other camera's over the same span."""
    if not images:
        return Diagnostic(f"no frame of the {camera} footage could be read", SEPARATE_SEARCH)
    if failure := _describe_failure(images, other_images, _RECORDING_CHANGED_FRACTION):
        cause = f"the {camera} camera is {failure} wherever it was sampled"
        return Diagnostic(cause, SEPARATE_SEARCH)
    return None


def describe_camera_failures(previous: ImagePair | None, current: ImagePair) -> list[str]:
    """The failures at one instant. `previous` is from shortly before."""
    messages = []
    for index, camera in enumerate(ImagePair._fields):
        failure = _describe_failure([current[index]], [], _INSTANT_CHANGED_FRACTION)
        if previous and not failure:
            failure = _describe_failure(
                [previous[index], current[index]],
                [previous[1 - index], current[1 - index]],
                _INSTANT_CHANGED_FRACTION,
            )
        if failure:
            messages.append(f"the {camera} camera is {failure}")
    return messages


def _describe_failure(
    images: Sequence[CameraImage], other_images: Sequence[CameraImage], min_changed_fraction: float
) -> str | None:
    has_failed = all(image.is_textureless for image in images) or (
        _are_constant(images) and _measure_changed_fraction(other_images) > min_changed_fraction
    )
    if not has_failed:
        return None
    if not all(image.is_low_contrast for image in images):
        return "frozen (its picture stays the same while the other moves)"
    if all(image.get_level_within(_THUMBNAIL_SIDE_PX).mean() < _MAX_DARK_LEVEL for image in images):
        return "black (darkness, or a covered lens)"
    return "blank (smoke, fog or glare)"


def _are_constant(images: Sequence[CameraImage]) -> bool:
    # Downscaling removes most of the difference between two key frames of one image.
    first, *others = (image.get_level_within(_THUMBNAIL_SIDE_PX) for image in images)
    return bool(others) and all(
        is_same_image(first, other, MAX_KEY_FRAME_MEAN_DIFFERENCE) for other in others
    )


def _measure_changed_fraction(images: Sequence[CameraImage]) -> float:
    thumbnails = [
        cv2.resize(image.get_level_within(_THUMBNAIL_SIDE_PX), _THUMBNAIL_SIZE) for image in images
    ]
    changes = (cv2.absdiff(thumbnails[0], later) > _MIN_PIXEL_CHANGE for later in thumbnails[1:])
    return max((is_changed.mean() for is_changed in changes), default=0.0)


def are_swapped(thermal: Frame, visible: Frame) -> bool:
    """Whether `thermal` is from a visible camera, and `visible` is not."""
    thermal_pixels, visible_pixels = thermal.grey.size, visible.grey.size
    # A rainbow palette can resemble natural color, but a thermal sensor is never the larger.
    if thermal_pixels < visible_pixels or _has_natural_color(visible):
        return False
    return _has_natural_color(thermal) or (
        thermal_pixels > _MAX_THERMAL_PIXEL_COUNT >= visible_pixels
        and thermal_pixels >= _MIN_SWAPPED_PIXEL_RATIO * visible_pixels
    )


def _has_natural_color(frame: Frame) -> bool:
    """In a gray, tinted or false-color image, chroma is a function of luma."""
    if frame.color_factory is None:
        return False
    thumbnail = cv2.resize(frame.color, _THUMBNAIL_SIZE, interpolation=cv2.INTER_NEAREST)
    pixels = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2YCrCb).reshape(-1, 3).astype(float)
    luma_bins = pixels[np.argsort(pixels[:, 0]), 1:].reshape(*_THUMBNAIL_SIZE[::-1], 2)
    deviations = np.linalg.norm(luma_bins - np.median(luma_bins, axis=1, keepdims=True), axis=2)
    saturation = np.median(np.linalg.norm(pixels[:, 1:] - 128, axis=1))
    threshold = _CHROMA_NOISE + _CHROMA_NOISE_PER_SATURATION * saturation
    return bool(np.quantile(deviations, _CHROMA_QUANTILE) > threshold)
