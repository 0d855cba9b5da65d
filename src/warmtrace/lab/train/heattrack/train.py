"""Training of every model of the `heattrack` method."""

from collections.abc import Sequence
from pathlib import Path

from numpy.random import default_rng

from warmtrace.lab.train.heattrack.dpm import train_dpm
from warmtrace.lab.train.heattrack.examples import load_datasets
from warmtrace.lab.train.heattrack.segmenters import train_cascade, train_hog
from warmtrace.methods.common.model_files import write_model
from warmtrace.methods.heattrack.detector import CASCADE_MODEL, HOG_MODEL, PARTS_MODEL, ROOTS_MODEL


def train_heattrack(
    thermal: Sequence[Path],
    visible: Sequence[Path],
    output_directory: Path,
    budget_fraction: float = 1.0,
) -> None:
    """Write the models of each camera that has labeled datasets.

    A `budget_fraction` below 1 scales down the example counts and the training time.
    """
    if thermal:
        splits = load_datasets(thermal, "thermal")
        cascade = train_cascade(*splits, budget_fraction, default_rng(0))
        write_model(cascade, output_directory / CASCADE_MODEL)
        train_hog(*splits, budget_fraction, default_rng(0)).save(output_directory / HOG_MODEL)
    if visible:
        splits = load_datasets(visible, "visible")
        roots_only, full = train_dpm(*splits, budget_fraction, default_rng(0))
        write_model(roots_only, output_directory / ROOTS_MODEL)
        write_model(full, output_directory / PARTS_MODEL)
