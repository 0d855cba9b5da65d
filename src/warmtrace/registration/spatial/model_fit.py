"""Robust fitting of the simplest rig model that explains the block matches."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from warmtrace.core.homography import make_scaling, make_translation, transform_points
from warmtrace.core.rig import CameraIntrinsics, LensPair, Rig, Size
from warmtrace.core.types import Array, Homography
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.registration.image_pair import REFERENCE_SIDE_PX
from warmtrace.registration.spatial.block_matching import BlockMatches

# Parameters: translation (2), scale, rotation; radial distortion; aspect, shear, perspective (2).
# Each prior is the expected displacement at the image border, as a fraction of half its side.
_PRIOR_STDS = np.array([9, 9, 9, 9, 0.05, 0.03, 0.01, 0.02, 0.02])
_SIMILARITY_PARAMETER_COUNT = 4
_DISTORTION_INDEX = 4
# Each model's parameter count, and the fraction of a simpler model's cost that it must get below.
# The largest can overfit one scene's parallax, which is not part of the rig.
_MODELS = ((_SIMILARITY_PARAMETER_COUNT, 1.0), (5, 0.85), (9, 0.65))
_MAX_SQUARE_PIXEL_ASPECT = 1.04

# Residuals, in grid pixels. The Geman-McClure loss ends at a scale of 1.
_LOSS_SCALES_PX = (2.5, 2, 1.5, 1.2, 1, 1)
_MATCH_STD_PX = 0.5
_INLIER_THRESHOLD_PX = 1.5
_MAX_SCATTER_RESIDUAL_PX = 3.0

_MIN_ERROR_THERMAL_PX = 0.3
_LENS_SAMPLE_GRID = np.mgrid[0:1:12j, 0:1:12j].reshape(2, -1).T
_MIN_LENS_SAMPLE_COUNT = 25


@dataclass(frozen=True)
class ModelFit:
    rig: Rig
    inlier_count: int
    std_px: float  # the fit's standard error, in pixels of a thermal image of at most 640x512


def fit_model(matches: BlockMatches, sizes: tuple[Size, Size], similarity_only: bool) -> ModelFit:
    """Refine `matches.rig`."""
    initial, pixel_size = matches.rig, matches.grid.pixel_size
    visible_points, information = matches.peaks
    half_side = compute_mean_side(sizes[0]) / 2
    normalize = make_scaling(1 / half_side, 1 / half_side) @ make_translation(
        -sizes[0][0] / 2, -sizes[0][1] / 2
    )
    ideal = (
        initial.lenses.ideal_thermal_to_visible if initial.lenses else initial.thermal_to_visible
    )
    base = _approximate_affine(normalize @ np.linalg.inv(ideal), visible_points)
    target = transform_points(normalize, matches.thermal_centers)
    source = transform_points(base, visible_points)
    unit = pixel_size / half_side  # one grid pixel in normalized coordinates
    jacobians = _compute_jacobians(source) / unit

    def compute_residuals(parameters: Array) -> Array:
        undistorted = transform_points(_make_homography(parameters), source)
        radii_squared = (undistorted**2).sum(1, keepdims=True)
        return (target - undistorted * (1 + parameters[_DISTORTION_INDEX] * radii_squared)) / unit

    def compute_cost(residuals: Array) -> float:
        squared = _compute_squared_errors(residuals, information)
        return float((information[:, 0, 0] + information[:, 1, 1]) @ (squared / (1 + squared)))

    best_residuals = (
        matches.thermal_centers - initial.points_to_thermal(visible_points)
    ) / pixel_size
    ransac, _ = cv2.estimateAffinePartial2D(
        source / unit, target / unit, ransacReprojThreshold=_INLIER_THRESHOLD_PX
    )
    if ransac is not None:
        ransac_residuals = (target - source @ ransac[:, :2].T) / unit - ransac[:, 2]
        best_residuals = min(best_residuals, ransac_residuals, key=compute_cost)

    accepted: list[tuple[float, Array]] = []
    for count, max_cost_ratio in _MODELS[:1] if similarity_only else _MODELS:
        parameters = _solve_irls(
            jacobians[:, :, :count], compute_residuals, information, best_residuals
        )
        residuals = compute_residuals(parameters)
        cost = compute_cost(residuals)
        if not accepted or cost < max_cost_ratio * accepted[-1][0]:
            accepted.append((cost, parameters))
        best_residuals = min(best_residuals, residuals, key=compute_cost)
    parameters = accepted[-1][1]
    residuals = compute_residuals(parameters)

    ideal = np.linalg.inv(_make_homography(parameters) @ base) @ normalize
    rig = Rig(ideal / ideal[2, 2], initial.time_offset_s, sizes=sizes)
    if k1 := parameters[_DISTORTION_INDEX]:
        lenses = LensPair(
            _make_centered_lens(sizes[0], half_side, k1),
            _make_centered_lens(sizes[1], compute_mean_side(sizes[1]), 0),
            rig.thermal_to_visible,
        )
        rig = replace(rig, thermal_to_visible=fit_nearest_homography(lenses), lenses=lenses)

    distances = np.hypot(*residuals.T)
    small_distances = distances[distances < _MAX_SCATTER_RESIDUAL_PX]
    scatter_px = float(np.median(small_distances)) * pixel_size if len(small_distances) else np.inf
    std_px = pixel_size * _compute_standard_error(
        jacobians[:, :, :_SIMILARITY_PARAMETER_COUNT], _compute_weights(residuals, information, 1)
    )
    return ModelFit(
        replace(rig, error_px=max(float(np.hypot(scatter_px, std_px)), _MIN_ERROR_THERMAL_PX)),
        int((distances < _INLIER_THRESHOLD_PX).sum()),
        std_px / max(2 * half_side / REFERENCE_SIDE_PX, 1),
    )


def fit_nearest_homography(lenses: LensPair) -> Homography:
    """The least-squares homography to the map of `lenses`, over the cameras' overlap."""
    thermal_points = np.vstack(
        [
            _LENS_SAMPLE_GRID * lenses.thermal.size,
            lenses.to_thermal(_LENS_SAMPLE_GRID * lenses.visible.size),
        ]
    )
    visible_points = lenses.to_visible(thermal_points)
    fractions = np.c_[thermal_points / lenses.thermal.size, visible_points / lenses.visible.size]
    is_shared = ((fractions > -1e-3) & (fractions < 1 + 1e-3)).all(1)
    if is_shared.sum() < _MIN_LENS_SAMPLE_COUNT:
        return lenses.ideal_thermal_to_visible
    homography, _ = cv2.findHomography(thermal_points[is_shared], visible_points[is_shared])
    return lenses.ideal_thermal_to_visible if homography is None else homography


def _make_centered_lens(size: Size, focal_px: float, k1: float) -> CameraIntrinsics:
    center = (size[0] / 2, size[1] / 2)
    return CameraIntrinsics(size, (focal_px, focal_px), center, (float(k1), 0, 0, 0, 0))


def _approximate_affine(homography: Homography, points: Array) -> Homography:
    """The nearest similarity at `points`, or the nearest affine map if pixels are not square."""
    mapped = transform_points(homography, points)
    affine = np.linalg.lstsq(np.c_[points, np.ones(len(points))], mapped)[0].T
    major, minor = np.linalg.svd(affine[:, :2], compute_uv=False)
    if major < _MAX_SQUARE_PIXEL_ASPECT * minor:
        cosine, sine = (affine[0, 0] + affine[1, 1]) / 2, (affine[1, 0] - affine[0, 1]) / 2
        linear = np.array([[cosine, -sine], [sine, cosine]])
        affine = np.c_[linear, mapped.mean(0) - linear @ points.mean(0)]
    return np.vstack([affine, [0, 0, 1]])


def _make_homography(parameters: Array) -> Homography:
    x, y, scale, rotation, _, aspect, shear, perspective_x, perspective_y = parameters
    return np.array(
        [
            [1 + scale + aspect, shear - rotation, x],
            [shear + rotation, 1 + scale - aspect, y],
            [perspective_x, perspective_y, 1],
        ]
    )


def _compute_jacobians(points: Array) -> Array:
    """The derivative of each point by each parameter, at zero: (n, 2, 9)."""
    x, y = points.T
    one, zero, r2 = np.ones_like(x), np.zeros_like(x), x * x + y * y
    derivatives_x = [one, zero, x, -y, r2 * x, x, y, -x * x, -x * y]
    derivatives_y = [zero, one, y, x, r2 * y, -y, x, -y * x, -y * y]
    return np.array([derivatives_x, derivatives_y]).transpose(2, 0, 1)


def _compute_squared_errors(residuals: Array, information: Array) -> Array:
    """Mahalanobis distances under trace-normalized information: errors along an edge are free."""
    normalized = information / (information[:, 0, 0] + information[:, 1, 1])[:, None, None]
    return 2 * ((normalized @ residuals[:, :, None])[:, :, 0] * residuals).sum(1)


def _compute_weights(residuals: Array, information: Array, loss_scale_px: float) -> Array:
    squared = _compute_squared_errors(residuals, information) / loss_scale_px**2
    return information / ((1 + squared) ** 2)[:, None, None]


def _build_normal_equations(jacobians: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The regularized normal matrix, the weighted transposed Jacobian, and the prior."""
    count = jacobians.shape[2]
    weighted = (weights @ jacobians).reshape(-1, count).T
    prior = np.diag((_MATCH_STD_PX / _PRIOR_STDS[:count]) ** 2)
    return weighted @ jacobians.reshape(-1, count) + prior, weighted, prior


def _solve_irls(
    jacobians: Array,
    compute_residuals: Callable[[Array], Array],
    information: Array,
    initial_residuals: Array,
) -> Array:
    """Iteratively reweighted Gauss-Newton. `initial_residuals` give only the first weights."""
    parameters = np.zeros(len(_PRIOR_STDS))
    free_parameters = parameters[: jacobians.shape[2]]
    residuals, weighting_residuals = compute_residuals(parameters), initial_residuals
    for loss_scale_px in _LOSS_SCALES_PX:
        weights = _compute_weights(weighting_residuals, information, loss_scale_px)
        normal, weighted, prior = _build_normal_equations(jacobians, weights)
        gradient = weighted @ residuals.ravel() - prior @ free_parameters
        free_parameters += np.linalg.solve(normal, gradient)
        weighting_residuals = residuals = compute_residuals(parameters)
    return parameters


def _compute_standard_error(jacobians: Array, weights: Array) -> float:
    """Of the fitted positions, averaged over all blocks, in grid pixels."""
    covariance = np.linalg.inv(_build_normal_equations(jacobians, weights)[0])
    return float(np.sqrt(((jacobians @ covariance) * jacobians).sum((1, 2))).mean())
