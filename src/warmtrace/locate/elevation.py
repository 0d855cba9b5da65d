"""The camera's elevation in the terrain's datum.

Drones measure height above take-off well, and altitude badly: DJI's can be 100 m off. The main
unknown is therefore the elevation of the take-off point, which recordings seldom show.
"""

import math
from dataclasses import dataclass

import numpy as np

from warmtrace.core.geoid import get_geoid_height_m
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.locate import error_budget
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.terrain import Terrain

type LatLon = tuple[float, float]

# A recorded altitude is modeled as a mixture of an accurate and a biased one.
_ACCURATE_PROBABILITY = 0.4
_ACCURATE_STD_M, _BIASED_STD_M = 3.0, 40.0
_OUTLIER_DENSITY = 1e-4  # per meter
_Z_95 = 1.96

# Candidate take-off points around a recording's start.
_CANDIDATE_COUNT = 400
_GOLDEN_ANGLE_RAD = 2.4

# Poses within these limits are taken to share one take-off.
_SAME_FLIGHT_DISTANCE_M = 3000
_SAME_FLIGHT_ELEVATION_M = 3


@dataclass(frozen=True)
class CameraElevation:
    elevation_m: float
    std_m: float  # relative to the terrain
    source: str  # shown to the user


@dataclass(frozen=True)
class _TakeoffEstimate:
    start: LatLon
    recorded_m: float | None  # the take-off elevation that the recorded altitude implies
    elevation: CameraElevation

    def is_same_flight(self, pose: Pose, position: LatLon, recorded_m: float | None) -> bool:
        if recorded_m is None or self.recorded_m is None:
            is_same_elevation = recorded_m is self.recorded_m
        else:
            is_same_elevation = abs(recorded_m - self.recorded_m) < _SAME_FLIGHT_ELEVATION_M
        if pose.start:
            return is_same_elevation and pose.start == self.start
        distance_m = math.hypot(*degrees_to_meters(*self.start, *position))
        return is_same_elevation and distance_m < _SAME_FLIGHT_DISTANCE_M


class ElevationEstimator:
    """Use one instance for each recording."""

    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain
        self._home_elevations_m: dict[LatLon, float] = {}
        self._takeoff: _TakeoffEstimate | None = None

    def estimate_elevation(
        self, pose: Pose, position: LatLon, axis: Array
    ) -> CameraElevation | None:
        """Return the most accurate estimate that `pose` allows. `axis` is the optical axis."""
        altitude_m = self._convert_altitude(pose, position)
        if measurements := self._list_measurements(pose, position, axis, altitude_m):
            return min(measurements, key=lambda measurement: measurement.std_m)
        if pose.height_m is not None:
            recorded_m = None if altitude_m is None else altitude_m - pose.height_m
            if takeoff := self._estimate_takeoff(pose, position, recorded_m):
                std_m = math.hypot(error_budget.BAROMETER_STD_M, takeoff.std_m)
                return CameraElevation(takeoff.elevation_m + pose.height_m, std_m, takeoff.source)
        elif altitude_m is not None:
            # It may be an ellipsoidal height, which differs by up to 106 m.
            std_m = math.hypot(error_budget.DATUM_STD_M, get_geoid_height_m(*position) / _Z_95)
            return CameraElevation(altitude_m, std_m, "an altitude of unknown datum")
        return None

    def _convert_altitude(self, pose: Pose, position: LatLon) -> float | None:
        """Return the altitude in the terrain's datum, taking an unknown datum for sea level."""
        altitude_m = pose.sea_level_altitude_m
        if altitude_m is None or pose.altitude_datum == "terrain":
            return altitude_m
        return altitude_m + (get_geoid_height_m(*position) if self._terrain.is_ellipsoidal else 0)

    def _list_measurements(
        self, pose: Pose, position: LatLon, axis: Array, altitude_m: float | None
    ) -> list[CameraElevation]:
        terrain, measurements = self._terrain, []
        if altitude_m is not None and pose.altitude_error_m is not None:
            measurements.append((altitude_m, pose.altitude_error_m, "the stated altitude"))
        if pose.height_m is not None and pose.home is not None:
            if pose.home not in self._home_elevations_m:
                home_m = float(terrain.sample_elevations(*pose.home, np.zeros(2)))
                self._home_elevations_m[pose.home] = home_m
            grid_std_m = error_budget.estimate_terrain_std_m(terrain.get_cell_size_m(*pose.home))
            std_m = math.hypot(error_budget.BAROMETER_STD_M, grid_std_m)
            elevation_m = self._home_elevations_m[pose.home] + pose.height_m
            measurements.append((elevation_m, std_m, "take-off"))
        if pose.range_m and axis[2] > 0:
            target = pose.range_m * axis
            elevation_m = float(terrain.sample_elevations(*position, target[:2]) + target[2])
            pointing_std_m = pose.range_m * math.radians(error_budget.TILT_STD_DEG)
            std_m = math.hypot(error_budget.LASER_STD_M, pointing_std_m)
            measurements.append((elevation_m, std_m, "the laser range"))
        return [CameraElevation(*row) for row in measurements if math.isfinite(row[0] + row[1])]

    def _estimate_takeoff(
        self, pose: Pose, position: LatLon, recorded_m: float | None
    ) -> CameraElevation | None:
        """The estimate is cached for a flight, so that all its positions share one bias."""
        if self._takeoff and self._takeoff.is_same_flight(pose, position, recorded_m):
            return self._takeoff.elevation
        start = pose.start or position
        elevation = self._infer_takeoff(start, recorded_m) or self._infer_takeoff(
            position, recorded_m
        )
        self._takeoff = _TakeoffEstimate(start, recorded_m, elevation) if elevation else None
        return elevation

    def _infer_takeoff(self, start: LatLon, recorded_m: float | None) -> CameraElevation | None:
        """Choose between the ground at `start` and the elevation that the altitude implies.

        Each nearby elevation is weighted by its likelihood given `recorded_m`. The error spans 95%
        of that posterior, so it is large exactly when the evidence is ambiguous.
        """
        elevations_m = self._terrain.sample_elevations(*start, _make_candidate_offsets())
        at_start = error_budget.START_AT_HOME_PROBABILITY
        weights = np.r_[at_start, np.full(_CANDIDATE_COUNT, (1 - at_start) / _CANDIDATE_COUNT)]
        has_data = np.isfinite(elevations_m)
        if not has_data.any():
            return None
        elevations_m, weights = elevations_m[has_data], weights[has_data]
        estimate_m = float(elevations_m[0] if has_data[0] else np.median(elevations_m))
        source = "the ground near the recording's start, as take-off"
        if recorded_m is not None:
            residuals_m = elevations_m - recorded_m
            accurate = (
                weights * _ACCURATE_PROBABILITY * _compute_density(residuals_m, _ACCURATE_STD_M)
            )
            biased_density = _compute_density(residuals_m, _BIASED_STD_M) + _OUTLIER_DENSITY
            biased = weights * (1 - _ACCURATE_PROBABILITY) * biased_density
            weights = accurate + biased
            if accurate.sum() > biased[abs(elevations_m - estimate_m) < 2 * _ACCURATE_STD_M].sum():
                estimate_m = recorded_m
                source = "the recorded altitude, which the terrain makes plausible"
        errors_m = abs(elevations_m - estimate_m)
        order = errors_m.argsort()
        index_95 = np.searchsorted(weights[order].cumsum(), 0.95 * weights.sum())
        return CameraElevation(estimate_m, float(errors_m[order[index_95]]) / _Z_95, source)


def _make_candidate_offsets() -> Array:
    """Return the origin, then a low-discrepancy sample of a circular normal distribution."""
    index = np.arange(_CANDIDATE_COUNT) + 0.5
    radius_m = error_budget.HOME_DISTANCE_M * np.sqrt(-np.log(index / _CANDIDATE_COUNT))
    angle = _GOLDEN_ANGLE_RAD * index
    return np.vstack([np.zeros(2), radius_m[:, None] * np.c_[np.cos(angle), np.sin(angle)]])


def _compute_density(values: Array, std: float) -> Array:
    return np.exp(-0.5 * (values / std) ** 2) / (std * math.sqrt(2 * math.pi))
