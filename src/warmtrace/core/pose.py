"""A camera's position, attitude and lens."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from warmtrace.core.errors import InputError
from warmtrace.core.geoid import get_geoid_height_m
from warmtrace.core.ground_plane import GroundPlane

# "terrain" is the datum of the terrain file, whichever that is.
AltitudeDatum = Literal["sea_level", "ellipsoid", "terrain"]

_FULL_FRAME_DIAGONAL_MM = 43.27
_MAX_MAGNITUDES = {
    "latitude": 90,
    "longitude": 180,
    "height_m": 20_000,
    "altitude_m": 20_000,
    "above_ground_m": 20_000,
    "yaw_deg": 720,
    "pitch_deg": 360,
    "roll_deg": 360,
}


@dataclass(frozen=True)
class Lens:
    """OpenCV's camera model, with lengths in image diagonals so that it survives resizing."""

    focal_diagonals: float
    k1: float = 0.0  # radial distortion
    k2: float = 0.0
    focal_error: float = 0.015  # one standard deviation, as a fraction of the focal length
    k3: float = 0.0
    p1: float = 0.0  # tangential distortion
    p2: float = 0.0
    offset_x: float = 0.0  # of the principal point, right of and below the image center
    offset_y: float = 0.0

    @classmethod
    def from_35mm(cls, equivalent_mm: float) -> Self:
        return cls(equivalent_mm / _FULL_FRAME_DIAGONAL_MM)

    @classmethod
    def from_fov(cls, horizontal_deg: float, width: float, height: float) -> Self:
        focal_px = width / 2 / math.tan(math.radians(horizontal_deg) / 2)
        return cls(focal_px / math.hypot(width, height))

    def focal_px(self, width: float, height: float) -> float:
        return self.focal_diagonals * math.hypot(width, height)


@dataclass(frozen=True)
class Pose:
    """One camera at one time. An unknown value is None. Field names are `inspect --json` keys."""

    latitude: float | None = None  # WGS 84 degrees
    longitude: float | None = None
    height_m: float | None = None  # above take-off
    altitude_m: float | None = None  # as recorded, in `altitude_datum`
    yaw_deg: float | None = None  # of the camera, clockwise from north
    pitch_deg: float | None = None  # of the camera; -90 is straight down
    roll_deg: float | None = None
    lens: Lens | None = None
    range_m: float | None = None  # laser distance along the optical axis
    clock: datetime | None = None  # without a time zone it is the drone's local time
    above_ground_m: float | None = None  # above the ground in view, where the source states it
    heading_deg: float | None = None  # of the airframe
    lean_deg: tuple[float, float] | None = None  # the airframe's pitch and roll

    # Latitude and longitude, to look up the ground elevation that `height_m` is relative to.
    home: tuple[float, float] | None = None  # the take-off point
    start: tuple[float, float] | None = None  # the telemetry's first fix, perhaps far from home

    # The source's accuracy, as standard deviations.
    receiver_error_m: float | None = None  # east and north; None is uncorrected GNSS
    altitude_error_m: float | None = None  # only where the datum of `altitude_m` is known
    slip_m: float = 0.0  # extra position error, from rounded coordinates and timing
    swing_deg: tuple[float, float] = (0.0, 0.0)  # extra yaw and pitch error, as from timing

    altitude_datum: AltitudeDatum | None = None  # None with an `altitude_error_m` is sea level
    unusable_reason: str | None = None  # why the angles were discarded, as for a panorama
    ground: GroundPlane | None = None  # triangulated from the footage; readers never set it

    @property
    def sea_level_altitude_m(self) -> float | None:
        """`altitude_m`, converted if it is known to be an ellipsoidal height."""
        if self.altitude_m is None or self.altitude_datum != "ellipsoid":
            return self.altitude_m
        if self.latitude is None or self.longitude is None:
            return None
        return self.altitude_m - get_geoid_height_m(self.latitude, self.longitude)

    def validate(self) -> None:
        """Raise InputError for a caller's value that is in the wrong unit or a placeholder."""
        for name, limit in _MAX_MAGNITUDES.items():
            value = getattr(self, name)
            if value is not None and not abs(value) <= limit:
                unit = "meters" if name.endswith("_m") else "degrees"
                raise InputError(
                    f"pose.{name} must be in {unit}, from {-limit} to {limit}, got {value}"
                )
        if (self.latitude, self.longitude) == (0, 0):
            raise InputError(
                "pose.latitude and pose.longitude are 0, 0, which receivers report before "
                "they have a fix: pass None"
            )
