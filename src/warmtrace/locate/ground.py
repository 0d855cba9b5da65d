"""Geolocation of pixels, on the terrain file or else on a ground model."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.types import Array
from warmtrace.locate import error_budget
from warmtrace.locate.altitude_offset import correct_elevation
from warmtrace.locate.elevation import CameraElevation, ElevationEstimator
from warmtrace.locate.error_propagation import compute_error_radii_m, perturb_ray
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.locate.ground_model import GroundModel, intersect_level, select_ground_model
from warmtrace.locate.position import NoPosition, Position
from warmtrace.locate.rays import get_camera_rotation, pixels_to_rays
from warmtrace.locate.scale import build_camera_matrix
from warmtrace.locate.terrain import MAX_RANGE_M, Terrain
from warmtrace.telemetry.missing_fields import list_missing_fields

_MIN_DEPRESSION_SINE = math.sin(math.radians(5))
_MIN_RANGE_M = 1.0
_MAX_LASER_OFFSET_TANGENT = math.tan(math.radians(3))  # between a ray and the optical axis
_RADIAL_SAMPLES = np.linspace(0, 1, 97)[1:, None]
_OCCLUSION_DEPTH_M = 0.5  # a hollow this deep occludes a person lying in it
# Two standard deviations span everything from a long zoom to a wide-angle lens.
_UNKNOWN_LENS = Lens(0.87, focal_error=0.55)

_HORIZON_REASON = "the line of sight is too near the horizon to say where it meets the ground"
_OUTSIDE_TERRAIN_REASON = "the terrain file does not cover this place"
_LANDED_REASON = (
    "the drone is no higher than take-off, so the ground's level is unknown: "
    "give --terrain, or set flight.ground_below_takeoff_m"
)


@dataclass(frozen=True)
class _CameraState:
    pose: Pose
    coordinates: tuple[float, float]  # latitude, longitude
    rotation: Array  # from the camera frame to north-east-down
    elevation: CameraElevation | None  # in the terrain file's datum


class _Intersection(NamedTuple):
    points_m: Array  # (11, 3) end points of the sigma rays, north-east-down from the camera
    assumption: str
    std_m: float  # of the camera's height above the ground
    ground_elevation_m: float | None = None


class Locator:
    """Geolocates the pixels of one recording. Pixel coordinates start at the top left corner."""

    def __init__(self, terrain: Terrain | None = None) -> None:
        self._terrain = terrain
        self._elevation_estimator = ElevationEstimator(terrain) if terrain else None

    def locate(
        self, pose: Pose | None, size: tuple[int, int], xy: tuple[float, float] | Array
    ) -> Position | NoPosition:
        """Return the position of pixel `xy` in an image of `size`, or the reason for none."""
        return self.locate_on_model(pose, size, xy, None)

    def locate_on_model(
        self,
        pose: Pose | None,
        size: tuple[int, int],
        xy: tuple[float, float] | Array,
        model: GroundModel | None,
    ) -> Position | NoPosition:
        """As `locate`, on `model` if it is given."""
        camera = self._get_camera_state(pose)
        if camera is None:
            drone = (pose.latitude, pose.longitude) if pose else (None, None)
            return NoPosition(list_missing_fields(pose)[0], *drone)
        lens = camera.pose.lens or _UNKNOWN_LENS
        ray = pixels_to_rays(lens, size, np.array([xy], float))[0]
        result: _Intersection | str
        if not camera.rotation[2] @ ray >= _MIN_DEPRESSION_SINE * math.hypot(*ray):
            result = _intersect_laser_range(camera, lens, ray) or _HORIZON_REASON
        elif model:
            result = _intersect_model(camera, lens, ray, model)
        else:
            result = self._intersect_terrain(camera, lens, ray) or self._intersect_best_model(
                camera, lens, ray
            )
        if isinstance(result, str):
            return NoPosition(result, *camera.coordinates)
        if not np.isfinite(result.points_m).all() or math.hypot(*result.points_m[0]) > MAX_RANGE_M:
            return NoPosition(_HORIZON_REASON, *camera.coordinates)
        position = _build_position(camera, lens.focal_px(*size), result)
        if camera.pose.lens is None:
            return replace(position, assumption=f"{position.assumption}; field of view unknown")
        return position

    def project(self, pose: Pose | None, size: tuple[int, int], points: Array) -> Array | None:
        """For (n, 2) pixels, return longitude, latitude, meters per pixel and degrees off nadir.

        Rows are NaN where there is no position.
        """
        camera = self._get_camera_state(pose)
        if camera is None or camera.pose.lens is None:
            return None
        rays = pixels_to_rays(camera.pose.lens, size, points) @ camera.rotation.T
        lengths = np.linalg.norm(rays, axis=1)
        rays /= lengths[:, None]
        rays[rays[:, 2] < _MIN_DEPRESSION_SINE] = np.nan
        ranges_m = self._compute_ranges_m(camera, rays)
        rays[np.isnan(ranges_m)] = np.nan
        latitude, longitude = meters_to_degrees(
            *camera.coordinates, ranges_m * rays[:, 1], ranges_m * rays[:, 0]
        )
        meters_per_px = ranges_m / lengths / camera.pose.lens.focal_px(*size)
        off_nadir_deg = np.degrees(np.arccos(np.minimum(rays[:, 2], 1)))
        return np.stack([longitude, latitude, meters_per_px, off_nadir_deg], axis=1)

    def footprint(self, pose: Pose | None, size: tuple[int, int]) -> Array | None:
        """Return the outline of the ground in view, as (n, 2) longitudes and latitudes.

        It ends short of the horizon, and includes ground that ridges occlude.
        """
        camera = self._get_camera_state(pose)
        if camera is None or camera.pose.lens is None:
            return None
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * size
        border = np.linspace(corners[:-1], corners[1:], 4, endpoint=False, axis=1).reshape(-1, 2)
        rays = pixels_to_rays(camera.pose.lens, size, border) @ camera.rotation.T
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        if rays[:, 2].min() < _MIN_DEPRESSION_SINE:
            rays = _clip_to_horizon(rays)
        points_m = rays * self._compute_ranges_m(camera, rays)[:, None]
        points_m = points_m[np.isfinite(points_m[:, 0])]
        if len(points_m) < 3:
            return None
        latitude, longitude = meters_to_degrees(*camera.coordinates, points_m[:, 1], points_m[:, 0])
        return np.stack([longitude, latitude], axis=1)

    def compute_unoccluded_range_m(
        self, pose: Pose | None, size: tuple[int, int], outline: Array
    ) -> float:
        """Return the horizontal distance to the nearest terrain-occluded point in a footprint."""
        camera = self._get_camera_state(pose) if self._terrain else None
        if not (self._terrain and camera and camera.elevation and camera.pose.lens):
            return math.inf
        east_m, north_m = degrees_to_meters(*camera.coordinates, outline[:, 1], outline[:, 0])
        samples_m = np.stack([north_m, east_m], axis=1)[:, None] * _RADIAL_SAMPLES
        distances_m = np.maximum(np.linalg.norm(samples_m, axis=2), 1e-6)
        elevations_m = self._terrain.sample_elevations(*camera.coordinates, samples_m)
        depths_m = camera.elevation.elevation_m - elevations_m
        # A sample is occluded if a nearer one on its radial is above the line of sight to it.
        skyline_slopes = np.fmin.accumulate(depths_m / distances_m, axis=1)
        is_occluded = depths_m - skyline_slopes * distances_m > _OCCLUSION_DEPTH_M
        to_pixels = camera.rotation @ build_camera_matrix(camera.pose.lens, size).T
        pixels = np.dstack([samples_m, depths_m])[is_occluded] @ to_pixels
        is_in_view = ((pixels[:, :2] > 0) & (pixels[:, :2] < pixels[:, 2:] * size)).all(axis=1)
        return float(distances_m[is_occluded][is_in_view].min(initial=math.inf))

    def _get_camera_state(self, pose: Pose | None) -> _CameraState | None:
        if pose is None:
            return None
        pose.validate()
        rotation = get_camera_rotation(pose)
        if pose.latitude is None or pose.longitude is None or rotation is None:
            return None
        coordinates, elevation = (pose.latitude, pose.longitude), None
        if self._terrain and self._elevation_estimator:
            assumed = self._elevation_estimator.estimate_elevation(
                pose, coordinates, rotation[:, 0]
            )
            elevation = correct_elevation(assumed, pose, coordinates, self._terrain)
        return _CameraState(pose, coordinates, rotation, elevation)

    def _cast_rays(
        self, camera: _CameraState, rays: Array, height_offsets_m: Array | float = 0.0
    ) -> Array:
        if self._terrain is None or camera.elevation is None:
            return np.full(len(rays), np.nan)
        origins = np.zeros_like(rays)
        origins[:, 2] = height_offsets_m - camera.elevation.elevation_m
        return self._terrain.cast_rays(*camera.coordinates, origins, rays)

    def _compute_ranges_m(self, camera: _CameraState, rays: Array) -> Array:
        ranges_m = self._cast_rays(camera, rays)
        if np.isnan(ranges_m).any() and (
            model := select_ground_model(camera.pose, camera.rotation, camera.rotation[:, 0])
        ):
            fallback_m = intersect_level(model.compute_depths_m(rays), rays)
            ranges_m = np.where(np.isnan(ranges_m), fallback_m, ranges_m)
        return np.where(ranges_m >= _MIN_RANGE_M, ranges_m, np.nan)

    def _intersect_terrain(
        self, camera: _CameraState, lens: Lens, ray: Array
    ) -> _Intersection | str | None:
        """Return None if the terrain does not cover the ray, or a reason if it is inconsistent."""
        if self._terrain is None or camera.elevation is None:
            return None
        cell_size_m = self._terrain.get_cell_size_m(*camera.coordinates)
        std_m = math.hypot(camera.elevation.std_m, error_budget.estimate_terrain_std_m(cell_size_m))
        rays, _, height_offsets_m = perturb_ray(camera.pose, lens, camera.rotation, ray, std_m)
        ranges_m = self._cast_rays(camera, rays, height_offsets_m)
        if np.isnan(ranges_m[0]):
            return None
        if ranges_m[0] < _MIN_RANGE_M:
            return (
                f"by {camera.elevation.source}, the drone is under the terrain: "
                "set flight.takeoff_elevation_m"
            )
        depth_m = float(ranges_m[0] * rays[0, 2])
        fallback_m = intersect_level(np.maximum(depth_m - height_offsets_m, 0), rays)
        ranges_m = np.where(np.isnan(ranges_m), fallback_m, ranges_m)
        return _Intersection(
            rays * ranges_m[:, None],
            f"terrain file, with the drone's height from {camera.elevation.source}",
            std_m,
            camera.elevation.elevation_m - depth_m,
        )

    def _intersect_best_model(
        self, camera: _CameraState, lens: Lens, ray: Array
    ) -> _Intersection | str:
        pose = camera.pose
        model = select_ground_model(pose, camera.rotation, camera.rotation @ ray)
        if model is None and pose.height_m is None:
            return _OUTSIDE_TERRAIN_REASON if camera.elevation else list_missing_fields(pose)[0]
        if model is None or model.depth_m < _MIN_RANGE_M:
            return _LANDED_REASON
        if self._terrain:
            model = replace(model, assumption=f"{model.assumption} ({_OUTSIDE_TERRAIN_REASON})")
        return _intersect_model(camera, lens, ray, model)


def _intersect_model(
    camera: _CameraState, lens: Lens, ray: Array, model: GroundModel
) -> _Intersection:
    std_m = model.estimate_std_m(camera.rotation @ ray)
    rays, axes, height_offsets_m = perturb_ray(camera.pose, lens, camera.rotation, ray, std_m)
    if model.laser_range_m:  # the laser's spot, and so the level, moves with the optical axis
        depths_m = model.laser_range_m * axes[:, 2]
    else:
        depths_m = model.compute_depths_m(rays)
    # Depths may be negative: clipping them would hide half of a large height error.
    ranges_m = intersect_level(depths_m - height_offsets_m, rays)
    return _Intersection(rays * ranges_m[:, None], model.assumption, std_m)


def _intersect_laser_range(camera: _CameraState, lens: Lens, ray: Array) -> _Intersection | None:
    """Near the optical axis, a laser range gives a point without any model of the ground."""
    off_axis = math.hypot(*ray[1:])
    if not camera.pose.range_m or off_axis > _MAX_LASER_OFFSET_TANGENT:
        return None
    # At a grazing angle, the ground beside the laser's spot may be at a very different range.
    relative_std = off_axis / _MIN_DEPRESSION_SINE
    std_m = math.hypot(error_budget.LASER_STD_M, relative_std * camera.pose.range_m)
    rays, _, range_offsets_m = perturb_ray(camera.pose, lens, camera.rotation, ray, std_m)
    points_m = rays * (camera.pose.range_m - range_offsets_m)[:, None]
    return _Intersection(points_m, "the laser's range", error_budget.LASER_STD_M)


def _clip_to_horizon(rays: Array) -> Array:
    """Clip a closed polygon of unit rays to the minimum depression angle."""
    margins = rays[:, 2] - _MIN_DEPRESSION_SINE
    clipped = []
    for i in range(len(rays)):
        if (margins[i - 1] < 0) != (margins[i] < 0):
            fraction = margins[i - 1] / (margins[i - 1] - margins[i])
            clipped.append(rays[i - 1] + fraction * (rays[i] - rays[i - 1]))
        if margins[i] >= 0:
            clipped.append(rays[i])
    return np.reshape(clipped, (-1, 3))


def _build_position(camera: _CameraState, focal_px: float, result: _Intersection) -> Position:
    error_m, bias_m = compute_error_radii_m(camera.pose, focal_px, result.points_m)
    north_m, east_m, down_m = result.points_m[0].tolist()
    latitude, longitude = meters_to_degrees(*camera.coordinates, east_m, north_m)
    return Position(
        latitude=latitude,
        longitude=longitude,
        error_m=error_m,
        shared_m=bias_m,
        independent_m=math.sqrt(max(0.0, error_m**2 - bias_m**2)),
        assumption=result.assumption,
        ground_m=result.ground_elevation_m,
        range_m=math.hypot(north_m, east_m, down_m),
        height_std_m=result.std_m,
    )
