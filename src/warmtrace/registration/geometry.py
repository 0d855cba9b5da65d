"""Constructing, transforming and comparing rigs."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.core.frame import Frame
from warmtrace.core.homography import make_scaling, make_translation
from warmtrace.core.rig import Rig, Size
from warmtrace.core.types import Array, Homography
from warmtrace.imaging.pyramid import compute_mean_side

_MAX_CENTER_OFFSET = 0.035  # of the thermal image's mean side, for cameras on one gimbal
_SAMPLE_GRID = np.mgrid[0.05:0.95:7j, 0.05:0.95:7j].reshape(2, -1).T  # fractions of an image
_SAMPLE_GRID_SPAN = 0.9

# Limits of a homography between two cameras
_MAX_PERSPECTIVE_PER_PX = 0.05
_MAX_SCALE = 1e3
_MAX_ANISOTROPY = 20


def normalize_homography(matrix: Array) -> Homography:
    """Scale `matrix` to end in 1. Raises ValueError if it cannot relate two cameras."""
    if np.linalg.matrix_rank(matrix) < 3 or abs(matrix[2, 2]) < 1e-9 * np.abs(matrix).max():
        raise ValueError("the matrix is singular")
    matrix = matrix / matrix[2, 2]
    if np.abs(matrix[2, :2]).max() > _MAX_PERSPECTIVE_PER_PX:
        raise ValueError("the matrix looks transposed: the translation belongs in the last column")
    jacobian = matrix[:2, :2] - np.outer(matrix[:2, 2], matrix[2, :2])
    major, minor = np.linalg.svd(jacobian, compute_uv=False)
    if major >= _MAX_SCALE or minor <= max(1 / _MAX_SCALE, major / _MAX_ANISOTROPY):
        raise ValueError(f"the matrix is nearly singular: its scales are {major:g} and {minor:g}")
    return matrix


def make_concentric_rig(sizes: tuple[Size, Size], scale: float) -> Rig:
    """Cameras with one optical axis, and `scale` visible pixels per thermal pixel."""
    thermal_center, visible_center = np.array(sizes) / 2
    return Rig(
        make_translation(*visible_center)
        @ make_scaling(scale, scale)
        @ make_translation(*-thermal_center)
    )


def get_lens_scale(thermal: Frame, visible: Frame) -> float | None:
    """Visible pixels per thermal pixel, if both frames' metadata has a focal length."""
    if thermal.pose and thermal.pose.lens and visible.pose and visible.pose.lens:
        return visible.pose.lens.focal_px(*visible.size) / thermal.pose.lens.focal_px(*thermal.size)
    return None


def make_lens_guesses(thermal: Frame, visible: Frame) -> list[Rig]:
    scale = get_lens_scale(thermal, visible)
    return [make_concentric_rig((thermal.size, visible.size), scale)] if scale else []


def resize_rig(rig: Rig, old_sizes: tuple[Size, Size], new_sizes: tuple[Size, Size]) -> Rig:
    thermal_scale, visible_scale = (
        compute_mean_side(new) / compute_mean_side(old)
        for old, new in zip(old_sizes, new_sizes, strict=True)
    )
    matrix = (
        make_scaling(visible_scale, visible_scale)
        @ rig.thermal_to_visible
        @ make_scaling(1 / thermal_scale, 1 / thermal_scale)
    )
    return replace(rig, thermal_to_visible=matrix, lenses=None, sizes=new_sizes)


def zoom_visible_camera(rig: Rig, visible_size: Size, factor: float) -> Rig:
    zoom = make_concentric_rig((visible_size, visible_size), factor).thermal_to_visible
    return replace(rig, thermal_to_visible=zoom @ rig.thermal_to_visible, lenses=None)


def prepend_transform(rig: Rig, transform: Homography) -> Rig:
    """The rig that first applies `transform` to the (undistorted) thermal image."""
    lenses = rig.lenses and replace(
        rig.lenses, ideal_thermal_to_visible=rig.lenses.ideal_thermal_to_visible @ transform
    )
    return replace(rig, thermal_to_visible=rig.thermal_to_visible @ transform, lenses=lenses)


def compute_local_scale(rig: Rig, point: Array) -> float:
    """Visible pixels per thermal pixel, at a `point` of the thermal image."""
    matrix = rig.thermal_to_visible
    return float(np.sqrt(abs(np.linalg.det(matrix) / (matrix[2] @ (*point, 1)) ** 3)))


def compute_log_scale_difference(first: Rig, second: Rig, thermal_size: Size) -> float:
    center = np.array(thermal_size) / 2
    return abs(math.log(compute_local_scale(first, center) / compute_local_scale(second, center)))


def compute_rig_distance_px(first: Rig, second: Rig, sizes: tuple[Size, Size]) -> float:
    """The mean transfer error in thermal pixels, over the cameras' overlap under `first`."""
    points = first.points_to_thermal(_SAMPLE_GRID * sizes[1])
    if compute_mean_side(np.ptp(points, axis=0)) > _SAMPLE_GRID_SPAN * compute_mean_side(sizes[0]):
        points = _SAMPLE_GRID * sizes[0]
    errors = second.points_to_thermal(first.points_to_visible(points)) - points
    return float(np.hypot(*errors.T).mean())


def is_off_center(rig: Rig) -> bool:
    """Whether a fitted rig's optical axes differ by more than they do on one gimbal."""
    assert rig.sizes is not None
    thermal_size = rig.sizes[0]
    scale = compute_local_scale(rig, np.array(thermal_size) / 2)
    distance_px = compute_rig_distance_px(rig, make_concentric_rig(rig.sizes, scale), rig.sizes)
    return distance_px > _MAX_CENTER_OFFSET * compute_mean_side(thermal_size)
