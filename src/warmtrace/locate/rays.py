"""Conversion from pixels to rays. Axes are those of `core.rotation`."""

import math
from functools import lru_cache

import numpy as np

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rig import CameraIntrinsics
from warmtrace.core.rotation import euler_to_matrix
from warmtrace.core.types import Array


def get_camera_rotation(pose: Pose) -> Array | None:
    """Return the rotation from the camera's axes to north, east, down."""
    if pose.yaw_deg is None or pose.pitch_deg is None:
        return None
    return euler_to_matrix(pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0.0)


def pixels_to_rays(lens: Lens, size: tuple[int, int], points: Array) -> Array:
    """Return (n, 3) rays in the camera's axes for (n, 2) pixels, each with 1 as its first value."""
    intrinsics = _get_intrinsics(lens, *size)
    if any(intrinsics.distortion):
        points = intrinsics.undistort(points)
    rays = np.ones((len(points), 3))
    rays[:, 1:] = (points - np.array(intrinsics.principal_point)) / intrinsics.focal_px
    return rays


def get_height_above_ground_m(pose: Pose, rotation: Array) -> float | None:
    """Return the camera's height above level ground."""
    if pose.range_m and rotation[2, 0] > 0:
        return pose.range_m * float(rotation[2, 0])
    return pose.height_m if pose.above_ground_m is None else pose.above_ground_m


@lru_cache(maxsize=16)
def _get_intrinsics(lens: Lens, width: int, height: int) -> CameraIntrinsics:
    diagonal, focal_px = math.hypot(width, height), lens.focal_px(width, height)
    center = width / 2 + lens.offset_x * diagonal, height / 2 + lens.offset_y * diagonal
    distortion = lens.k1, lens.k2, lens.p1, lens.p2, lens.k3
    return CameraIntrinsics((width, height), (focal_px, focal_px), center, distortion)
