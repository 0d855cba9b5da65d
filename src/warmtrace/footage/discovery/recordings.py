"""Turning the inputs that the user named into recordings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.builder import (
    CameraFootage,
    add_recording,
    attach_image_telemetry,
    create_source,
)
from warmtrace.footage.discovery.file_names import parse_directory_name
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.files import IMAGE_SUFFIXES, require_file
from warmtrace.footage.images.decoder import DEFAULT_SETTINGS
from warmtrace.footage.images.image_file import ImageFile, open_images
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.source import Source
from warmtrace.footage.streams.url import is_stream_url, redact_url


def open_source(src: str | Path, camera: Camera, settings: Settings = DEFAULT_SETTINGS) -> Source:
    """Open a video, image, image directory or stream. Of a side-by-side video, one half."""
    if is_stream_url(src):
        from warmtrace.footage.streams.source import StreamSource

        return StreamSource(str(src), camera, settings)
    path, result = Path(src), DiscoveryResult()
    if path.is_dir():
        directories = _open_directory(path, camera, result)
        images = directories.get(path) or [i for group in directories.values() for i in group]
        return ImageSource(str(path), images, camera, settings)
    return create_source(_open_file(path, camera, result, settings)[camera], settings)


def discover_recordings(
    cards: Sequence[Path],
    thermal: str | Path | None,
    visible: str | Path | None,
    telemetry: str | Path | None,
    settings: Settings = DEFAULT_SETTINGS,
) -> DiscoveryResult:
    """Raise InputError if no input is usable. Otherwise, errors are listed in the result."""
    arguments: dict[Camera, str | Path | None] = {"thermal": thermal, "visible": visible}
    named = {camera: src for camera, src in arguments.items() if src}
    if not cards and not named:
        raise InputError("nothing to search: name a card or folder, or give --thermal or --visible")
    if any(map(is_stream_url, named.values())):
        from warmtrace.footage.streams.source import create_live_recording

        if cards or not all(map(is_stream_url, named.values())):
            raise InputError("a stream cannot be searched together with files: run them separately")
        urls = {camera: str(src) for camera, src in named.items()}
        return DiscoveryResult([create_live_recording(urls, str(telemetry or ""), settings)])
    if is_stream_url(telemetry):
        raise InputError(
            f"{redact_url(str(telemetry))}: live telemetry needs a live stream, not files"
        )
    telemetry_path = Path(telemetry) if telemetry else None
    if telemetry_path:
        require_file(telemetry_path)
    result = DiscoveryResult()
    paths = {camera: Path(src) for camera, src in named.items()}
    for cameras in _open_named_inputs(paths, result, settings):
        with result.catch_errors(next(iter(paths.values()))):
            _add_named_recording(result, cameras, telemetry_path, settings)
    if cards:
        from warmtrace.footage.discovery.scanner import scan_card, validate_card_path

        for card in list(map(validate_card_path, cards)):
            scan_card(result, card, telemetry_path, settings)
    if not result.recordings:
        raise InputError("; ".join(result.errors))
    return result


def _open_named_inputs(
    paths: Mapping[Camera, Path], result: DiscoveryResult, settings: Settings
) -> list[dict[Camera, CameraFootage]]:
    """Return each recording's cameras. Subdirectories are paired by their relative paths."""
    by_camera: dict[Camera, dict[object, CameraFootage]] = {}
    for camera, path in paths.items():
        with result.catch_errors(path):
            if path.is_dir():
                by_camera[camera] = _create_directory_sources(path, camera, result, settings)
                continue
            # The other half of a side-by-side video is used, unless that camera is named too.
            for name, footage in _open_file(path, camera, result, settings).items():
                if name == camera or name not in by_camera:
                    by_camera[name] = {(): footage}
    has_subdirectories = any(len(inputs) > 1 for inputs in by_camera.values())
    recordings: dict[object, dict[Camera, CameraFootage]] = {}
    for camera, inputs in by_camera.items():
        for key, footage in inputs.items():
            recordings.setdefault(key if has_subdirectories else (), {})[camera] = footage
    return list(recordings.values())


def _create_directory_sources(
    root: Path, camera: Camera, result: DiscoveryResult, settings: Settings
) -> dict[object, CameraFootage]:
    """Return one source for each directory, by its relative path without camera markers."""
    sources: dict[object, CameraFootage] = {}
    for directory, images in _open_directory(root, camera, result).items():
        key = parse_directory_name(directory.relative_to(root))[1]
        source = ImageSource(str(directory), images, camera, settings)
        sources[directory if key in sources else key] = source
    return sources


def _add_named_recording(
    result: DiscoveryResult,
    cameras: Mapping[Camera, CameraFootage],
    telemetry: Path | None,
    settings: Settings,
) -> None:
    if groups := [footage for footage in cameras.values() if not isinstance(footage, ImageSource)]:
        from warmtrace.footage.discovery.video_loader import VideoLoader

        loader = VideoLoader(result, settings)
        if telemetry:
            for group in groups:
                loader.attach_telemetry(group, telemetry)
        # Files whose names do not match may start at different times.
        elif len(groups) == 2 and groups[0].name.pair_key == groups[1].name.pair_key:
            loader.share_subtitles(*groups)
    for footage in cameras.values():
        if telemetry and isinstance(footage, ImageSource):
            attach_image_telemetry(result, footage, telemetry, settings)
    thermal, visible = cameras.get("thermal"), cameras.get("visible")
    add_recording(result, thermal, visible, settings, has_named_cameras=True)


def _open_file(
    path: Path, camera: Camera, result: DiscoveryResult, settings: Settings
) -> dict[Camera, CameraFootage]:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return {camera: ImageSource(str(path), open_images(path), camera, settings)}
    from warmtrace.footage.discovery.video_loader import VideoLoader

    return {group.camera: group for group in VideoLoader(result, settings).open_video(path, camera)}


def _open_directory(
    root: Path, camera: Camera, result: DiscoveryResult
) -> dict[Path, list[ImageFile]]:
    """Return the images of `camera` under `root`, by directory."""
    from warmtrace.footage.discovery.file_types import sort_files

    files = sort_files(root, result, include_geotiffs=True)
    if not files.images:
        hint = "; to search its videos, name it as a card" if files.videos else ""
        raise InputError(f"{root}: contains no images{hint}")
    for path in files.videos:
        result.skip_file(path, f"--{camera} takes only a folder's images: name it as a card")
    # A drone writes both cameras' photos to one directory.
    cameras = [(i.metadata and i.metadata.camera) or i.name.camera for i in files.images]
    has_both_cameras = {"thermal", "visible"} <= set(cameras)
    directories: dict[Path, list[ImageFile]] = {}
    for image, image_camera in zip(files.images, cameras, strict=True):
        if has_both_cameras and image_camera not in (camera, None):
            result.skip_file(
                image.path, f"a {image_camera} image, in the folder given as --{camera}"
            )
        else:
            directories.setdefault(image.path.parent, []).append(image)
    return directories
