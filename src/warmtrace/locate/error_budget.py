"""The error budget: standard deviations for an ordinary drone."""

import math

import numpy as np

from warmtrace.core.types import Array

# Biases, which are the same in every view of one pass
GNSS_BIAS_STD_M = 1.5  # east and north, each
BAROMETER_STD_M = 1.5
YAW_STD_DEG = 2.0  # compass
TILT_STD_DEG = 0.6  # gimbal leveling and boresight
DISTORTION_K1_STD = 0.17  # of an uncalibrated lens; one M30T's k1 measured -0.34
LASER_STD_M = 2.0  # the laser may hit a bush or a roof
STATED_GROUND_STD_M = 8.0  # a ground level from the user or from a coarse onboard map
DATUM_STD_M = 15.0  # an altitude above either sea level or the ellipsoid

# Recordings that begin in mid-air: the probability that they begin over the take-off point, and
# the typical distance from it otherwise.
START_AT_HOME_PROBABILITY = 0.25
HOME_DISTANCE_M = 250.0

# Noise, which is independent between views
NOISE_STD_M = 0.3
NOISE_STD_DEG = 0.15
NOISE_STD_PX = 2.0

# Ground
_TERRAIN_BASE_STD_M, _TERRAIN_STD_PER_CELL = 0.3, 0.12
_SLOPE_STD = 0.13
_SLOPE_CORRELATION_M = 300.0
_TAKEOFF_SLOPE_STD = 0.25  # teams launch from valley floors and ridges
_FLYING_HEIGHT_RANGE_M = 35.0, 120.0  # above the ground, for most search flights

# 95% radii in standard deviations
LINEAR_95 = 1.96
_CIRCULAR_95 = 2.448
_RADIUS_FIT_EXPONENT = 2.7


def estimate_terrain_std_m(cell_size_m: float) -> float:
    """Coarse grids miss gullies, and those from satellites include tree tops."""
    return _TERRAIN_BASE_STD_M + _TERRAIN_STD_PER_CELL * cell_size_m


def estimate_relief_std_m(distance_m: float) -> float:
    """Return the std of hilly ground's rise: a slope nearby, and a random walk further away."""
    return _SLOPE_STD * distance_m / math.sqrt(1 + distance_m / _SLOPE_CORRELATION_M)


def estimate_unknown_height_std_m(assumed_height_m: float) -> float:
    """Return a std whose 95% interval around `assumed_height_m` spans usual flying heights."""
    return max(abs(assumed_height_m - bound) for bound in _FLYING_HEIGHT_RANGE_M) / LINEAR_95


def estimate_takeoff_level_std_m(
    height_m: float, camera_distance_m: float, home_distance_m: float | None
) -> float:
    """Return the std of the ground's height relative to take-off, at a point in view.

    The distances are horizontal, from that point. `home_distance_m` is None if take-off is unknown.
    """
    std_m = math.hypot(
        estimate_unknown_height_std_m(height_m), estimate_relief_std_m(camera_distance_m)
    )
    if home_distance_m is not None:
        std_m = min(std_m, _TAKEOFF_SLOPE_STD * home_distance_m)
    return math.hypot(BAROMETER_STD_M, std_m)


def compute_radius_95_m(shifts_m: Array) -> float:
    """Return the radius that contains 95% of the sum of (n, 2) independent normal errors."""
    (xx, xy), (_, yy) = np.dot(shifts_m.T, shifts_m).tolist()
    mean, half_difference = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    if mean <= 0:
        return 0.0
    major_variance, minor_variance = mean + half_difference, max(0.0, mean - half_difference)
    axis_ratio = math.sqrt(minor_variance / major_variance)
    sigma_count = LINEAR_95 + (_CIRCULAR_95 - LINEAR_95) * axis_ratio**_RADIUS_FIT_EXPONENT
    return math.sqrt(major_variance) * sigma_count
