"""Whether one track's views show a stationary person, and the ground level that they imply.

Horizontal vectors are complex numbers, north + i * east, so that an argument is a heading.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from warmtrace.core.types import Array
from warmtrace.locate import error_budget
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.position import Position

# Pose errors make a stationary person appear to move. These bound that apparent motion.
_HEIGHT_SIGMAS = 2.5
_MIN_HEIGHT_TOLERANCE = 0.06  # of the height above the ground
_DEFAULT_HEIGHT_STD = 0.08  # likewise, for positions that were stored without one
_MIN_FLYING_HEIGHT_M = 25.0
_YAW_TOLERANCE_RAD, _MEASURED_YAW_TOLERANCE_RAD = 0.12, 0.03
_TILT_TOLERANCE_RAD = 0.025
_MIN_DISPLACEMENT_M = 2.0
_NOISE_MARGIN = 1.2
_GNSS_DRIFT_M_S, _MAX_GNSS_DRIFT_M = 0.05, 3.0
_MIN_VIEWS_TO_DROP_OUTLIER = 5

# Triangulation
_RAY_NOISE_RAD = math.radians(0.2)
_CORRELATED_STD = 0.015  # of the height: slow drift of the pose, which more views do not reduce
_MAX_RELATIVE_STD = 0.12
_MAX_PLANE_STD_RATIO = 1.5  # to a measured plane's std, most of which the two have in common
_UNNOTICED_SPEED_M_S = 0.4  # walking along the flight line is indistinguishable from height


class GroundLevel(NamedTuple):
    height_m: float  # on the scale of `SightLines.camera_heights_m`
    std_m: float


@dataclass(frozen=True, eq=False)
class SightLines:
    """One row per view, in time order."""

    times_s: Array
    cameras_m: Array
    camera_heights_m: Array
    headings: Array  # of the camera, as unit complex numbers
    rays: Array  # horizontal run per meter of descent
    noise_radii_m: Array
    ground: GroundLevel  # from the view with the most accurate ground model

    @classmethod
    def from_positions(
        cls,
        times_s: Sequence[float],
        positions: Sequence[Position],
        cameras: Sequence[tuple[float, float]],
        camera_heights_m: Sequence[float] | None,
        yaws_deg: Sequence[float],
    ) -> Self:
        """`cameras` are latitudes and longitudes. Without heights, the ground is taken as level."""
        cameras_m = to_complex_meters(cameras[0], np.array(cameras))
        points = np.array([(position.latitude, position.longitude) for position in positions])
        offsets_m = to_complex_meters(cameras[0], points) - cameras_m
        ranges_m = np.array([position.range_m for position in positions])
        depths_m = np.sqrt(np.maximum(ranges_m**2 - abs(offsets_m) ** 2, 1.0))
        heights_m = depths_m if camera_heights_m is None else np.array(camera_heights_m)
        stds_m = [
            position.height_std_m or _DEFAULT_HEIGHT_STD * depth_m
            for position, depth_m in zip(positions, depths_m, strict=True)
        ]
        best = int(np.argmin(stds_m))
        return cls(
            np.array(times_s),
            cameras_m,
            heights_m,
            np.exp(1j * np.radians(yaws_deg)),
            offsets_m / depths_m,
            np.array([position.independent_m for position in positions]),
            GroundLevel(float(heights_m[best] - depths_m[best]), float(stds_m[best])),
        )

    @property
    def depths_m(self) -> Array:
        return np.maximum(self.camera_heights_m - self.ground.height_m, 1.0)

    @property
    def points_m(self) -> Array:
        """Where the lines meet the level of `ground`."""
        return self.cameras_m + self.depths_m * self.rays


def to_complex_meters(origin: tuple[float, float], coordinates: Array) -> Array:
    """Convert (n, 2) latitudes and longitudes to north + i * east of `origin`."""
    east_m, north_m = degrees_to_meters(*origin, coordinates[:, 0], coordinates[:, 1])
    return north_m + 1j * east_m


def is_moving(lines: SightLines, yaw_error_deg: float | None) -> bool:
    """Whether the person moved further than errors of height, angle and position explain.

    `yaw_error_deg` is the compass error that the footage showed, if any.
    """
    tolerance_rad = _YAW_TOLERANCE_RAD
    if yaw_error_deg is not None:
        lines = replace(lines, rays=lines.rays * np.exp(1j * math.radians(yaw_error_deg)))
        tolerance_rad = _MEASURED_YAW_TOLERANCE_RAD
    is_displaced = _find_displaced_views(lines, -1, tolerance_rad)
    if len(lines.times_s) < _MIN_VIEWS_TO_DROP_OUTLIER:
        return bool(is_displaced.any())
    # No single view may decide, including the last, which is the reference.
    return bool(
        is_displaced.sum() > 1 and _find_displaced_views(lines, -2, tolerance_rad)[:-1].any()
    )


def triangulate_ground(lines: SightLines, is_on_measured_plane: bool) -> GroundLevel | None:
    """Return the level at which a stationary person's lines meet, if it improves on the model."""
    rays = lines.rays
    weights = (1 + abs(rays) ** 2) ** -2.0
    centered_rays = rays - weights @ rays / weights.sum()
    spread = float(weights @ abs(centered_rays) ** 2)
    if spread == 0:
        return None
    # The regression's imaginary part absorbs a compass error.
    rise_m = float((weights @ (centered_rays.conj() * lines.points_m)).real) / spread
    depth_m = float(lines.depths_m.mean()) - rise_m
    noise_m = math.hypot(error_budget.NOISE_STD_M, _RAY_NOISE_RAD * depth_m)
    std_m = math.hypot(noise_m / math.sqrt(spread), _CORRELATED_STD * depth_m)
    if std_m > min(_MAX_RELATIVE_STD * depth_m, _MAX_PLANE_STD_RATIO * lines.ground.std_m):
        return None
    baseline_m = float(abs(lines.cameras_m - lines.cameras_m[0]).max())
    walking_std_m = depth_m * _UNNOTICED_SPEED_M_S * np.ptp(lines.times_s) / max(baseline_m, 1.0)
    std_m = math.hypot(std_m, walking_std_m)
    if std_m > lines.ground.std_m and not is_on_measured_plane:
        return None
    # If the model is the more accurate, the two must at least agree within the result's error.
    model_std_m = max(lines.ground.std_m, abs(rise_m) / error_budget.LINEAR_95)
    return GroundLevel(lines.ground.height_m + rise_m, min(std_m, model_std_m))


def _find_displaced_views(lines: SightLines, reference: int, yaw_tolerance_rad: float) -> Array:
    """Return a mask of the views that are too far from view `reference`."""
    points_m, depth_m = lines.points_m, float(lines.depths_m[reference])
    climbs_m = lines.camera_heights_m - lines.camera_heights_m[reference]
    baselines_m = lines.cameras_m - lines.cameras_m[reference] + climbs_m * lines.rays[reference]
    displacements_m = (points_m - points_m[reference]) * np.exp(-1j * np.angle(baselines_m))

    # A stationary person at true depth d appears to move by (1 - depth / d) times the baseline.
    tolerance_m = max(_HEIGHT_SIGMAS * lines.ground.std_m, _MIN_HEIGHT_TOLERANCE * depth_m)
    min_depth_m = max(depth_m - tolerance_m, min(depth_m / 2, _MIN_FLYING_HEIGHT_M))
    low_m, high_m = np.outer(
        [1 - depth_m / min_depth_m, 1 - depth_m / (depth_m + tolerance_m)], abs(baselines_m)
    )
    explained_m = displacements_m.real.clip(low_m, high_m)
    across_tolerances_m = yaw_tolerance_rad * abs(baselines_m - explained_m)
    unexplained_m = np.hypot(
        displacements_m.real - explained_m,
        np.maximum(abs(displacements_m.imag) - across_tolerances_m, 0),
    )
    range_m = depth_m * math.hypot(1, abs(lines.rays[reference]))
    unexplained_m -= _TILT_TOLERANCE_RAD * range_m * abs(lines.headings - lines.headings[reference])

    noise_m = _NOISE_MARGIN * np.hypot(lines.noise_radii_m, lines.noise_radii_m[reference])
    drifts_m = _GNSS_DRIFT_M_S * abs(lines.times_s - lines.times_s[reference])
    limits_m = np.maximum(_MIN_DISPLACEMENT_M, noise_m) + np.minimum(drifts_m, _MAX_GNSS_DRIFT_M)
    return unexplained_m > limits_m
