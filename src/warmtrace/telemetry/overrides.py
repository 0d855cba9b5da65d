"""Completing and overriding a pose with the flight settings."""

from dataclasses import replace
from typing import TYPE_CHECKING

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rotation import compose_euler, wrap_degrees
from warmtrace.core.settings.flight import FlightSettings

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera

_BAROMETER_STD_M = 1.0
_DEFAULTS = FlightSettings()


def apply_flight_settings(
    pose: Pose, camera: Camera, size: tuple[int, int], flight: FlightSettings
) -> Pose:
    if flight == _DEFAULTS:
        return pose
    pose = replace(pose, lens=_override_lens(pose.lens, camera, size, flight))
    return _override_heights(_apply_boresight(_override_attitude(pose, flight), flight), flight)


def _override_lens(
    lens: Lens | None, camera: Camera, size: tuple[int, int], flight: FlightSettings
) -> Lens | None:
    is_thermal = camera == "thermal"
    if fov_deg := flight.thermal_fov_deg if is_thermal else flight.visible_fov_deg:
        lens = Lens.from_fov(fov_deg, *size)
    distortion = flight.thermal_distortion if is_thermal else flight.visible_distortion
    if lens and distortion:
        return replace(lens, k1=distortion[0], k2=distortion[1], k3=0.0, p1=0.0, p2=0.0)
    return lens


def _override_attitude(pose: Pose, flight: FlightSettings) -> Pose:
    if flight.gimbal_pitch_deg is None and flight.gimbal_yaw_deg is None:
        return pose
    if flight.fixed_mount and flight.gimbal_pitch_deg is not None:
        if pose.heading_deg is None or pose.lean_deg is None:
            return replace(pose, yaw_deg=None, pitch_deg=None, roll_deg=None)
        airframe = pose.heading_deg, *pose.lean_deg
        angles = compose_euler(airframe, (0.0, flight.gimbal_pitch_deg, 0.0))
        return replace(pose, yaw_deg=angles[0], pitch_deg=angles[1], roll_deg=angles[2])

    yaw, pitch, roll = pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0.0
    yaw_std, pitch_std = pose.swing_deg
    if abs(wrap_degrees(roll)) > 90:  # straight down, DJI may add 180 to both yaw and roll
        yaw, roll = None if yaw is None else wrap_degrees(yaw + 180), wrap_degrees(roll + 180)
    if flight.gimbal_pitch_deg is not None:
        if pitch is None and yaw is None:
            yaw = pose.heading_deg
        pitch, pitch_std = flight.gimbal_pitch_deg, 0.0
    if flight.gimbal_yaw_deg is not None:
        yaw, yaw_std = flight.gimbal_yaw_deg, 0.0
    return replace(
        pose, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll, swing_deg=(yaw_std, pitch_std)
    )


def _apply_boresight(pose: Pose, flight: FlightSettings) -> Pose:
    if not flight.boresight_deg or pose.yaw_deg is None or pose.pitch_deg is None:
        return pose
    reported = pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0.0
    yaw, pitch, roll = compose_euler(reported, flight.boresight_deg)
    return replace(pose, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll)


def _override_heights(pose: Pose, flight: FlightSettings) -> Pose:
    if flight.takeoff_latitude is not None and flight.takeoff_longitude is not None:
        pose = replace(pose, home=(flight.takeoff_latitude, flight.takeoff_longitude))
    if (takeoff_m := flight.takeoff_elevation_m) is not None:
        if pose.height_m is not None:
            pose = replace(
                pose,
                altitude_m=takeoff_m + pose.height_m,
                altitude_error_m=_BAROMETER_STD_M,
                altitude_datum="terrain",
            )
        elif (altitude_m := pose.sea_level_altitude_m) is not None:
            pose = replace(pose, height_m=altitude_m - takeoff_m)
    if pose.height_m is not None and flight.ground_below_takeoff_m is not None:
        pose = replace(pose, above_ground_m=pose.height_m + flight.ground_below_takeoff_m)
    return pose
