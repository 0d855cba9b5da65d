"""Conventions and known faults of the gimbal angles that drones report."""

from typing import Literal

from warmtrace.core.rotation import wrap_degrees

# "servo" is the vehicle frame, with pitch and roll that may be relative to the airframe too.
type YawFrame = Literal["earth", "vehicle", "servo", "unknown"]

# MAVLink's GIMBAL_DEVICE_FLAGS, which PX4 logs too.
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64
_PX4_SERVO_FLAGS = 30  # neutral, and locked on every axis, whatever the mount is doing

_MAX_DRIFT_DEG = 35.0  # a larger offset from the airframe's heading is a deliberate pan
_COVERAGE_FACTOR = 1.8  # a little under 1.96, so that the value lies inside the 95% interval


def get_yaw_frame(flags: int, is_from_autopilot: bool) -> YawFrame:
    """Interpret a gimbal's flags. `is_from_autopilot` means that the gimbal did not set them."""
    if flags & (_YAW_IN_VEHICLE_FRAME | _YAW_IN_EARTH_FRAME):
        return "vehicle" if flags & _YAW_IN_VEHICLE_FRAME else "earth"
    if not flags & _YAW_LOCK:
        return "vehicle"
    if not is_from_autopilot:
        return "earth"
    # The standard says earth, but PX4's releases differ, and some send servo outputs.
    return "servo" if flags == _PX4_SERVO_FLAGS else "unknown"


def is_placeholder(yaw_deg: float | None, pitch_deg: float | None) -> bool:
    """Some cameras, such as the DJI Mini 2's, write zeros wherever they point."""
    return yaw_deg == 0 and pitch_deg == 0


def compute_yaw_offset_deg(yaw_deg: float, roll_deg: float, heading_deg: float) -> float:
    """Return gimbal yaw minus heading. Straight down, DJI may add 180 to both yaw and roll."""
    return wrap_degrees(yaw_deg - heading_deg + 180 * (abs(wrap_degrees(roll_deg)) > 90))


def estimate_drift_std_deg(yaw_deg: float, roll_deg: float, heading_deg: float) -> float:
    """Return the yaw error of a DJI gimbal that may be unable to pan; 0 if an angle is NaN."""
    offset_deg = abs(compute_yaw_offset_deg(yaw_deg, roll_deg, heading_deg))
    return to_covering_std(offset_deg) if offset_deg <= _MAX_DRIFT_DEG else 0.0


def to_covering_std(difference_deg: float) -> float:
    """Return a standard deviation whose 95% interval covers an alternative reading."""
    return abs(difference_deg) / _COVERAGE_FACTOR
