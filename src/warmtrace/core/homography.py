"""Transforming points and boxes by a homography."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, Homography


def transform_points(homography: Homography, points: Array) -> Array:
    """Transform (..., 2) points."""
    homogeneous = points @ homography[:, :2].T + homography[:, 2]
    return homogeneous[..., :2] / homogeneous[..., 2:]


def compute_jacobians(homography: Homography, points: Array) -> Array:
    """Return the Jacobian at each of (n, 2) points, with shape (n, 2, 2)."""
    depth = points @ homography[2, :2] + homography[2, 2]
    projective_term = transform_points(homography, points)[:, :, None] * homography[2, :2]
    return (homography[:2, :2] - projective_term) / depth[:, None, None]


def transform_boxes(homography: Homography, source: Boxes) -> Boxes:
    """Transform each box's inscribed ellipse, so that a rotation does not enlarge the box."""
    centers = boxes.get_centers(source)
    axes = compute_jacobians(homography, centers) * boxes.get_sizes(source)[:, None, :]
    return boxes.from_centers(transform_points(homography, centers), np.linalg.norm(axes, axis=2))


def make_scaling(scale_x: float, scale_y: float) -> Homography:
    return np.diag([scale_x, scale_y, 1.0])


def make_translation(offset_x: float, offset_y: float) -> Homography:
    return np.array([[1, 0, offset_x], [0, 1, offset_y], [0, 0, 1.0]])


def to_opencv(homography: Homography) -> Homography:
    """Convert to OpenCV's convention, where pixel centers have integer coordinates."""
    return make_translation(-0.5, -0.5) @ homography @ make_translation(0.5, 0.5)


def from_opencv(homography: Homography) -> Homography:
    return make_translation(0.5, 0.5) @ homography @ make_translation(-0.5, -0.5)
