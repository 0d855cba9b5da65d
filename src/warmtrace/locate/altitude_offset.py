"""The camera's elevation in a terrain file's datum, corrected by the measured ground."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.core.pose import Pose
from warmtrace.locate import error_budget
from warmtrace.locate.elevation import CameraElevation
from warmtrace.locate.ground_model import CONFLICT_SIGMAS, build_measured_model
from warmtrace.locate.terrain import Terrain

_SOURCE = "the ground measured from the footage"
_MAX_CANOPY_HEIGHT_M = 30.0  # features may be tree tops, which a bare-earth model omits
# The terrain is averaged at these offsets from the plane's centroid, in radii.
_SAMPLE_OFFSETS = 0.5 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


def correct_elevation(
    assumed: CameraElevation | None, pose: Pose, coordinates: tuple[float, float], terrain: Terrain
) -> CameraElevation | None:
    """Return the elevation that `pose.ground` implies if that is better than `assumed`."""
    model = build_measured_model(pose)
    if model is None:
        return assumed
    samples_m = model.radius_m * _SAMPLE_OFFSETS + model.anchor_m
    elevation_m = float(terrain.sample_elevations(*coordinates, samples_m).mean()) + model.depth_m
    if not math.isfinite(elevation_m):
        return assumed
    focal_error = pose.lens.focal_error if pose.lens else 0.0
    measured = CameraElevation(
        elevation_m, math.hypot(model.std_m, focal_error * model.depth_m), _SOURCE
    )
    if assumed is None:
        return measured
    excess_m = assumed.elevation_m - measured.elevation_m
    if abs(excess_m) <= CONFLICT_SIGMAS * math.hypot(assumed.std_m, measured.std_m):
        return min(assumed, measured, key=lambda elevation: elevation.std_m)
    if 0 < excess_m < _MAX_CANOPY_HEIGHT_M:
        # Either the features are on a canopy or the assumption is wrong, so cover both.
        return replace(assumed, std_m=excess_m / error_budget.LINEAR_95)
    return measured
