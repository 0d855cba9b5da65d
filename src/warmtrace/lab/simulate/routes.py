"""Flight routes: functions from seconds to a `CameraPose`."""

import math
from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from warmtrace.lab.simulate.geometry import CameraPose

Route = Callable[[float], CameraPose]
# With the default thermal lens, people are then 12 to 25 px long.
HEIGHT_M, PITCH_DEG = 46.0, -52.0


def look_at(
    east_m: float,
    north_m: float,
    yaw_deg: float = 0.0,
    height_m: float = HEIGHT_M,
    pitch_deg: float = PITCH_DEG,
) -> CameraPose:
    """Return the pose whose optical axis meets level ground at (`east_m`, `north_m`)."""
    setback_m, yaw = height_m / math.tan(math.radians(-pitch_deg)), math.radians(yaw_deg)
    east_m, north_m = east_m - setback_m * math.sin(yaw), north_m - setback_m * math.cos(yaw)
    return CameraPose(east_m, north_m, height_m, yaw_deg, pitch_deg)


def make_waypoint_route(*waypoints: tuple[float, CameraPose]) -> Route:
    """Interpolate (seconds, pose) pairs with smoothed corners; hover before and after."""
    times = [time_s for time_s, _ in waypoints]
    columns = np.array([astuple(pose) for _, pose in waypoints]).T
    smoothing_offsets_s = np.linspace(-0.25, 0.25, 11)

    def get_pose(time_s: float) -> CameraPose:
        return CameraPose(
            *(float(np.interp(time_s + smoothing_offsets_s, times, c).mean()) for c in columns)
        )

    return get_pose


def make_orbit_route(east_m: float = 0.0, north_m: float = 0.0, period_s: float = 36.0) -> Route:
    """Circle a point and keep it at the image center."""
    return lambda time_s: look_at(east_m, north_m, 360 * time_s / period_s)
