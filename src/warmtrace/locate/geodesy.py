"""Conversion between meters and degrees near one point of the WGS 84 ellipsoid, on arrays too."""

import math
from typing import Any

_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.694379990e-3


def _get_meters_per_degree(latitude: float) -> tuple[float, float]:
    w_squared = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    normal_m = math.radians(_RADIUS_M) / math.sqrt(w_squared)
    return normal_m * math.cos(math.radians(latitude)), normal_m * (
        1 - _ECCENTRICITY_SQUARED
    ) / w_squared


def degrees_to_meters(
    from_latitude: float, from_longitude: float, latitude: Any, longitude: Any
) -> tuple[Any, Any]:
    """Return meters east and north of the first point."""
    east, north = _get_meters_per_degree(from_latitude)
    longitude_delta = (longitude - from_longitude + 180) % 360 - 180
    return longitude_delta * east, (latitude - from_latitude) * north


def meters_to_degrees(
    from_latitude: float, from_longitude: float, east_m: Any, north_m: Any
) -> tuple[Any, Any]:
    """Return the latitude and longitude at an offset from a point."""
    east, north = _get_meters_per_degree(from_latitude)
    return from_latitude + north_m / north, (from_longitude + east_m / east + 180) % 360 - 180
