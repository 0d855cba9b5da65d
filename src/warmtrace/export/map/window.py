"""A north-up Web Mercator (EPSG:3857) window and its pixel grid."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from warmtrace.core.types import Array

TILE_SIZE_PX = 256
_SPHERE_RADIUS_M = 6_378_137.0
_WORLD_WIDTH = 2 * math.pi * _SPHERE_RADIUS_M
_MAX_LATITUDE = 85.0511  # the limit of the projection


class Bounds(NamedTuple):
    """In degrees. `east` exceeds 180 if the area crosses the antimeridian."""

    south: float
    west: float
    north: float
    east: float

    @classmethod
    def from_points(cls, points: Array) -> Self:
        """Return the bounds of (n, 2) longitudes and latitudes."""
        longitudes = points[0, 0] + (points[:, 0] - points[0, 0] + 180) % 360 - 180
        latitudes = points[:, 1]
        limits = latitudes.min(), longitudes.min(), latitudes.max(), longitudes.max()
        return cls(*map(float, limits))


@dataclass(frozen=True)
class MapWindow:
    left: float  # projected coordinates of the top left corner
    top: float
    pixel_size: float  # in projected units, which are meters only at the equator
    width: int
    height: int

    @classmethod
    def from_tile(cls, zoom: int, column: int, row: int) -> Self:
        side = _WORLD_WIDTH / 2**zoom
        left, top = column * side - _WORLD_WIDTH / 2, _WORLD_WIDTH / 2 - row * side
        return cls(left, top, side / TILE_SIZE_PX, TILE_SIZE_PX, TILE_SIZE_PX)

    @classmethod
    def from_bounds(cls, bounds: Bounds, width: int, height: int) -> Self:
        """Return the smallest window of `width` by `height` pixels that contains `bounds`."""
        left, bottom = _project(bounds.south, bounds.west)
        right, top = _project(bounds.north, bounds.east)
        pixel_size = max((right - left) / width, (top - bottom) / height)
        return cls(
            (left + right - width * pixel_size) / 2,
            (top + bottom + height * pixel_size) / 2,
            pixel_size,
            width,
            height,
        )

    @property
    def bounds(self) -> Bounds:
        return Bounds(*self.to_degrees(0, self.height), *self.to_degrees(self.width, 0))

    @property
    def meters_per_pixel(self) -> float:
        latitude, _ = self.to_degrees(0, self.height / 2)
        return self.pixel_size * math.cos(math.radians(latitude))

    def to_degrees(self, x: float, y: float) -> tuple[float, float]:
        """Return the latitude and longitude of a pixel position."""
        latitude = math.atan(math.sinh((self.top - y * self.pixel_size) / _SPHERE_RADIUS_M))
        longitude = (self.left + x * self.pixel_size) / _SPHERE_RADIUS_M
        return math.degrees(latitude), math.degrees(longitude)

    def to_pixels(self, latitude: Any, longitude: Any) -> Array:
        """Return (..., 2) pixel positions, in the copy of the world nearest to the window."""
        _, center_longitude = self.to_degrees(self.width / 2, 0)
        x, y = _project(
            latitude, center_longitude + (longitude - center_longitude + 180) % 360 - 180
        )
        return np.stack([x - self.left, self.top - y], axis=-1) / self.pixel_size


def _project(latitude: Any, longitude: Any) -> tuple[Any, Any]:
    latitude_rad = np.radians(np.clip(latitude, -_MAX_LATITUDE, _MAX_LATITUDE))
    x, y = np.radians(longitude), np.arcsinh(np.tan(latitude_rad))
    return _SPHERE_RADIUS_M * x, _SPHERE_RADIUS_M * y


def round_up_to_step(value: float) -> float:
    """Return the smallest of ..., 0.5, 1, 2, 5, 10, ... that is at least `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= value)
