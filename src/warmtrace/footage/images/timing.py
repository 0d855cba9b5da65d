"""Ordering a set of images in time, and deciding whether they are photos or video frames."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import ImageArray
from warmtrace.footage.files import get_natural_sort_key
from warmtrace.footage.images.decoder import read_image
from warmtrace.footage.images.image_file import ImageFile

# Deliberately low: with too high a rate, the scheduler would skip frames that it should search.
ASSUMED_FPS = 10.0
_MAX_VIDEO_INTERVAL_S = 0.3
_MIN_SEQUENCE_LENGTH = 5
_MIN_CONSECUTIVE_FRACTION = 0.95

# Similarity of adjacent images
_SAMPLE_PAIR_COUNT = 5
_MIN_SIMILAR_FRACTION = 0.75
_MIN_CORRELATION = 0.75
_THUMBNAIL_SIZE, _MAX_SHIFT_PX = (120, 100), (12, 10)
_FINE_KERNEL, _COARSE_KERNEL = (3, 3), (21, 21)


@dataclass(frozen=True)
class ImageTiming:
    images: list[ImageFile]  # in time order
    times_s: list[float]
    duration_s: float
    has_timestamps: bool  # False if `times_s` is assumed
    has_stills: bool


def compute_timing(images: Sequence[ImageFile], camera: Camera, fps: float | None) -> ImageTiming:
    """`fps` declares that `images` are consecutive video frames."""
    images = sorted(images, key=lambda image: get_natural_sort_key(image.path))
    fps = fps if len(images) > 1 else None
    if fps is None and (timed := _sort_by_capture_time(images)):
        images, times_s = timed
        is_fast = len(images) > 2 and np.median(np.diff(times_s)) < _MAX_VIDEO_INTERVAL_S
        has_stills = not (is_fast and _are_neighbors_similar(images, camera))
        return ImageTiming(images, times_s, times_s[-1] + 1, True, has_stills)
    is_video = bool(fps) or (
        _is_numbered_sequence(images) and _are_neighbors_similar(images, camera)
    )
    rate = fps or (ASSUMED_FPS if is_video else 1.0)
    times_s = [index / rate for index in range(len(images))]
    return ImageTiming(images, times_s, times_s[-1] + 1 / rate, bool(fps), not is_video)


def _sort_by_capture_time(images: list[ImageFile]) -> tuple[list[ImageFile], list[float]] | None:
    """Return None unless every readable image has a capture time, and not all are equal."""
    known_times = {image.capture_time for image in images if image.capture_time}
    if len(known_times) < 2 or any(image.metadata and not image.capture_time for image in images):
        return None
    start = min(known_times)
    images = sorted(images, key=lambda image: image.capture_time or start)
    offsets_s = [((image.capture_time or start) - start).total_seconds() for image in images]
    # Images that share a timestamp of 1 s resolution are spaced evenly within that second.
    unique_offsets_s, counts = np.unique(offsets_s, return_counts=True)
    spans_s = np.minimum(np.diff(unique_offsets_s, append=np.inf), 1.0)
    return images, [
        float(offset_s + span_s * index / count)
        for offset_s, span_s, count in zip(unique_offsets_s, spans_s, counts, strict=True)
        for index in range(count)
    ]


def _is_numbered_sequence(images: Sequence[ImageFile]) -> bool:
    """Return whether `images` are consecutive files or pages with no camera tags."""
    stems = {re.sub(r"[0-9]+(?=[^0-9]*$)", "", image.path.stem) for image in images}
    if len(images) < _MIN_SEQUENCE_LENGTH or len(stems) > 1:
        return False
    if any(image.metadata and image.metadata.has_tags for image in images):
        return False
    consecutive_count = sum(
        a.path == b.path or (b.name.sequence_number or 0) - (a.name.sequence_number or 0) == 1
        for a, b in pairwise(images)
    )
    return consecutive_count >= _MIN_CONSECUTIVE_FRACTION * (len(images) - 1)


def _are_neighbors_similar(images: Sequence[ImageFile], camera: Camera) -> bool:
    is_similar = []
    for index in np.unique(np.linspace(0, len(images) - 2, _SAMPLE_PAIR_COUNT).astype(int)):
        with suppress(InputError):
            first, second = (
                read_image(image.path, camera, metadata=image.metadata).grey
                for image in images[index : index + 2]
            )
            is_similar.append(
                first.shape == second.shape and _correlate_images(first, second) > _MIN_CORRELATION
            )
    return sum(is_similar) > _MIN_SIMILAR_FRACTION * len(is_similar)


def _correlate_images(first: ImageArray, second: ImageArray) -> float:
    """Return the peak correlation of band-pass filtered thumbnails, over small shifts."""
    thumbnails = (
        cv2.resize(image, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        for image in (first, second)
    )
    search_image, template = (
        cv2.blur(image.astype(np.float32), _FINE_KERNEL) - cv2.blur(image, _COARSE_KERNEL)
        for image in thumbnails
    )
    shift_x, shift_y = _MAX_SHIFT_PX
    template = template[shift_y:-shift_y, shift_x:-shift_x]
    return float(cv2.matchTemplate(search_image, template, cv2.TM_CCOEFF_NORMED).max())
