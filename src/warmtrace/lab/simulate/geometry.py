"""The simulated world frame: meters east, north and up from the take-off point.

This module shares no code with `warmtrace.locate`, so each can be tested against the other.
"""

import math
from dataclasses import dataclass

import numpy as np

from warmtrace.core.pose import Lens
from warmtrace.core.types import Array, Homography

HOME_LATITUDE, HOME_LONGITUDE, HOME_ALTITUDE_M = 46.52, 8.31, 1400.0
_EQUATORIAL_RADIUS_M, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669438


@dataclass(frozen=True)
class Optics:
    size: tuple[int, int]  # width and height
    focal_35mm: float
    fps: float = 30.0

    @property
    def lens(self) -> Lens:
        return Lens.from_35mm(self.focal_35mm)

    @property
    def matrix(self) -> Array:
        focal = self.lens.focal_px(*self.size)
        return np.array([[focal, 0, self.size[0] / 2], [0, focal, self.size[1] / 2], [0, 0, 1]])


@dataclass(frozen=True)
class CameraPose:
    """The true position and attitude of a camera. Angles are as in `Pose`."""

    east_m: float
    north_m: float
    height_m: float
    yaw_deg: float = 0.0
    pitch_deg: float = -90.0
    roll_deg: float = 0.0

    def compute_projection(self, optics: Optics) -> Array:
        """Return the (3, 4) world-to-pixel matrix; its third output is the depth in meters."""
        yaw, pitch, roll = map(math.radians, (self.yaw_deg, self.pitch_deg, self.roll_deg))
        heading = np.array([math.sin(yaw), math.cos(yaw), 0])
        up = np.array([0, 0, 1.0])
        forward = math.cos(pitch) * heading + math.sin(pitch) * up
        right = np.array([math.cos(yaw), -math.sin(yaw), 0])
        down = math.sin(pitch) * heading - math.cos(pitch) * up
        cos, sin = math.cos(roll), math.sin(roll)
        axes = np.array([cos * right + sin * down, cos * down - sin * right, forward])
        position = np.array([self.east_m, self.north_m, self.height_m])
        return optics.matrix @ np.column_stack([axes, -axes @ position])

    def compute_ground_to_image(
        self, optics: Optics, slope: tuple[float, float] = (0, 0)
    ) -> Homography:
        """Return the homography of a plane that rises by `slope` per meter east and north."""
        return self.compute_projection(optics) @ np.array(
            [[1, 0, 0], [0, 1, 0], [*slope, 0], [0, 0, 1]]
        )


def to_degrees(east_m: float, north_m: float) -> tuple[float, float]:
    """Return latitude and longitude, using the WGS 84 radii of curvature."""
    curvature = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(HOME_LATITUDE)) ** 2
    normal_radius_m = _EQUATORIAL_RADIUS_M / math.sqrt(curvature)
    latitude = HOME_LATITUDE + math.degrees(
        north_m * curvature / normal_radius_m / (1 - _ECCENTRICITY_SQUARED)
    )
    parallel_radius_m = normal_radius_m * math.cos(math.radians(latitude))
    return latitude, HOME_LONGITUDE + math.degrees(east_m / parallel_radius_m)


def sample_smooth_noise(
    seed: tuple[int, ...], time_s: float, min_hz: float, max_hz: float
) -> Array:
    """Return six independent smooth signals of unit std, deterministic in `seed` and `time_s`."""
    rng = np.random.default_rng(seed)
    frequencies = np.geomspace(min_hz, max_hz, 5) * rng.uniform(0.8, 1.2, (6, 5))
    weights = np.array([1, 0.8, 0.6, 0.4, 0.25])
    waves = np.sin(2 * np.pi * (frequencies * time_s + rng.random((6, 5))))
    return waves @ weights * math.sqrt(2 / (weights @ weights))
