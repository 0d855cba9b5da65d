"""The geometric association cost and the global assignment, shared by all methods."""

import lap  # importing scipy.optimize takes 0.5 s
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes
from warmtrace.tracking.kalman import KalmanFilters

# Student-t likelihoods: people turn abruptly, and a partly occluded person's box is off center.
_POSITION_TAIL_WEIGHT, _POSITION_DEGREES_OF_FREEDOM = 5, 8
_SIZE_TAIL_WEIGHT, _SIZE_DEGREES_OF_FREEDOM = 2.5, 4
_LOG_SIZE_STD = 0.28
_SIZE_PADDING_PX = 2  # keeps one pixel of error from dominating the size ratio of a tiny box


def compute_position_cost(filters: KalmanFilters, detected_boxes: Boxes, variance: Array) -> Array:
    """Return the negative log likelihood of each detection (column) under each filter (row).

    IoU is useless when boxes a few pixels wide move by their own width. Unlike a plain Mahalanobis
    distance, the likelihood does not favor a filter with a large covariance.
    """
    determinant = np.linalg.det(filters.compute_innovation_covariance(variance))
    normalizer = 0.5 * np.log(determinant) - 2 * np.log(filters.box_scales)
    distance = filters.compute_squared_mahalanobis(boxes.get_centers(detected_boxes), variance)
    position_cost = _POSITION_TAIL_WEIGHT * np.log1p(distance / _POSITION_DEGREES_OF_FREEDOM)
    predicted = np.log(filters.size + _SIZE_PADDING_PX)
    measured = np.log(boxes.get_sizes(detected_boxes) + _SIZE_PADDING_PX)
    size_error = (predicted[:, :1] - measured[:, 0]) ** 2 + (predicted[:, 1:] - measured[:, 1]) ** 2
    size_cost = np.log1p(size_error / _LOG_SIZE_STD**2 / _SIZE_DEGREES_OF_FREEDOM)
    return position_cost + normalizer[:, None] + _SIZE_TAIL_WEIGHT * size_cost


def solve_assignment(cost: Array, max_cost: float) -> tuple[Array, Array]:
    """Return the rows and columns of the optimal matching; an unmatched pair costs `max_cost`."""
    if not cost.size:  # lap corrupts its memory on an empty matrix
        return np.zeros(0, int), np.zeros(0, int)
    columns = lap.lapjv(cost, extend_cost=True, cost_limit=max_cost, return_cost=False)[0]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]
