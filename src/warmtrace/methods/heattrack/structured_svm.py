"""Struck's learner: an online structured SVM with a Gaussian kernel, on a budget.

A pattern is one frame's samples, of which the first is the true box. Support vectors are stored
in slots; a slot whose `pattern` is -1 is free. Steps are named as in LaRank (Bordes et al.).
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from warmtrace.core.types import Array

BUDGET = 100
C = 100.0
GAMMA = 0.2
_SLOT_COUNT = BUDGET + 3  # a step adds at most two before the budget is restored
_FEATURE_COUNT = 192
_REPROCESS_COUNT, _OPTIMIZE_COUNT = 10, 10  # per frame; per ProcessOld step
_MIN_GRADIENT_DIFFERENCE = 1e-5
_MIN_BETA = 1e-8


class SupportSet(NamedTuple):
    samples: Array  # (patterns, samples, 192)
    losses: Array  # (samples,)
    pattern: Array  # (slots,)
    sample: Array
    vectors: Array  # (slots, 192)
    beta: Array
    gradient: Array
    kernel: Array  # (slots, slots)


class StructuredSvm:
    def __init__(self, losses: Array) -> None:
        self._rng = np.random.default_rng(0)
        self.support = SupportSet(
            # Every pattern holds at least two support vectors.
            np.zeros((_SLOT_COUNT // 2 + 2, len(losses), _FEATURE_COUNT), np.float32),
            losses.astype(float),
            np.full(_SLOT_COUNT, -1),
            np.zeros(_SLOT_COUNT, int),
            np.zeros((_SLOT_COUNT, _FEATURE_COUNT), np.float32),
            np.zeros(_SLOT_COUNT),
            np.zeros(_SLOT_COUNT),
            np.zeros((_SLOT_COUNT, _SLOT_COUNT)),
        )

    def compute_scores(self, columns: Array) -> Array:
        """Return the discriminant F for each column of features."""
        is_used = self.support.pattern >= 0
        vectors = self.support.vectors[is_used]
        kernel = (2 * GAMMA * vectors) @ columns
        kernel -= GAMMA * np.einsum("ij,ij->j", columns, columns)
        kernel -= GAMMA * np.einsum("ij,ij->i", vectors, vectors)[:, None]
        return self.support.beta[is_used].astype(np.float32) @ np.exp(kernel, out=kernel)

    def add_pattern(self, samples: Array) -> None:
        support = self.support
        new_pattern = int(np.setdiff1d(np.arange(len(support.samples)), support.pattern)[0])
        support.samples[new_pattern] = samples
        _process_pattern(support, new_pattern, self._compute_gradients(new_pattern), True)
        for draws in self._rng.random((_REPROCESS_COUNT, 1 + _OPTIMIZE_COUNT)):
            if (old_pattern := _sample_pattern(support.pattern, draws[0])) < 0:
                return
            _process_pattern(support, old_pattern, self._compute_gradients(old_pattern), False)
            _optimize_patterns(support, draws[1:])

    def _compute_gradients(self, pattern: int) -> Array:
        return -self.support.losses - self.compute_scores(self.support.samples[pattern].T)


@njit(cache=True, nogil=True)
def _process_pattern(support: SupportSet, pattern: int, gradients: Array, is_new: bool) -> None:
    """Run ProcessNew or ProcessOld, then budget maintenance."""
    positive = (
        _get_or_add_slot(support, pattern, 0, gradients)
        if is_new
        else _find_max_gradient_slot(support, pattern)
    )
    if positive >= 0:
        _run_smo_step(
            support,
            positive,
            _get_or_add_slot(support, pattern, int(np.argmin(gradients)), gradients),
        )
    while np.sum(support.pattern >= 0) > BUDGET:
        _remove_weakest_vector(support)


@njit(cache=True, nogil=True)
def _optimize_patterns(support: SupportSet, draws: Array) -> None:
    for draw in draws:
        pattern = _sample_pattern(support.pattern, draw)
        positive, negative = _find_max_gradient_slot(support, pattern), -1
        for i in range(_SLOT_COUNT):
            if support.pattern[i] == pattern and (
                negative < 0 or support.gradient[i] < support.gradient[negative]
            ):
                negative = i
        if pattern >= 0 and positive >= 0:
            _run_smo_step(support, positive, negative)


@njit(cache=True, nogil=True)
def _sample_pattern(patterns: Array, draw: float) -> int:
    is_used = np.zeros(len(patterns) + 1, np.bool_)
    is_used[patterns + 1] = True
    used_patterns = np.flatnonzero(is_used[1:])
    return used_patterns[int(draw * len(used_patterns))] if len(used_patterns) else -1


@njit(cache=True, nogil=True)
def _find_max_gradient_slot(support: SupportSet, pattern: int) -> int:
    """Return the pattern's slot of highest gradient with beta below its bound, or -1."""
    best = -1
    for i in range(_SLOT_COUNT):
        is_below_bound = support.pattern[i] == pattern and support.beta[i] < C * (
            support.sample[i] == 0
        )
        if is_below_bound and (best < 0 or support.gradient[i] > support.gradient[best]):
            best = i
    return best


@njit(cache=True, nogil=True, fastmath=True)
def _get_or_add_slot(support: SupportSet, pattern: int, sample: int, gradients: Array) -> int:
    """Return the sample's slot, allocating one if necessary."""
    for i in range(_SLOT_COUNT):
        if support.pattern[i] == pattern and support.sample[i] == sample:
            return i
    i = int(np.argmin(support.pattern))
    support.pattern[i], support.sample[i], support.beta[i], support.gradient[i] = (
        pattern,
        sample,
        0,
        gradients[sample],
    )
    for d in range(_FEATURE_COUNT):
        support.vectors[i, d] = support.samples[pattern, sample, d]
    for j in range(_SLOT_COUNT):
        squared_distance = np.float32(0)
        for d in range(_FEATURE_COUNT):
            squared_distance += (support.vectors[i, d] - support.vectors[j, d]) ** 2
        support.kernel[i, j] = support.kernel[j, i] = np.exp(-GAMMA * squared_distance)
    return i


@njit(cache=True, nogil=True)
def _run_smo_step(support: SupportSet, positive: int, negative: int) -> None:
    gradient_difference = support.gradient[positive] - support.gradient[negative]
    if gradient_difference >= _MIN_GRADIENT_DIFFERENCE:
        curvature = max(2 - 2 * support.kernel[positive, negative], 1e-12)
        _transfer_weight(
            support,
            positive,
            negative,
            min(
                gradient_difference / curvature,
                C * (support.sample[positive] == 0) - support.beta[positive],
            ),
        )
    _remove_empty_slots(support)


@njit(cache=True, nogil=True)
def _transfer_weight(support: SupportSet, positive: int, negative: int, amount: float) -> None:
    support.beta[positive] += amount
    support.beta[negative] -= amount
    for i in range(_SLOT_COUNT):
        support.gradient[i] -= amount * (support.kernel[positive, i] - support.kernel[negative, i])


@njit(cache=True, nogil=True)
def _remove_empty_slots(support: SupportSet) -> None:
    """Free slots with zero beta. A pattern without its positive or any negative is removed."""
    for i in range(_SLOT_COUNT):
        pattern = support.pattern[i]
        if pattern >= 0 and abs(support.beta[i]) < _MIN_BETA:
            support.pattern[i] = -1
            is_last = np.sum(support.pattern == pattern) == 1
            for j in range(_SLOT_COUNT):
                if support.pattern[j] == pattern and (is_last or support.sample[i] == 0):
                    support.pattern[j] = -1


@njit(cache=True, nogil=True)
def _remove_weakest_vector(support: SupportSet) -> None:
    """Remove the negative with the least effect on the weights; its positive takes its beta."""
    positive_slots = np.zeros(len(support.samples), np.int64)
    for i in range(_SLOT_COUNT):
        if support.pattern[i] >= 0 and support.sample[i] == 0:
            positive_slots[support.pattern[i]] = i
    min_change, weakest = np.inf, 0
    for i in range(_SLOT_COUNT):
        if support.pattern[i] >= 0 and support.sample[i] > 0:
            change = support.beta[i] ** 2 * (
                2 - 2 * support.kernel[i, positive_slots[support.pattern[i]]]
            )
            if change < min_change:
                min_change, weakest = change, i
    _transfer_weight(
        support, positive_slots[support.pattern[weakest]], weakest, support.beta[weakest]
    )
    _remove_empty_slots(support)
