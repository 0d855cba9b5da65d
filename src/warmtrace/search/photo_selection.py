"""Selecting the photos of a flight to search, when some of them have been searched before."""

from bisect import bisect_left
from collections.abc import Mapping, Set
from datetime import timedelta

from warmtrace.core.frame import Camera
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.pairing import get_pairing_key

type PhotoKey = tuple[Camera, int]  # the camera, and the index in its source

_CONTEXT_RADIUS = 2  # photos on each side; a track can survive one photo without a detection
_MAX_PAIR_INTERVAL = timedelta(seconds=1.5)


def select_photos(
    sources: Mapping[Camera, ImageSource], new: Set[PhotoKey], searched: Set[PhotoKey]
) -> tuple[set[PhotoKey], set[PhotoKey]]:
    """Return the photos to record, and the `searched` ones to include only as their context.

    A searched photo whose paired photo is new is recorded again, now with both cameras.
    """
    partners = _pair_photos(sources) if searched else {}
    recorded = {*new, *(partners[key] for key in new if partners.get(key) in searched)}
    offsets = range(-_CONTEXT_RADIUS, _CONTEXT_RADIUS + 1)
    neighbors = {(camera, index + offset) for camera, index in recorded for offset in offsets}
    neighbors |= {partners[key] for key in neighbors if key in partners}
    return recorded, (neighbors & searched) - recorded


def _pair_photos(sources: Mapping[Camera, ImageSource]) -> dict[PhotoKey, PhotoKey]:
    """Pair by name, else by capture time, else by index, in the same order as `pair_frames`."""
    if len(sources) < 2:
        return {}
    thermal, visible = sources["thermal"].images, sources["visible"].images
    by_name = {get_pairing_key(image.path.name): index for index, image in enumerate(visible)}
    pairs = {
        index: by_name[key]
        for index, image in enumerate(thermal)
        if (key := get_pairing_key(image.path.name)) and key in by_name
    }
    times = sorted((image.capture_time, i) for i, image in enumerate(visible) if image.capture_time)
    if not pairs and times:
        for index, image in enumerate(thermal):
            if time := image.capture_time:
                position = bisect_left(times, (time, 0))
                interval, nearest = min(
                    (abs(other - time), i)
                    for other, i in times[max(position - 1, 0) : position + 1]
                )
                if interval <= _MAX_PAIR_INTERVAL:
                    pairs[index] = nearest
    pairs = pairs or {index: index for index in range(min(len(thermal), len(visible)))}
    partners: dict[PhotoKey, PhotoKey] = {}
    for thermal_index, visible_index in pairs.items():
        partners["thermal", thermal_index] = "visible", visible_index
        partners["visible", visible_index] = "thermal", thermal_index
    return partners
