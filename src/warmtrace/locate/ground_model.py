"""Models of the ground without a terrain file, and the choice between them."""

import math
from dataclasses import dataclass

import numpy as np

from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.locate import error_budget
from warmtrace.locate.geodesy import degrees_to_meters

MEASURED_ASSUMPTION = "ground measured from the footage"
TYPICAL_HEIGHT_M = 65.0  # of a search flight above the ground
CONFLICT_SIGMAS = 3.0  # a measurement overrides an assumption that is this far from it
MAX_PLANE_GAP_S = 90.0  # after a longer gap in the footage, the take-off point may have changed

# Between these heights above take-off, the drone may be standing on the ground.
_LANDED_HEIGHT_RANGE_M = -3.0, 1.0
_MIN_DOWN_COMPONENT = 0.01  # of a unit ray that still meets the ground
_MIN_AXIS_DOWN_COMPONENT = math.sin(math.radians(5))


@dataclass(frozen=True)
class GroundModel:
    """A plane relative to the camera, level beyond `radius_m`. Offsets are north and east."""

    assumption: str
    depth_m: float  # vertical distance from the camera down to the anchor
    std_m: float  # of the ground's height at the anchor
    anchor_m: tuple[float, float] | None = None  # None if `std_m` holds everywhere
    slope: tuple[float, float] = (0.0, 0.0)
    slope_std: float = 0.0
    radius_m: float = 0.0
    laser_range_m: float | None = None  # if the level follows from a laser range
    is_guess: bool = False  # the telemetry says nothing of the height above the ground

    def compute_depths_m(self, rays: Array) -> Array:
        """Return how far each of (..., 3) north-east-down rays descends to reach the ground."""
        if self.anchor_m is None or self.slope == (0, 0):
            return np.full(rays.shape[:-1], self.depth_m)
        closing_rates = np.maximum(rays[..., 2] + rays[..., :2] @ self.slope, 1e-6)
        depths_m = (self.depth_m + np.dot(self.anchor_m, self.slope)) * rays[..., 2] / closing_rates
        max_rise_m = math.hypot(*self.slope) * self.radius_m
        return depths_m.clip(self.depth_m - max_rise_m, self.depth_m + max_rise_m)

    def estimate_std_m(self, ray: Array) -> float:
        """Return the std of the ground's height where a north-east-down `ray` meets it."""
        if self.anchor_m is None:
            return self.std_m
        point_m = ray[:2] * self.compute_depths_m(ray) / max(ray[2], _MIN_DOWN_COMPONENT)
        distance_m = math.dist(point_m, self.anchor_m)
        return math.hypot(
            self.std_m,
            self.slope_std * min(distance_m, self.radius_m),
            error_budget.estimate_relief_std_m(max(distance_m - self.radius_m, 0)),
        )


def compute_rise_m(start: Pose | GroundPlane, end: Pose | GroundPlane) -> float | None:
    """Return how much higher `end` is than `start`, on a vertical scale that both have."""
    if start.height_m is not None and end.height_m is not None:
        return end.height_m - start.height_m
    if start.altitude_m is not None and end.altitude_m is not None:
        return end.altitude_m - start.altitude_m
    return None


def select_ground_model(pose: Pose, rotation: Array, ray: Array) -> GroundModel | None:
    """Return the most accurate model along a north-east-down `ray`, if `pose` allows any."""
    measured, assumed = build_measured_model(pose), _build_assumed_model(pose, rotation, ray)
    if measured is None or assumed is None:
        return measured or assumed
    measured_std_m, assumed_std_m = measured.estimate_std_m(ray), assumed.estimate_std_m(ray)
    difference_m = abs(measured.compute_depths_m(ray) - assumed.depth_m)
    is_contradicted = difference_m > CONFLICT_SIGMAS * math.hypot(measured_std_m, assumed_std_m)
    if measured_std_m < assumed_std_m or (is_contradicted and not assumed.laser_range_m):
        return measured
    return assumed


def build_measured_model(pose: Pose) -> GroundModel | None:
    """Return `pose.ground` relative to the camera."""
    plane = pose.ground
    if plane is None or pose.latitude is None or pose.longitude is None:
        return None
    if (depth_m := compute_rise_m(plane, pose)) is None or depth_m <= 0:
        return None
    east_m, north_m = degrees_to_meters(
        pose.latitude, pose.longitude, plane.latitude, plane.longitude
    )
    return GroundModel(
        MEASURED_ASSUMPTION,
        depth_m,
        plane.std_m,
        (north_m, east_m),
        plane.slope,
        plane.slope_std,
        plane.radius_m,
    )


def _build_assumed_model(pose: Pose, rotation: Array, ray: Array) -> GroundModel | None:
    """Return level ground at the laser's spot, else at a stated height, else at take-off."""
    north, east, down = rotation[:, 0].tolist()
    if pose.range_m and down > 0:
        return GroundModel(
            "level ground at the laser's spot",
            pose.range_m * down,
            error_budget.LASER_STD_M,
            (pose.range_m * north, pose.range_m * east),
            laser_range_m=pose.range_m,
        )
    if pose.above_ground_m is not None:
        range_m = pose.above_ground_m / max(down, _MIN_AXIS_DOWN_COMPONENT)
        return GroundModel(
            "level ground at the stated height",
            pose.above_ground_m,
            error_budget.STATED_GROUND_STD_M,
            (range_m * north, range_m * east),
        )
    if pose.height_m is None:
        return None
    if pose.height_m <= _LANDED_HEIGHT_RANGE_M[0]:
        return GroundModel(
            f"level ground {TYPICAL_HEIGHT_M:.0f} m below the drone, which is lower than take-off",
            TYPICAL_HEIGHT_M,
            error_budget.estimate_unknown_height_std_m(TYPICAL_HEIGHT_M),
            is_guess=True,
        )
    if pose.height_m < _LANDED_HEIGHT_RANGE_M[1]:
        return None
    point_m = ray[:2] * pose.height_m / max(ray[2], _MIN_DOWN_COMPONENT)
    home_distance_m = None
    if pose.home and pose.latitude is not None and pose.longitude is not None:
        east_m, north_m = degrees_to_meters(pose.latitude, pose.longitude, *pose.home)
        home_distance_m = math.dist(point_m, (north_m, east_m))
    std_m = error_budget.estimate_takeoff_level_std_m(
        pose.height_m, math.hypot(*point_m), home_distance_m
    )
    return GroundModel("level ground at take-off height", pose.height_m, std_m)


def intersect_level(depths_m: Array, rays: Array) -> Array:
    """Return the range along each unit ray to `depths_m` below its origin; NaN if it is flat."""
    return depths_m / np.where(rays[:, 2] > _MIN_DOWN_COMPONENT, rays[:, 2], np.nan)
