"""The latent SVM's convex step: fit filters and deformation costs with placements fixed."""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize

from warmtrace.core.types import Array
from warmtrace.methods.heattrack.dpm import (
    PART_SIZE,
    ROOT_SIZE,
    DeformablePartsModel,
    mirror_features,
)
from warmtrace.methods.heattrack.dpm_search import ScoredTile

_C = 0.002
_POSITIVE_WEIGHT = 4  # with less, the many hard negatives shrink the filters to zero
# People are half as many cells tall as in Felzenszwalb's model, so a displacement counts double.
_DEFORMATION_FEATURE_SCALE = 0.1
_MIN_QUADRATIC_COST = 0.01
_MAX_DISPLACEMENT_CELLS = 12  # fine cells; a larger displacement is never optimal
_HINGE_SMOOTHING = 0.5  # L-BFGS stalls on a nonsmooth hinge
_BLOCK_ELEMENTS = 200_000  # each block of rows is read twice, the second time from the CPU cache
_LBFGS_OPTIONS = {"maxfun": 60, "ftol": 1e-4}


def extract_placement_features(
    model: DeformablePartsModel, scored: ScoredTile, component: int, row: int, column: int
) -> Array:
    """Return the features of one root position, with each part at its best displacement.

    `component` indexes `model.with_mirrors`. A mirrored component's features are mirrored back,
    so that both orientations train one filter.
    """
    anchors, costs = model.with_mirrors.anchors, model.with_mirrors.deformation_costs
    x, y = scored.corner[0] + column, scored.corner[1] + row
    cells = [scored.coarse[y : y + ROOT_SIZE[1], x : x + ROOT_SIZE[0]]]
    displacements, radius = [], _MAX_DISPLACEMENT_CELLS
    for responses, anchor, cost in zip(
        scored.part_responses[component], anchors[component], costs[component], strict=True
    ):
        anchor_x, anchor_y = 2 * x + anchor[0], 2 * y + anchor[1]
        left, top = max(anchor_x - radius, 0), max(anchor_y - radius, 0)
        window = responses[top : anchor_y + radius + 1, left : anchor_x + radius + 1]
        dx = np.arange(window.shape[1]) + left - anchor_x
        dy = np.arange(len(window)) + top - anchor_y
        scores = window - (cost[0] * dx + cost[1]) * dx - ((cost[2] * dy + cost[3]) * dy)[:, None]
        best_y, best_x = divmod(int(scores.argmax()), window.shape[1])
        cells.append(scored.fine[top + best_y :, left + best_x :][:PART_SIZE, :PART_SIZE])
        displacements.append((dx[best_x] ** 2, dx[best_x], dy[best_y] ** 2, dy[best_y]))
    deformation = np.array(displacements, float).reshape(-1, 4) * -_DEFORMATION_FEATURE_SCALE
    if component >= len(model.roots):
        cells = [mirror_features(block) for block in cells]
        deformation[:, 1] *= -1
    pieces = [*(block.ravel() for block in cells), deformation.ravel(), [1]]
    return np.concatenate(pieces, dtype=np.float32)


def flatten_weights(model: DeformablePartsModel) -> Array:
    """Return (components, features), in the order of `extract_placement_features`."""
    costs = model.deformation_costs / _DEFORMATION_FEATURE_SCALE
    pieces = [model.roots, model.parts, costs, model.biases]
    return np.hstack([piece.reshape(len(piece), piece[0].size) for piece in pieces])


def refit_model(
    model: DeformablePartsModel, positives: list[Array], negatives: list[Array]
) -> DeformablePartsModel:
    """Minimize |w|²/2 plus C times the hinge losses. The lists have one array per component."""
    initial, costs_start = flatten_weights(model), model.roots[0].size + model.parts[0].size
    lower_bounds = np.full(initial.shape[1], -np.inf)
    lower_bounds[costs_start:-1:2] = _MIN_QUADRATIC_COST / _DEFORMATION_FEATURE_SCALE
    # With placements fixed, the components are independent problems.
    problems = zip(initial, positives, negatives, strict=True)
    best = np.array([_fit_component(*problem, lower_bounds) for problem in problems])
    roots, parts, costs, biases = np.split(best, [model.roots[0].size, costs_start, -1], axis=1)
    return replace(
        model,
        roots=roots.reshape(model.roots.shape).astype(np.float32),
        parts=parts.reshape(model.parts.shape).astype(np.float32),
        deformation_costs=costs.reshape(model.deformation_costs.shape) * _DEFORMATION_FEATURE_SCALE,
        biases=biases[:, 0],
    )


def _fit_component(
    initial: Array, positives: Array, negatives: Array, lower_bounds: Array
) -> Array:
    if len(positives) == 0 or len(negatives) == 0:
        return initial
    # Centering the features decouples the bias from the weights, which saves most iterations.
    origin = (positives.mean(axis=0) + negatives.mean(axis=0)).astype(float)[:-1] / 2

    def uncenter_bias(parameters: Array) -> Array:
        return np.append(parameters[:-1], parameters[-1] - parameters[:-1] @ origin)

    def compute_objective(parameters: Array) -> tuple[float, Array]:
        weights = uncenter_bias(parameters).astype(np.float32)
        loss, gradient = 0.0, np.zeros(len(parameters))
        for label, class_weight, rows in ((1, _POSITIVE_WEIGHT, positives), (-1, 1, negatives)):
            for block in np.array_split(rows, 1 + rows.size // _BLOCK_ELEMENTS):
                hinge = np.maximum(1 - label * (block @ weights), 0)
                slopes = np.minimum(hinge / _HINGE_SMOOTHING, 1)
                loss += class_weight * float(slopes @ (hinge - slopes * _HINGE_SMOOTHING / 2))
                gradient -= label * class_weight * (slopes @ block)
        weight_gradient = parameters[:-1] + _C * (gradient[:-1] - gradient[-1] * origin)
        regularizer = parameters[:-1] @ parameters[:-1] / 2
        return regularizer + _C * loss, np.append(weight_gradient, _C * gradient[-1])

    result = minimize(
        compute_objective,
        np.append(initial[:-1], initial[-1] + initial[:-1] @ origin),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower_bounds),
        options=_LBFGS_OPTIONS,
    )
    return uncenter_bias(result.x)
