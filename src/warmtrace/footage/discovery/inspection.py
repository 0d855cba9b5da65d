"""Describing the recordings at a path, for `warmtrace inspect`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.discovery.scanner import add_card_recordings, list_card, validate_card_path
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.source import Recording, Source
from warmtrace.footage.video.conversion import convert_region_to_pixels
from warmtrace.footage.video.source import VideoSource
from warmtrace.telemetry.missing_fields import list_missing_fields
from warmtrace.telemetry.overrides import apply_flight_settings
from warmtrace.telemetry.read import read_telemetry

_NO_FOOTAGE = "no footage: put its video beside it, or give it to `track` with --telemetry"
_DEFAULT_THERMAL_SIZE = (640, 512)


def inspect_path(path: Path, settings: Settings, telemetry: Path | None = None) -> dict[str, Any]:
    """Return a JSON-compatible description. With no footage, telemetry files are described."""
    result, path = DiscoveryResult(), validate_card_path(path)
    files = list_card(path, result)
    add_card_recordings(result, files, telemetry, settings)
    if not result.recordings:
        _add_telemetry_files(result, files.telemetry, settings)
    if not (result.recordings or result.errors):
        result.reject_file(path, "contains no videos or images")
    return {
        "recordings": list(map(_describe_recording, result.recordings)),
        "skipped": [{"path": str(file.path), "reason": file.reason} for file in result.skipped],
        "errors": result.errors,
    }


def _add_telemetry_files(
    result: DiscoveryResult, paths: Sequence[Path], settings: Settings
) -> None:
    for path in paths:
        with result.catch_errors(path):
            telemetry = read_telemetry(path)
            pose = telemetry.get_first_pose()
            adjusted_pose = pose and apply_flight_settings(
                pose, "thermal", _DEFAULT_THERMAL_SIZE, settings.flight
            )
            warnings = (_NO_FOOTAGE, *list_missing_fields(adjusted_pose), *telemetry.warnings)
            result.recordings.append(Recording(path.stem, warnings=warnings, first_pose=pose))
            result.used_paths.add(path)


def _describe_recording(recording: Recording) -> dict[str, Any]:
    return {
        "name": recording.name,
        "thermal": recording.thermal and recording.thermal.label,
        "visible": recording.visible and recording.visible.label,
        "first_pose": recording.first_pose and _serialize_pose(recording.first_pose),
        "missing": list(recording.warnings),
        "details": {camera: _describe_source(s) for camera, s in recording.sources.items()},
    }


def _serialize_pose(pose: Pose) -> dict[str, Any]:
    fields = asdict(pose) | {"clock": pose.clock and pose.clock.isoformat()}
    del fields["ground"]  # measured during a search
    return fields


def _describe_source(source: Source) -> dict[str, Any]:
    region = None
    if isinstance(source, VideoSource):
        kind, size = "video", source.parts[0].file.size
        paths = [part.file.path for part in source.parts]
        region = source.region and convert_region_to_pixels(source.region, *size)
    else:
        assert isinstance(source, ImageSource)
        kind = "photos" if source.has_stills else "frames"
        paths = [image.path for image in source.images]
        size = next(image.metadata.size for image in source.images if image.metadata)
    return {
        "kind": kind,
        "files": list(map(str, dict.fromkeys(paths))),
        "size": size,
        "region": region,
        "frames": source.frame_count,
        "duration_s": source.duration_s,
    }
