"""The fields that a pose is missing for geolocation, as messages that name the remedy."""

from warmtrace.core.pose import Pose

NO_TELEMETRY = (
    "no telemetry: switch on video captions in the drone's camera settings, "
    "or give a flight log with --telemetry"
)
NO_FIX = "no satellite fix: wait for one before recording, or give a flight log with --telemetry"
NO_PITCH = (
    "no gimbal angle: give a flight log with --telemetry, "
    "or set flight.gimbal_pitch_deg if the camera stayed at one angle"
)
NO_YAW = (
    "no camera heading: give a flight log with --telemetry, "
    "or set flight.gimbal_yaw_deg if the camera faced one way"
)
NO_HEIGHT = "no height: give a flight log with --telemetry"
ONLY_ALTITUDE = (
    "an altitude but no height above the ground: give --terrain, or set flight.takeoff_elevation_m"
)
NO_LENS = "no field of view: set flight.thermal_fov_deg or flight.visible_fov_deg"


def list_missing_fields(pose: Pose | None) -> list[str]:
    """Return the messages, most important first."""
    if pose is None:
        return [NO_TELEMETRY]
    if pose.unusable_reason:
        return [pose.unusable_reason]
    has_no_height = pose.height_m is None and pose.above_ground_m is None and pose.range_m is None
    checks = {
        NO_FIX: pose.latitude is None or pose.longitude is None,
        NO_PITCH: pose.pitch_deg is None,
        # Setting the gimbal's pitch also makes the airframe's heading serve as the camera's.
        NO_YAW: pose.yaw_deg is None and (pose.heading_deg is None or pose.pitch_deg is not None),
        NO_HEIGHT if pose.altitude_m is None else ONLY_ALTITUDE: has_no_height,
        NO_LENS: pose.lens is None,
    }
    return [message for message, is_missing in checks.items() if is_missing]


def score_missing_fields(pose: Pose | None) -> int:
    """Return 0 for a complete pose. A missing fix outweighs all other fields."""
    return len(list_missing_fields(pose)) + (10 if pose is None or pose.latitude is None else 0)
