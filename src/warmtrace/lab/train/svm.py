"""Linear SVM training with hard negative mining, and Platt scaling."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.methods.common.linear_svm import LinearSvm

_BLOCK_ELEMENTS = 100_000  # each block of rows is read twice, the second time from the CPU cache
_LBFGS_OPTIONS = {"maxiter": 150, "ftol": 1e-5, "maxcor": 30}
_MIN_LOGIT_SLOPE = 0.1


def fit_svm(
    positives: Array,
    negatives: Array,
    c: float = 0.01,
    initial_model: LinearSvm | None = None,
    huber_delta: float = np.inf,
) -> LinearSvm:
    """Minimize |w|²/2 + c * (sum of squared hinge losses).

    Beyond `huber_delta` the loss is linear, which limits the influence of mislabeled examples.
    liblinear is not used: it copies dense float32 rows to a sparse form four times their size.
    """
    if len(positives) == 0 or len(negatives) == 0:
        raise InputError(
            "the labeled images must contain both people and background, got "
            f"{len(positives)} positive and {len(negatives)} negative examples"
        )
    classes = [(np.asarray(positives, np.float32), 1), (np.asarray(negatives, np.float32), -1)]
    # Centering the features decouples the bias from the weights, which saves most iterations.
    origin = (positives.mean(axis=0) + negatives.mean(axis=0)).astype(float) / 2

    def compute_objective(parameters: Array) -> tuple[float, Array]:
        weights, bias = parameters[:-1], parameters[-1] - parameters[:-1] @ origin
        loss, gradient = weights @ weights / 2, np.append(weights, 0.0)
        for rows, label in classes:
            for block in np.array_split(rows, 1 + rows.size // _BLOCK_ELEMENTS):
                hinge = np.maximum(1 - label * (block @ weights.astype(np.float32) + bias), 0)
                clipped = np.minimum(hinge, huber_delta)
                loss += c * clipped @ (2 * hinge - clipped)
                weighted_sum = clipped.astype(np.float32) @ block - clipped.sum() * origin
                gradient -= 2 * c * label * np.append(weighted_sum, clipped.sum())
        return loss, gradient

    initial = np.zeros(len(origin) + 1)
    if initial_model is not None:
        initial = np.append(initial_model.weights, initial_model.compute_margins(origin))
    best = minimize(
        compute_objective, initial, jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS
    ).x
    return LinearSvm(best[:-1].astype(np.float32), float(best[-1] - best[:-1] @ origin))


def fit_with_hard_negatives(
    positives: Array,
    negatives: Array,
    mine_negatives: Callable[[LinearSvm], Array],
    round_count: int = 2,
    c: float = 0.01,
    huber_delta: float = np.inf,
) -> LinearSvm:
    """`mine_negatives` returns the features of background that violates a model's margin."""
    model = fit_svm(positives, negatives, c, None, huber_delta)
    for _ in range(round_count):
        negatives = np.concatenate([negatives, mine_negatives(model)], dtype=np.float32)
        model = fit_svm(positives, negatives, c, model, huber_delta)
    return model


def calibrate_scores(model: LinearSvm, margins: Array, is_positive: Array) -> LinearSvm:
    """Return `model` with Platt scaling fitted to `margins`.

    Platt's smoothed targets keep the slope finite when the classes are separable.
    """
    positive_count, negative_count = np.count_nonzero(is_positive), np.count_nonzero(~is_positive)
    targets = np.where(
        is_positive, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2)
    )

    def compute_loss(coefficients: Array) -> float:
        logits = coefficients[0] * np.asarray(margins, float) + coefficients[1]
        return float(np.sum(np.logaddexp(0, logits) - targets * logits))

    bounds = [(_MIN_LOGIT_SLOPE, None), (None, None)]
    slope, offset = minimize(compute_loss, [2.0, 0.0], bounds=bounds).x
    return replace(model, logit_slope=float(slope), logit_offset=float(offset))
