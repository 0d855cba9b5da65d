"""Each maker's conventions for position, altitude and attitude in photo tags.

docs/telemetry.md lists the sources. A convention that is not established gives no angles.
"""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from warmtrace.core.pose import Pose
from warmtrace.core.rotation import compose_euler
from warmtrace.telemetry.formats.photo_lens import read_lens
from warmtrace.telemetry.formats.photo_tags import PhotoTags
from warmtrace.telemetry.gimbal import compute_yaw_offset_deg, is_placeholder, to_covering_std
from warmtrace.telemetry.series import MSL_ALTITUDE_STD_M, is_valid_fix

_RTK_FIXED = 50
_RTK_POSITION_STD_M = 0.1
_RTK_ALTITUDE_STD_M = 3.0  # the base station may have surveyed itself
_MIN_ABOVE_GROUND_M = 2.0  # Parrot writes 1.0 as a placeholder
_MAX_ABOVE_GROUND_M = 6000.0
_MAX_FOLLOW_OFFSET_DEG = 5.0  # of a gimbal that follows the airframe's heading
_MIN_PANORAMA_ASPECT = 1.99
_MAX_ASPECT_CHANGE = 0.02

# DJI cameras that the pilot can pan: Zenmuse payloads, the Matrice 30, the Mavic 2 and the Air 2.
_PANNING_MODELS = re.compile(
    r"z|m30|flir|xt|h[23]0|p1|l[12]$|fc(350|550|65\d\d|22\d\d|2103|2403|3170|3411)|l1d|m2ea|mavic2"
)
_DJI_MAKES = ("dji", "hasselblad", "anzu")


def build_pose(tags: PhotoTags) -> Pose:
    latitude, longitude = _read_position(tags)
    range_m = tags.get_number("xmp.LRFTargetDistance") or 0
    pose = Pose(
        latitude=latitude,
        longitude=longitude,
        lens=read_lens(tags),
        range_m=range_m if range_m > 0 and tags.get_text("xmp.LRFStatus") == "Normal" else None,
        clock=_read_clock(tags),
        unusable_reason=_find_unusable_reason(tags),
    )
    return _add_camera_attitude(_add_airframe_attitude(_add_heights(pose, tags), tags), tags)


def _read_position(tags: PhotoTags) -> tuple[float | None, float | None]:
    if tags.get_text("xmp.GpsStatus") == "Invalid":
        return None, None
    # XMP has more decimals than EXIF.
    xmp_longitude = tags.get_number("xmp.GpsLongitude", "xmp.GpsLongtitude")
    for latitude, longitude in (
        (tags.get_number("xmp.GpsLatitude"), xmp_longitude),
        (tags.get_gps_degrees("GPSLatitude"), tags.get_gps_degrees("GPSLongitude")),
        (tags.get_number("xmp.Latitude"), tags.get_number("xmp.Longitude")),
    ):
        if latitude is not None and longitude is not None and is_valid_fix(latitude, longitude):
            return latitude, longitude
    return None, None


def _add_heights(pose: Pose, tags: PhotoTags) -> Pose:
    altitude_m = tags.get_number("xmp.AbsoluteAltitude")
    if altitude_m is None and (altitude_m := tags.get_number("GPSAltitude")):
        altitude_m *= -1 if tags.values.get("gpsaltituderef") in (1, b"\x01") else 1
    # Skydio's forward, left, up axes start at the launch point.
    height_m = tags.get_number("xmp.RelativeAltitude", "xmp.CameraPositionFLU.Z")
    pose = replace(pose, height_m=height_m, altitude_m=altitude_m)

    is_rtk_fixed = tags.get_number("xmp.RtkFlag") == _RTK_FIXED
    if is_rtk_fixed:
        pose = replace(pose, receiver_error_m=_RTK_POSITION_STD_M)
    if tags.make.startswith(_DJI_MAKES) and is_rtk_fixed:
        return replace(pose, altitude_datum="ellipsoid", altitude_error_m=_RTK_ALTITUDE_STD_M)
    if tags.make.startswith("parrot") and tags.model.startswith("anafi"):
        # Beyond the range of the drone's downward sensors this cannot follow the ground, so it
        # is trusted no more than a height above take-off.
        height_m = tags.get_number("xmp.AboveGroundAltitude") or 0
        return replace(
            pose,
            height_m=height_m if _MIN_ABOVE_GROUND_M <= height_m <= _MAX_ABOVE_GROUND_M else None,
            altitude_datum="ellipsoid" if tags.model.endswith("ai") else "sea_level",
            altitude_error_m=MSL_ALTITUDE_STD_M,
        )
    return pose


def _add_airframe_attitude(pose: Pose, tags: PhotoTags) -> Pose:
    patterns = ["xmp.Flight{}Degree", "xmp.Platform{}", "xmp.VehicleOrientationNED.{}"]
    if not _has_pix4d_camera_angles(tags):
        patterns.append("xmp.{}")  # the Parrot Disco and most mapping cameras
    heading, pitch, roll = tags.get_angles(*patterns)
    lean = None if pitch is None or roll is None else (pitch, roll)
    return replace(pose, heading_deg=heading, lean_deg=lean)


def _has_pix4d_camera_angles(tags: PhotoTags) -> bool:
    """Whether `Camera:Yaw`, `Camera:Pitch` and `Camera:Roll` are known to be the camera's."""
    return tags.make.startswith("autel") or tags.model.startswith("anafi")


def _add_camera_attitude(pose: Pose, tags: PhotoTags) -> Pose:
    yaw, pitch, roll = tags.get_angles(
        "xmp.Gimbal{}Degree",  # DJI and newer Autel
        "xmp.Camera{}Degree",  # Parrot Anafi
        "xmp.CameraOrientationNED.{}",  # Skydio
    )
    if pitch is not None and not is_placeholder(yaw, pitch):
        pose = replace(pose, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll)
        cannot_pan = tags.make.startswith(_DJI_MAKES) and not _PANNING_MODELS.match(tags.model)
        return _correct_yaw_drift(pose) if cannot_pan else pose
    if _has_pix4d_camera_angles(tags):
        return _add_pix4d_attitude(pose, tags)
    return _add_teal_attitude(pose, tags)


def _correct_yaw_drift(pose: Pose) -> Pose:
    """DJI advises the airframe's heading for a gimbal that cannot pan, whose own yaw drifts."""
    if pose.yaw_deg is None or pose.heading_deg is None:
        return pose
    offset_deg = compute_yaw_offset_deg(pose.yaw_deg, pose.roll_deg or 0.0, pose.heading_deg)
    if abs(offset_deg) <= _MAX_FOLLOW_OFFSET_DEG:
        return pose
    yaw_std_deg = to_covering_std(offset_deg)  # the gimbal also lags in a turn
    return replace(pose, yaw_deg=pose.yaw_deg - offset_deg, swing_deg=(yaw_std_deg, 0.0))


def _add_pix4d_attitude(pose: Pose, tags: PhotoTags) -> Pose:
    """Pix4D's angles are those of a body with a camera that looks straight down from it."""
    yaw, pitch, roll = tags.get_angles("xmp.{}")
    if pitch is None:
        return pose
    if yaw is None:
        return replace(pose, pitch_deg=pitch - 90, roll_deg=0.0)
    yaw, pitch, roll = compose_euler((yaw, pitch, roll or 0.0), (0.0, -90.0, 0.0))
    return replace(pose, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll)


def _add_teal_attitude(pose: Pose, tags: PhotoTags) -> Pose:
    """Teal's yaw is relative to the airframe. Its tilt may be too, so the error covers that."""
    yaw, pitch, roll = tags.get_angles("xmp.Camera{}")
    if pitch is None:
        return pose
    yaw = None if yaw is None or pose.heading_deg is None else (yaw + pose.heading_deg) % 360
    pitch_std_deg = to_covering_std(math.hypot(*pose.lean_deg or ()))
    return replace(pose, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll, swing_deg=(0, pitch_std_deg))


def _find_unusable_reason(tags: PhotoTags) -> str | None:
    """Return why this photo's pixels cannot be turned into rays, whatever its tags say."""
    aspect = max(tags.size) / min(tags.size)
    if tags.get_text("xmp.ProjectionType") not in ("", "perspective") or (
        aspect >= _MIN_PANORAMA_ASPECT and tags.make.startswith(_DJI_MAKES)
    ):
        return "the photo is a stitched panorama: use the single photos that it was made from"
    if tags.get_text("xmp.ModelType") == "fisheye" or tags.model.startswith("bebop"):
        return "the photo is from a fisheye lens, whose geometry is not supported"
    if tags.get_number("xmp.CamReverse") or tags.get_number("xmp.GimbalReverse"):
        return "the camera was mounted upside down, and its angles are not documented for that"
    if tags.get_number("Orientation") in (2, 4, 5, 7):
        return "the photo was mirrored: use the original file from the drone"
    original_size = [tags.get_number(f"ExifImage{side}") or 0 for side in ("Width", "Height")]
    original_aspect = max(original_size) / min(original_size) if min(original_size) > 0 else aspect
    if tags.get_text("xmp.HasCrop") == "True" or (
        abs(original_aspect / aspect - 1) > _MAX_ASPECT_CHANGE
    ):
        return "the photo was cropped: use the original file from the drone"
    return None


def _read_clock(tags: PhotoTags) -> datetime | None:
    with suppress(ValueError):
        text = tags.get_text("DateTimeOriginal") or tags.get_text("DateTime")
        clock = datetime.strptime(text, "%Y:%m:%d %H:%M:%S")
        if (fraction := tags.get_text("SubsecTimeOriginal")).isdigit():
            clock = clock.replace(microsecond=int(fraction[:6].ljust(6, "0")))
        return clock
    return None
