"""A ground plane from image features that were each observed from two known poses.

Horizontal vectors are complex numbers, north + i * east. A ray is its horizontal run per meter of
descent, so a point `depth` below a camera is at `depth * ray`.
"""

import math

import numpy as np

from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.locate import error_budget
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.locate.rays import get_camera_rotation, pixels_to_rays

OBSERVATION = np.dtype(
    [
        ("ray", complex),  # NaN if it is too near the horizon
        ("pixel", complex),  # in image diagonals
        ("latitude", float),
        ("longitude", float),
        ("height_m", float),
        ("time_s", float),
        ("position_std_m", float),
        ("ray_std", float),
    ]
)

# Observation noise
_MAX_RAY_RUN = 1 / math.tan(math.radians(8))
_TIMING_NOISE_RATIO = 0.5  # the rest of a pose's timing error is a constant lag, which cancels
_GNSS_DRIFT_M_S = 0.05

# Feature rejection
_MIN_DISPLACEMENT = 0.005  # in diagonals; overlays and fixed-pattern noise do not move
_MAX_RELATIVE_STD = 0.15  # of a feature's depth
_MAX_YAW_ERROR_RAD = math.radians(20)  # beyond this it is smoke or water that moves
_MAX_EPIPOLAR_SIGMAS = 3.0
_MAX_DEPTH_RATIO = 2.0  # to the median depth
_MIN_FEATURE_COUNT = 10
_MIN_INLIER_FRACTION = 0.5

# Plane fit
_ITERATION_COUNT = 4
_SLOPE_PRIOR_STD = 0.5
_ABOVE_GROUND_SCALE_M = 2.0  # points further above the plane are trees or buildings
_BELOW_GROUND_SCALE = 0.2  # of the depth; points further below the plane are mismatches
_ROUGHNESS_QUANTILE = 0.75
_RADIUS_PER_RMS = 1.6


def get_camera_height_m(pose: Pose) -> float | None:
    return pose.altitude_m if pose.height_m is None else pose.height_m


def make_observations(pose: Pose, size: tuple[int, int], points: Array, time_s: float) -> Array:
    """Return an `OBSERVATION` for each of (n, 2) pixels. `pose` must be complete."""
    rotation = get_camera_rotation(pose)
    assert pose.lens is not None and rotation is not None
    north, east, down = rotation @ pixels_to_rays(pose.lens, size, points).T
    rays = (north + 1j * east) / np.maximum(down, 1e-6)
    runs = abs(rays)
    yaw_std, pitch_std = _TIMING_NOISE_RATIO * np.radians(pose.swing_deg)
    angle_std = math.hypot(math.radians(error_budget.NOISE_STD_DEG), pitch_std)
    observations = np.empty(len(points), OBSERVATION)
    observations["ray"] = np.where(runs < _MAX_RAY_RUN, rays, np.nan)
    observations["pixel"] = points @ (1, 1j) / math.hypot(*size)
    observations["latitude"], observations["longitude"] = pose.latitude, pose.longitude
    observations["height_m"], observations["time_s"] = get_camera_height_m(pose), time_s
    observations["position_std_m"] = math.hypot(
        error_budget.NOISE_STD_M, _TIMING_NOISE_RATIO * pose.slip_m
    )
    observations["ray_std"] = np.hypot(angle_std * (1 + runs**2), yaw_std * runs)
    return observations


def fit_ground_plane(first: Array, last: Array, pose: Pose) -> GroundPlane | None:
    """Fit a plane to each feature's `first` and `last` observation; `last` are all from `pose`."""
    assert pose.latitude is not None and pose.longitude is not None
    if len(first) < _MIN_FEATURE_COUNT:
        return None
    east_m, north_m = degrees_to_meters(
        pose.latitude, pose.longitude, first["latitude"], first["longitude"]
    )
    # depth * (last ray - first ray) = baseline, where depth is below the last camera.
    baselines_m = north_m + 1j * east_m + (first["height_m"] - last["height_m"]) * first["ray"]
    disparities = last["ray"] - first["ray"]
    baseline_stds_m = np.sqrt(
        first["position_std_m"] ** 2
        + last["position_std_m"] ** 2
        + (_GNSS_DRIFT_M_S * (last["time_s"] - first["time_s"])) ** 2
    )
    relative_stds = np.hypot(
        baseline_stds_m / (abs(baselines_m) + 1e-9),
        np.hypot(first["ray_std"], last["ray_std"]) / (abs(disparities) + 1e-9),
    )
    has_moved = abs(last["pixel"] - first["pixel"]) > _MIN_DISPLACEMENT
    is_usable = has_moved & (relative_stds < _MAX_RELATIVE_STD)
    if is_usable.sum() < _MIN_FEATURE_COUNT:
        return None

    # The modulus is the depth, and the argument is the compass error.
    ratios, relative_stds = (
        baselines_m[is_usable] / disparities[is_usable],
        relative_stds[is_usable],
    )
    depths_m, angles = abs(ratios), np.angle(ratios)
    yaw_error = float(np.median(angles))
    is_inlier = abs(angles - yaw_error) < _MAX_EPIPOLAR_SIGMAS * relative_stds
    is_inlier &= abs(np.log(depths_m / np.median(depths_m))) < math.log(_MAX_DEPTH_RATIO)
    min_count = max(_MIN_FEATURE_COUNT, _MIN_INLIER_FRACTION * len(ratios))
    if abs(yaw_error) > _MAX_YAW_ERROR_RAD or is_inlier.sum() < min_count:
        return None
    depths_m = depths_m[is_inlier]
    points_m = depths_m * last["ray"][is_usable][is_inlier]
    return _fit_lower_envelope(
        points_m, depths_m, relative_stds[is_inlier], pose, math.degrees(yaw_error)
    )


def _fit_lower_envelope(
    points_m: Array, depths_m: Array, relative_stds: Array, pose: Pose, yaw_error_deg: float
) -> GroundPlane:
    """Iteratively reweighted least squares that discounts points above the plane."""
    assert pose.latitude is not None and pose.longitude is not None
    median_depth_m = float(np.median(depths_m))
    stds_m = relative_stds * median_depth_m
    design = np.column_stack([np.ones(len(depths_m)), points_m.real, points_m.imag])
    prior = np.diag([0, _SLOPE_PRIOR_STD**-2, _SLOPE_PRIOR_STD**-2])
    weights = stds_m**-2
    for _ in range(_ITERATION_COUNT):
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + prior, weighted @ depths_m)
        heights_m = design @ coefficients - depths_m  # above the plane
        scales_m = np.where(
            heights_m > 0,
            np.hypot(_ABOVE_GROUND_SCALE_M, stds_m),
            _BELOW_GROUND_SCALE * median_depth_m,
        )
        weights = stds_m**-2 / (1 + (heights_m / scales_m) ** 4)

    weights /= weights.sum()
    centroid_m = complex(weights @ points_m)
    depth_m = float(weights @ design @ coefficients)
    rms_radius_m = math.sqrt(np.mean(abs(points_m - centroid_m) ** 2))
    # All features share the errors of the last pose, so these do not average out.
    triangulation_std_m = float(weights @ stds_m)
    roughness_m = float(np.sort(abs(heights_m))[int(_ROUGHNESS_QUANTILE * len(heights_m))])
    std_m = math.hypot(triangulation_std_m, roughness_m)
    return GroundPlane(
        *meters_to_degrees(pose.latitude, pose.longitude, centroid_m.imag, centroid_m.real),
        height_m=None if pose.height_m is None else pose.height_m - depth_m,
        altitude_m=None if pose.altitude_m is None else pose.altitude_m - depth_m,
        std_m=std_m,
        slope=(-float(coefficients[1]), -float(coefficients[2])),
        slope_std=std_m / (_RADIUS_PER_RMS * rms_radius_m + 1e-6),
        radius_m=_RADIUS_PER_RMS * rms_radius_m,
        yaw_error_deg=yaw_error_deg,
    )
