"""Image scale and image motion predicted from poses."""

import numpy as np

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rotation import euler_to_matrix
from warmtrace.core.types import Array, Homography
from warmtrace.imaging.body_renderer import PERSON_HEIGHT_M
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.ground_model import GroundModel, compute_rise_m, select_ground_model
from warmtrace.locate.rays import get_camera_rotation, pixels_to_rays

_MIN_DEPTH_M = 5.0  # this near take-off level, the drone may well be high over a valley
_MIN_DOWN_COMPONENT = 0.05  # rays at or above the horizon are clamped to this


def person_px(pose: Pose | None, size: tuple[int, int], points: Array) -> Array | None:
    """Return the length in pixels of 1.7 m across the line of sight, at each of (n, 2) `points`.

    Without a measured ground, people on ground above take-off are larger, and below it smaller.
    """
    if pose is None or pose.lens is None or pose.pitch_deg is None:
        return None
    rotation = euler_to_matrix(pose.yaw_deg or 0.0, pose.pitch_deg, pose.roll_deg or 0.0)
    if (model := _select_usable_model(pose, rotation)) is None:
        return None
    rays = pixels_to_rays(pose.lens, size, np.reshape(points, (-1, 2))) @ rotation.T
    rays[:, 2] = np.maximum(rays[:, 2], _MIN_DOWN_COMPONENT)
    depths_m = np.maximum(model.compute_depths_m(rays), _MIN_DEPTH_M)
    return PERSON_HEIGHT_M * pose.lens.focal_px(*size) * rays[:, 2] / depths_m


def ground_homography(before: Pose, after: Pose, size: tuple[int, int]) -> Homography | None:
    """Return the mapping of level ground from `before`'s pixels to `after`'s, undistorted."""
    first, second = get_camera_rotation(before), get_camera_rotation(after)
    if first is None or second is None or before.lens is None or after.lens is None:
        return None
    if before.latitude is None or before.longitude is None or after.latitude is None:
        return None
    if (model := _select_usable_model(before, first)) is None:
        return None
    depth_m = max(float(model.compute_depths_m(first[:, 0])), _MIN_DEPTH_M)
    east_m, north_m = degrees_to_meters(
        before.latitude, before.longitude, after.latitude, after.longitude
    )
    baseline_m = north_m, east_m, -(compute_rise_m(before, after) or 0.0)
    translation = np.eye(3) - np.outer(baseline_m, [0, 0, 1 / depth_m])
    to_pixels = build_camera_matrix(after.lens, size)
    from_pixels = np.linalg.inv(build_camera_matrix(before.lens, size))
    homography = to_pixels @ second.T @ translation @ first @ from_pixels
    return homography / homography[2, 2] if homography[2, 2] > 1e-6 else None


def build_camera_matrix(lens: Lens, size: tuple[int, int]) -> Array:
    """Return the pinhole projection from the camera frame (forward, right, down) to pixels."""
    focal_px, diagonal_px = lens.focal_px(*size), np.hypot(*size)
    center_x = size[0] / 2 + lens.offset_x * diagonal_px
    center_y = size[1] / 2 + lens.offset_y * diagonal_px
    return np.array([[center_x, focal_px, 0], [center_y, 0, focal_px], [1, 0, 0]])


def _select_usable_model(pose: Pose, rotation: Array) -> GroundModel | None:
    model = select_ground_model(pose, rotation, rotation[:, 0])
    return model if model and not model.is_guess and model.depth_m >= _MIN_DEPTH_M else None
