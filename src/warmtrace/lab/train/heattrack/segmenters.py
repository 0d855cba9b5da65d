"""Training of the LBP and HOG thermal segmenters (Flynn, section 3.3.2)."""

import logging
import math
from dataclasses import replace

import numpy as np

from warmtrace.core.types import Array, ImageArray
from warmtrace.lab.train.heattrack.adaboost import compute_patch_codes, train_stage
from warmtrace.lab.train.heattrack.examples import (
    MIN_HEIGHT_PX,
    Datasets,
    fit_logit_coefficients,
    sample_negative_windows,
    sample_positive_windows,
)
from warmtrace.lab.train.svm import fit_with_hard_negatives
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.heattrack import segmenters
from warmtrace.methods.heattrack.lbp import WINDOW_SIZE, Cascade
from warmtrace.methods.heattrack.segmenters import HOG, HOG_ASPECT, SlidingWindow

# Cascade. Each stage's stump count, and its recall on validation windows.
# Several windows cover each person, so per-person recall is higher.
_STAGES = [(8, 0.93), (8, 0.95), (16, 0.95), (32, 0.95), (64, 0.95), (128, 0.95), (200, 0.96),
           (300, 0.96), (500, 0.96)]  # fmt: skip
_CASCADE_EXAMPLES = 40_000  # per class and stage
_CASCADE_SCANS = 7000
_CASCADE_CALIBRATION_IMAGES = 200
_POSITIVE_SURPLUS = 1.5  # each stage rejects some positives
_TRAINING_PER_VALIDATION_WINDOW = 5
_SHORT_STAGE_STUMPS = 20  # shorter stages train on half as many examples, and are never reduced
_MIN_NEGATIVE_FRACTION = 0.05  # training stops when mining finds fewer
_SHRINKAGE_STUMPS, _SHRINKAGE_EXPONENT = 10, 0.4  # longer stages take smaller steps
_CASCADE_ASPECT = 0.48

# HOG.
_HOG_EXAMPLES, _HOG_SCANS, _HOG_MINING_ROUNDS = 8000, 200, 3
_HOG_CALIBRATION_IMAGES = 40

_MIN_EXAMPLES = 100
_GRID_STRIDE_PX = 8
_CALIBRATION_HEIGHTS_PX = (MIN_HEIGHT_PX, 100)

log = logging.getLogger(__name__)


def train_cascade(
    training: Datasets, validation: Datasets, budget_fraction: float, rng: np.random.Generator
) -> Cascade:
    """Train each stage on the windows that the previous stages accept."""
    count = max(int(_CASCADE_EXAMPLES * budget_fraction), _MIN_EXAMPLES)
    max_scans = int(_CASCADE_SCANS * budget_fraction) + 1
    positives = sample_positive_windows(training, WINDOW_SIZE, int(count * _POSITIVE_SURPLUS), rng)
    validation_count = count // _TRAINING_PER_VALIDATION_WINDOW
    held_out = sample_positive_windows(validation, WINDOW_SIZE, validation_count, rng)
    negatives, segmenter = positives[:0], create_grid_segmenter(WINDOW_SIZE)
    cascade = None
    for stump_count, recall in _STAGES:
        stage_count = count if stump_count >= _SHORT_STAGE_STUMPS else count // 2
        missing_count = stage_count - len(negatives)
        mined = sample_negative_windows(training, segmenter, missing_count, max_scans, rng)
        negatives = np.concatenate([negatives, mined])
        if cascade and len(negatives) < int(count * _MIN_NEGATIVE_FRACTION):
            break
        stump_count = max(int(stump_count * budget_fraction), min(stump_count, _SHORT_STAGE_STUMPS))
        scores = score_patches(cascade, np.concatenate([positives[:stage_count], negatives]))
        shrinkage = min((_SHRINKAGE_STUMPS / stump_count) ** _SHRINKAGE_EXPONENT, 1)
        stage = train_stage(positives[:stage_count], negatives, scores, stump_count, shrinkage, rng)
        cascade = _append_stage(cascade, *stage)
        threshold = np.quantile(score_patches(cascade, held_out), 1 - recall)
        cascade.stage_thresholds[-1] = threshold
        log.info("trained %d stumps on %d negatives", stump_count, len(negatives))
        held_out, positives, negatives = (
            patches[score_patches(cascade, patches) >= threshold]
            for patches in (held_out, positives, negatives)
        )
        segmenter = segmenters.create_lbp_segmenter(cascade)
    assert cascade is not None
    image_count = budget_fraction * _CASCADE_CALIBRATION_IMAGES
    coefficients = _calibrate_segmenter(segmenter, validation, image_count)
    return replace(cascade, logit_coefficients=np.array(coefficients))


def train_hog(
    training: Datasets, validation: Datasets, budget_fraction: float, rng: np.random.Generator
) -> LinearSvm:
    count = max(int(_HOG_EXAMPLES * budget_fraction), _MIN_EXAMPLES)
    max_scans = int(_HOG_SCANS * budget_fraction) + 1

    def mine_negatives(segmenter: SlidingWindow) -> Array:
        return HOG.describe_patches(
            sample_negative_windows(training, segmenter, count, max_scans, rng)
        )

    svm = fit_with_hard_negatives(
        HOG.describe_patches(sample_positive_windows(training, HOG.patch_size, count, rng)),
        mine_negatives(create_grid_segmenter(HOG.patch_size)),
        lambda model: mine_negatives(segmenters.create_hog_segmenter(model)),
        round_count=_HOG_MINING_ROUNDS,
    )
    image_count = budget_fraction * _HOG_CALIBRATION_IMAGES
    slope, offset = _calibrate_segmenter(
        segmenters.create_hog_segmenter(svm), validation, image_count
    )
    return replace(svm, logit_slope=slope, logit_offset=offset)


def create_grid_segmenter(window_size: tuple[int, int]) -> SlidingWindow:
    """Return a segmenter that accepts every window of a coarse grid."""

    def scan_image(level: ImageArray) -> tuple[Array, Array]:
        columns, rows = np.subtract(level.shape[::-1], window_size) + 1
        ys, xs = np.mgrid[:rows:_GRID_STRIDE_PX, :columns:_GRID_STRIDE_PX]
        return np.c_[xs.ravel(), ys.ravel()], np.zeros(xs.size)

    return SlidingWindow(scan_image, window_size, HOG_ASPECT, (0, 0))


def score_patches(cascade: Cascade | None, patches: Array) -> Array:
    """Return the sum of all stumps' votes, ignoring the stage thresholds."""
    scores = np.zeros(len(patches), np.float32)
    if cascade:
        codes = compute_patch_codes(patches, cascade.blocks)
        for stump_votes, stump_codes in zip(cascade.votes, codes, strict=True):
            scores += stump_votes[stump_codes]
    return scores


def _append_stage(cascade: Cascade | None, blocks: Array, subsets: Array, leaves: Array) -> Cascade:
    """The new stage's threshold is 0."""
    arrays = [blocks, subsets, leaves, np.array([len(blocks)]), np.zeros(1, np.float32)]
    if cascade:
        arrays[3] += len(cascade.blocks)
        previous = [cascade.blocks, cascade.subsets, cascade.leaves]
        previous += [cascade.stage_ends, cascade.stage_thresholds]
        arrays = [np.concatenate(pair) for pair in zip(previous, arrays, strict=True)]
    return Cascade(*[*arrays, np.array(_CASCADE_ASPECT), np.zeros(2)])


def _calibrate_segmenter(
    segmenter: SlidingWindow, validation: Datasets, max_images: float
) -> tuple[float, float]:
    samples = [sample for dataset in validation for sample in dataset]
    return fit_logit_coefficients(
        samples[:: math.ceil(len(samples) / max_images)],
        lambda gray: segmenter.group_windows(gray, _CALIBRATION_HEIGHTS_PX),
    )
