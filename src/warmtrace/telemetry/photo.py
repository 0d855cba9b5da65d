"""A photo's pose, from its EXIF and XMP."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rotation import wrap_degrees
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.formats.photo_pose import build_pose
from warmtrace.telemetry.formats.photo_tags import read_photo_tags
from warmtrace.telemetry.overrides import apply_flight_settings

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera

_MAX_THERMAL_WIDTH_PX = 1280
_QUARTER_TURNS = {6: 1, 3: 2, 8: 3}  # clockwise, by EXIF orientation


def photo_pose(
    path: str | Path,
    camera: Camera = "thermal",
    flight: FlightSettings | None = None,
    page: int = 0,
) -> Pose | None:
    """Return None if the photo has no position, time or lens. `page` selects within a TIFF."""
    return read_pose_and_size(Path(path), camera, flight, page)[0]


def read_pose_and_size(
    path: Path, camera: Camera | None = None, flight: FlightSettings | None = None, page: int = 0
) -> tuple[Pose | None, tuple[int, int]]:
    """Return both as a viewer displays the photo. Without `camera`, its width decides."""
    tags = read_photo_tags(path, page)
    orientation = int(tags.get_number("Orientation") or 1)
    displayed_size = tags.size[::-1] if orientation in (5, 6, 7, 8) else tags.size
    pose = build_pose(tags)
    if pose == Pose(unusable_reason=pose.unusable_reason):
        return None, displayed_size
    if flight:
        camera = camera or ("thermal" if tags.size[0] <= _MAX_THERMAL_WIDTH_PX else "visible")
        pose = apply_flight_settings(pose, camera, tags.size, flight)
    if pose.unusable_reason:
        return replace(pose, yaw_deg=None, pitch_deg=None, roll_deg=None), displayed_size
    # Viewers rotate a photo by this tag alone, and leave the angles as the sensor had them.
    for _ in range(_QUARTER_TURNS.get(orientation, 0)):
        roll_deg = wrap_degrees((pose.roll_deg or 0.0) - 90)
        pose = replace(pose, roll_deg=roll_deg, lens=pose.lens and _rotate_clockwise(pose.lens))
    return pose, displayed_size


def _rotate_clockwise(lens: Lens) -> Lens:
    return replace(lens, offset_x=-lens.offset_y, offset_y=lens.offset_x, p1=lens.p2, p2=-lens.p1)
