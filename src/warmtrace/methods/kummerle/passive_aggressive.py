"""Online Passive-Aggressive learning (Crammer et al.), in the sample order of Kümmerle et al."""

from numba import njit

from warmtrace.core.types import Array


@njit(cache=True, nogil=True, fastmath=True)
def update_weights(weights: Array, features: Array, label: float, max_step: float) -> None:
    """PA-I, in place: the smallest update that gives a margin of 1, limited to `max_step`."""
    margin = squared_norm = 0.0
    for i in range(len(weights)):
        margin += weights[i] * features[i]
        squared_norm += features[i] * features[i]
    if squared_norm > 0:
        step = label * min(max_step, max(1 - label * margin, 0.0) / squared_norm)
        for i in range(len(weights)):
            weights[i] += step * features[i]


@njit(cache=True, nogil=True)
def train_on_frame(
    weights: Array, positive: Array, negatives: Array, generic: Array, max_step: float
) -> None:
    """Train on each negative followed by `positive`, then on `generic`, which limits drift."""
    for index in range(len(negatives)):
        update_weights(weights, negatives[index], -1.0, max_step)
        update_weights(weights, positive, 1.0, max_step)
    update_weights(weights, generic, 1.0, max_step)
