"""Gentle AdaBoost on stumps that split the 256 binary patterns into two sets."""

import numpy as np
from numba import njit

from warmtrace.core.types import Array
from warmtrace.methods.heattrack.lbp import WINDOW_SIZE, compute_codes, compute_corner_offsets

_MIN_SAMPLED_FEATURES = 300  # per stump
_SAMPLED_FEATURES_PER_STAGE = 16_000
_SHORTLIST_LENGTH = 16
_PRIOR_EXAMPLES = 4  # regularizes the leaves
_TRIMMED_WEIGHT = 0.02  # the easiest examples, up to this fraction of the weight, are skipped


def enumerate_blocks() -> Array:
    """Return every 3 x 3 grid of equal blocks that fits in the window."""
    return np.array(
        [
            (left, top, width, height)
            for width in range(1, WINDOW_SIZE[0] // 3 + 1)
            for height in range(1, WINDOW_SIZE[1] // 3 + 1)
            for left in range(WINDOW_SIZE[0] - 3 * width + 1)
            for top in range(WINDOW_SIZE[1] - 3 * height + 1)
        ],
        np.uint8,
    )


def compute_patch_codes(patches: Array, blocks: Array) -> Array:
    """Return (features, patches) uint8 LBP codes."""
    count = len(patches)
    integrals = np.zeros((WINDOW_SIZE[1] + 1, WINDOW_SIZE[0] + 1, count), np.int16)
    integrals[1:, 1:] = patches.transpose(1, 2, 0)
    for y in range(WINDOW_SIZE[1]):
        integrals[y + 1] += integrals[y]
    for x in range(WINDOW_SIZE[0]):
        integrals[:, x + 1] += integrals[:, x]
    codes, row = np.empty((len(blocks), count), np.uint8), np.empty(count, np.uint16)
    for feature, grid in enumerate(compute_corner_offsets(blocks) * np.uint32(count)):
        compute_codes(integrals.ravel(), 0, grid, row)
        codes[feature] = row
    return codes


def train_stage(
    positives: Array,
    negatives: Array,
    prior_scores: Array,
    stump_count: int,
    shrinkage: float,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """Return the stage's blocks, subsets and leaves.

    `prior_scores` are the previous stages' scores of the positives, then of the negatives.
    """
    blocks = enumerate_blocks()
    codes = compute_patch_codes(np.concatenate([positives, negatives]), blocks)
    counts = [len(positives), len(negatives)]
    labels = np.repeat([1.0, -1.0], counts)
    weights = np.exp(-labels * prior_scores)
    for class_weights in np.split(weights, counts[:1]):
        class_weights /= 2 * class_weights.sum()
    # A short stage runs on every window, so it samples more features per stump.
    sample_count = min(
        max(_MIN_SAMPLED_FEATURES, _SAMPLED_FEATURES_PER_STAGE // stump_count), len(blocks)
    )
    features, subsets, leaves = [], [], []
    for _ in range(stump_count):
        sorted_weights = np.sort(weights)
        min_weight = sorted_weights[np.searchsorted(np.cumsum(sorted_weights), _TRIMMED_WEIGHT)]
        rows = np.flatnonzero(weights >= min_weight).astype(np.uint32)
        sampled = rng.choice(len(blocks), sample_count, replace=False)
        split = int(np.searchsorted(rows, len(positives)))
        histograms = _compute_histograms(
            codes, sampled, rows, weights[rows].astype(np.float32), split
        )
        best, is_left, leaf = _fit_stump(histograms, prior=_PRIOR_EXAMPLES / len(rows))
        weights *= np.exp(-labels * np.where(is_left, *leaf * shrinkage)[codes[sampled[best]]])
        weights /= weights.sum()
        features.append(sampled[best])
        subsets.append(np.packbits(is_left, bitorder="little"))
        leaves.append(leaf * shrinkage)
    return blocks[features], np.array(subsets), np.array(leaves, np.float32)


def _fit_stump(histograms: Array, prior: float) -> tuple[int, Array, Array]:
    """Find the least-squares split: with the codes sorted by mean label, it is a threshold."""
    signed, total = histograms[:, 0] - histograms[:, 1], histograms[:, 0] + histograms[:, 1]
    gain_bounds = np.sum(signed**2 / (total + prior), axis=1)
    shortlist = np.argsort(gain_bounds)[-_SHORTLIST_LENGTH:]
    signed, total = signed[shortlist], total[shortlist]
    order = np.argsort(-signed / (total + prior), axis=1)
    first_signed = np.cumsum(np.take_along_axis(signed, order, 1), axis=1)
    first_total = np.cumsum(np.take_along_axis(total, order, 1), axis=1)
    rest_signed, rest_total = first_signed[:, -1:] - first_signed, first_total[:, -1:] - first_total
    first, rest = first_signed / (first_total + prior), rest_signed / (rest_total + prior)
    gain = first * first_signed + rest * rest_signed
    best, split_index = np.unravel_index(np.argmax(gain), gain.shape)
    is_left = np.zeros(256, bool)
    is_left[order[best, : split_index + 1]] = True
    return (
        int(shortlist[best]),
        is_left,
        np.array([first[best, split_index], rest[best, split_index]], float),
    )


@njit(cache=True)
def _compute_histograms(
    codes: Array, sampled: Array, rows: Array, weights: Array, split: int
) -> Array:
    """Return the weight of each code: (features, positive or negative, 256)."""
    histograms = np.zeros((len(sampled), 2, 256), np.float32)
    for side in range(2):
        part = slice(split, len(rows)) if side else slice(0, split)
        examples, weight = rows[part], weights[part]
        # Two features at once hide the latency of repeated additions to one bin.
        for j in range(0, len(sampled), 2):
            k = min(j + 1, len(sampled) - 1)
            first, second = codes[sampled[j]], codes[sampled[k]]
            one, other = np.zeros(256, np.float32), np.zeros(256, np.float32)
            for i in range(len(examples)):
                one[first[examples[i]]] += weight[i]
                other[second[examples[i]]] += weight[i]
            histograms[j, side], histograms[k, side] = one, other
    return histograms
