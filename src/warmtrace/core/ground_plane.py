"""The ground under a camera, as triangulated from its footage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GroundPlane:
    """A plane through the centroid of the triangulated points."""

    latitude: float
    longitude: float
    # The centroid on the scales of `Pose.height_m` and `Pose.altitude_m`; None where that is.
    height_m: float | None
    altitude_m: float | None
    std_m: float  # of the ground's height at the centroid, roughness included
    slope: tuple[float, float] = (0.0, 0.0)  # rise per meter north and east
    slope_std: float = 0.0
    radius_m: float = 0.0  # of the measured area
    yaw_error_deg: float = 0.0  # between the image motion and the direction of travel
