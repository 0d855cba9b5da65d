"""A ground position with its uncertainty, or the reason that there is none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees

_MAX_INDEPENDENT_VIEWS = 10  # noise is correlated between nearby frames
# Steeper than inverse variance: views share their bias, so poor ones mostly add bias.
_WEIGHT_EXPONENT = -4.0
_SCATTER_TO_RADIUS_95 = 1.73  # from an RMS distance


@dataclass(frozen=True)
class Position:
    """Errors are 95% radii, and `error_m` squared is the sum of the next two squared.

    All fields are JSON values: `asdict` and `Position(**fields)` round-trip.
    """

    latitude: float
    longitude: float
    error_m: float
    shared_m: float  # bias: the same in every view of one pass
    independent_m: float  # noise: independent between views
    assumption: str  # the ground model, in plain English
    ground_m: float | None = None  # the terrain file's elevation there
    range_m: float = 0.0  # from the camera
    height_std_m: float | None = None  # of the camera's height above this point


@dataclass(frozen=True)
class NoPosition:
    reason: str
    drone_latitude: float | None = None
    drone_longitude: float | None = None


def compute_distance_m(first: Position, second: Position) -> float:
    return math.hypot(
        *degrees_to_meters(first.latitude, first.longitude, second.latitude, second.longitude)
    )


def combine_positions(positions: Sequence[Position]) -> Position:
    """Return the weighted mean of views of one point. Noise averages out; bias does not."""
    best = min(positions, key=lambda position: position.error_m)
    latitude, longitude, error, shared, independent = np.array(
        [(p.latitude, p.longitude, p.error_m, p.shared_m, p.independent_m) for p in positions]
    ).T
    weights = np.maximum(error, 0.01) ** _WEIGHT_EXPONENT
    weights /= weights.sum()
    offsets = np.array(degrees_to_meters(best.latitude, best.longitude, latitude, longitude))
    mean_offset = offsets @ weights

    effective_count = min(1 / float(weights @ weights), _MAX_INDEPENDENT_VIEWS)
    independent_m = math.sqrt(weights @ independent**2 / effective_count)
    # A scatter larger than the errors shows that those were underestimated.
    scatter_m = _SCATTER_TO_RADIUS_95 * math.sqrt(
        weights @ ((offsets - mean_offset[:, None]) ** 2).sum(axis=0)
    )
    expected_m = float(weights @ error)
    shared_m = max(float(weights @ shared), scatter_m if scatter_m > expected_m else 0.0)

    mean_latitude, mean_longitude = meters_to_degrees(
        best.latitude, best.longitude, *mean_offset.tolist()
    )
    return replace(
        best,
        latitude=mean_latitude,
        longitude=mean_longitude,
        error_m=math.hypot(shared_m, independent_m),
        shared_m=shared_m,
        independent_m=independent_m,
    )
