"""Table 3.1: the error of the HOG and LBP window classifiers on each split."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core.types import Array
from warmtrace.lab.train.heattrack.adaboost import compute_patch_codes
from warmtrace.lab.train.heattrack.examples import (
    Datasets,
    load_datasets,
    sample_negative_windows,
    sample_positive_windows,
)
from warmtrace.lab.train.heattrack.segmenters import create_grid_segmenter
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.common.model_files import read_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.heattrack.detector import CASCADE_MODEL, HOG_MODEL
from warmtrace.methods.heattrack.lbp import WINDOW_SIZE, Cascade
from warmtrace.methods.heattrack.segmenters import HOG, HOG_MIN_MARGIN

_DATASETS = ("hit-uav", "ltd-harbour", "asl")  # those of the bundled segmenters


def make_tables(quick: bool) -> Iterator[Table]:
    directories = [get_data_directory() / "thermal" / name for name in _DATASETS[2 * quick :]]
    training, validation = load_datasets(directories, "thermal")
    halves = load_datasets([directory / "val.json" for directory in directories], "thermal")
    splits = {
        "training": training,
        "validation": validation,
        "test": [a + b for a, b in zip(*halves, strict=True)],
    }
    svm = LinearSvm.load(BUNDLED_MODEL_DIRECTORY / HOG_MODEL, HOG.descriptor_length)
    cascade = read_model(Cascade, BUNDLED_MODEL_DIRECTORY / CASCADE_MODEL)

    def classify_hog(patches: Array) -> Array:
        return svm.compute_margins(HOG.describe_patches(patches)) > HOG_MIN_MARGIN

    def classify_lbp(patches: Array) -> Array:
        codes = compute_patch_codes(patches, cascade.blocks)
        totals = np.take_along_axis(cascade.votes, codes, axis=1).cumsum(axis=0)
        return (totals[cascade.stage_ends - 1] >= cascade.stage_thresholds[:, None]).all(axis=0)

    count = 100 if quick else 3000
    classifiers = (classify_hog, HOG.patch_size), (classify_lbp, WINDOW_SIZE)
    yield Table(
        "heattrack: window classification, error % (false negative % / false positive %)",
        ["Split", "HOG", "LBP"],
        [
            [name, *(_measure_error(split, *classifier, count) for classifier in classifiers)]
            for name, split in splits.items()
        ],
        f"{count} augmented positives and as many random background windows per split.",
    )


def _measure_error(split: Datasets, classify_patches, size: tuple[int, int], count: int) -> str:
    rng = np.random.default_rng(1)
    positives = sample_positive_windows(split, size, count, rng)
    negatives = sample_negative_windows(split, create_grid_segmenter(size), count, count, rng)
    rates = 1 - classify_patches(positives).mean(), classify_patches(negatives).mean()
    return f"{format_percent(np.mean(rates))} ({' / '.join(map(format_percent, rates))})"
