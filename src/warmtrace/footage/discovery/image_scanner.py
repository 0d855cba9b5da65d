"""Grouping a card's images into recordings, by directory, flight and camera."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from warmtrace.core.frame import Camera
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.builder import add_recording, attach_image_telemetry
from warmtrace.footage.discovery.file_types import is_flight_log
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.files import MAX_THERMAL_PIXELS
from warmtrace.footage.images.decoder import TruncatedImageError, read_image
from warmtrace.footage.images.image_file import ImageFile, open_images
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.thermal.palette import is_thermal_image

_MIN_FLIGHT_GAP_S = 600.0
_MAX_PAIR_INTERVAL_S = 2.0
# Images that are decoded to classify a set: the first few, in case two cameras' files alternate,
# and some spread over the set.
_LEADING_SAMPLE_COUNT, _SPREAD_SAMPLE_COUNT = 3, 5


def add_image_recordings(
    result: DiscoveryResult, images: Sequence[ImageFile], telemetry: Path | None, settings: Settings
) -> None:
    """`telemetry` is the file that the user named, if any."""
    by_directory: dict[tuple[str, ...], list[ImageFile]] = {}
    for image in images:
        with result.catch_errors(image.path):
            readable = [image] if image.metadata else open_images(image.path)  # raises the cause
            by_directory.setdefault(image.name.directory_key, []).extend(readable)
    log = telemetry if by_directory and telemetry and is_flight_log(telemetry) else None
    for directory_images in by_directory.values():
        for flight in _split_flights(directory_images):
            with result.catch_errors(flight[0].path.parent):
                _add_flight(result, flight, log, settings)


def _split_flights(images: list[ImageFile]) -> list[list[ImageFile]]:
    """Split at long gaps in capture time. Images without one form a flight of their own."""
    untimed = [image for image in images if not image.capture_time]
    timed = [image for image in images if image.capture_time]
    timed.sort(key=lambda image: image.capture_time or datetime.min)
    flights = [timed[:1]]
    for previous, image in pairwise(timed):
        if _compute_interval_s(previous, image) > _MIN_FLIGHT_GAP_S:
            flights.append([])
        flights[-1].append(image)
    return [flight for flight in (*flights, untimed) if flight]


def _compute_interval_s(first: ImageFile, second: ImageFile) -> float:
    if first.capture_time and second.capture_time:
        return abs((first.capture_time - second.capture_time).total_seconds())
    return math.inf


def _add_flight(
    result: DiscoveryResult, images: list[ImageFile], log: Path | None, settings: Settings
) -> None:
    cameras = _classify_cameras(images)
    thermal = [image for image in images if cameras[image.path] == "thermal"]
    all_visible = [image for image in images if cameras[image.path] == "visible"]
    wide = [image for image in all_visible if not image.name.is_zoom]
    zoom = [image for image in all_visible if image.name.is_zoom]
    visible, extra = (wide, zoom) if wide else (zoom, [])
    thermal_keys = {image.name.pair_key for image in thermal}
    is_paired = any(image.name.pair_key in thermal_keys for image in visible) or any(
        _compute_interval_s(a, b) <= _MAX_PAIR_INTERVAL_S and cameras[a.path] != cameras[b.path]
        for a, b in pairwise(images)
    )

    def create_source(group: list[ImageFile], camera: Camera) -> ImageSource | None:
        if not group:
            return None
        label = group[0].path if group[0].path == group[-1].path else group[0].path.parent
        source = ImageSource(str(label), group, camera, settings)
        if log:
            attach_image_telemetry(result, source, log, settings)
        return source

    groups = [(thermal, visible)] if is_paired else [(thermal, []), ([], visible)]
    for thermal_group, visible_group in (*groups, ([], extra)):
        if thermal_group or visible_group:
            sources = (
                create_source(thermal_group, "thermal"),
                create_source(visible_group, "visible"),
            )
            add_recording(result, *sources, settings)


def _classify_cameras(images: list[ImageFile]) -> dict[Path, Camera]:
    """Use the tags, else the file name, else the size, else the content of a sample."""
    cameras: dict[Path, Camera] = {}
    unclassified: dict[tuple[Path, tuple[int, int]], list[Path]] = {}
    for image in {image.path: image for image in images}.values():
        assert image.metadata is not None
        size, camera = image.metadata.size, image.metadata.camera or image.name.camera
        if camera or math.prod(size) > MAX_THERMAL_PIXELS:
            cameras[image.path] = camera or "visible"
        else:
            unclassified.setdefault((image.path.parent, size), []).append(image.path)
    for paths in unclassified.values():
        stride = max(1, len(paths) // _SPREAD_SAMPLE_COUNT)
        sample_paths = {*paths[:_LEADING_SAMPLE_COUNT], *paths[::stride]}
        samples = {path: _classify_by_content(path) for path in sample_paths}
        is_unanimous = len(set(samples.values())) == 1
        for path in paths:
            known = samples[paths[0]] if is_unanimous else samples.get(path)
            cameras[path] = known or _classify_by_content(path)
    return cameras


def _classify_by_content(path: Path) -> Camera:
    try:
        frame = read_image(path, "visible")
    except TruncatedImageError as error:
        frame = error.frame
    except Exception:  # the search reports the cause when it reads the image
        return "thermal"
    return "thermal" if is_thermal_image(frame.color) else "visible"
