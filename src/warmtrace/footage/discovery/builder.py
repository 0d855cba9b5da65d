"""Combining video groups or image sources, and their telemetry, into a recording."""

from pathlib import Path
from typing import TYPE_CHECKING

from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.images.timing import ASSUMED_FPS
from warmtrace.footage.source import Recording, Source
from warmtrace.telemetry.missing_fields import list_missing_fields

if TYPE_CHECKING:
    from warmtrace.footage.discovery.video_groups import VideoGroup

type CameraFootage = VideoGroup | ImageSource

_NO_POSITION_TAGS = (
    "the images contain no position: use the camera's own files, "
    "since editors and messaging apps remove it"
)
_ASSUMED_RATE = (
    f"no frame rate: the images look like a video's frames, and {ASSUMED_FPS:g} a second "
    "is assumed: set footage.fps"
)


def add_recording(
    result: DiscoveryResult,
    thermal: CameraFootage | None,
    visible: CameraFootage | None,
    settings: Settings,
    has_named_cameras: bool = False,
) -> None:
    cameras = [footage for footage in (thermal, visible) if footage]
    poses = [footage.get_first_pose() for footage in cameras]
    first_pose = select_first_pose(poses)
    warnings = []
    for footage, pose in zip(cameras, poses, strict=True):
        is_located_by_other_camera = has_position(first_pose) and not has_position(pose)
        if isinstance(footage, ImageSource):
            warnings += _list_image_warnings(footage, pose, is_located_by_other_camera)
        else:
            warnings += _list_video_warnings(footage, pose, is_located_by_other_camera)
            warnings += footage.log_warnings if list_missing_fields(first_pose) else []
        result.used_paths.update(list_paths(footage))
    result.recordings.append(
        Recording(
            list_paths(cameras[0])[0].stem,
            create_source(thermal, settings) if thermal else None,
            create_source(visible, settings) if visible else None,
            tuple(dict.fromkeys(warnings)),
            first_pose,
            has_named_cameras,
        )
    )


def create_source(footage: CameraFootage, settings: Settings) -> Source:
    if isinstance(footage, ImageSource):
        return footage
    from warmtrace.footage.video.source import VideoSource

    return VideoSource(footage.parts, footage.camera, settings.footage.palette, footage.region)


def list_paths(footage: CameraFootage) -> list[Path]:
    if isinstance(footage, ImageSource):
        return [image.path for image in footage.images]
    return [part.file.path for part in footage.parts]


def attach_image_telemetry(
    result: DiscoveryResult, source: ImageSource, path: Path, settings: Settings
) -> None:
    """Use the telemetry in `path` if the images have no position of their own."""
    from warmtrace.telemetry.read import read_video_telemetry

    image = next((image for image in source.images if image.metadata), None)
    if image is None or image.metadata is None or has_position(source.get_first_pose()):
        return
    if not source.has_timestamps and len(source.images) > 1:
        reason = f"not used, since the images in {source.label} have no times: set footage.fps"
        result.reject_file(path, reason)
        return
    with result.catch_errors(path):
        source.telemetry = read_video_telemetry(
            image.path, path, source.camera, image.metadata.size, settings.flight
        )
        result.used_paths.add(path)


def has_position(pose: Pose | None) -> bool:
    return pose is not None and pose.latitude is not None


def select_first_pose(poses: list[Pose | None]) -> Pose | None:
    """Prefer a pose with a position."""
    return next(filter(has_position, poses), None) or next(filter(None, poses), None)


def _list_video_warnings(
    group: VideoGroup, pose: Pose | None, is_located_by_other_camera: bool
) -> list[str]:
    warnings = [] if pose is None and is_located_by_other_camera else list_missing_fields(pose)
    for part in group.parts:
        if part.telemetry:
            warnings += part.telemetry.warnings
        elif pose:
            warnings.append(f"{part.file.path}: this part has no telemetry: copy its .SRT file too")
    return warnings


def _list_image_warnings(
    source: ImageSource, pose: Pose | None, is_located_by_other_camera: bool
) -> list[str]:
    if source.telemetry:
        warnings = [*list_missing_fields(pose), *source.telemetry.warnings]
    elif has_position(pose):
        warnings = list_missing_fields(pose)
    else:
        warnings = [] if is_located_by_other_camera else [_NO_POSITION_TAGS]
    if not (source.has_stills or source.has_timestamps):
        warnings.append(_ASSUMED_RATE)
    return warnings
