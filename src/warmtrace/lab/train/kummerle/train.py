"""Training of every model of the `kummerle` method."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.lab.labels import LabeledImage, read_labels
from warmtrace.lab.train.kummerle import classifiers
from warmtrace.lab.train.kummerle.objectness import train_objectness
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL
from warmtrace.methods.kummerle.hog_classifier import THERMAL_MODEL, VISIBLE_MODEL

_BLOCK_COUNT = 21  # contiguous blocks per dataset
_VALIDATION_BLOCKS = (3, 10, 17)


def train_kummerle(
    thermal: Sequence[Path], visible: Sequence[Path], output_directory: Path
) -> None:
    """Write the models of each camera that has labeled datasets."""
    if not thermal and not visible:
        raise InputError("training requires thermal or visible labels")
    thermal_training, thermal_validation = split_datasets(thermal)
    visible_training, visible_validation = split_datasets(visible)
    output_directory.mkdir(parents=True, exist_ok=True)
    if thermal:
        rng = np.random.default_rng(0)
        model = classifiers.train_classifier([*chain(*thermal_training)], "thermal", rng)
        model = classifiers.calibrate_thermal(model, thermal_validation)
        model.save(output_directory / THERMAL_MODEL)
        generic = train_objectness(thermal_training, np.random.default_rng(1))
        generic.save(output_directory / BING_MODEL)
    if visible:
        rng = np.random.default_rng(2)
        model = classifiers.train_classifier([*chain(*visible_training)], "visible", rng)
        model = classifiers.calibrate_visible(model, visible_validation)
        model.save(output_directory / VISIBLE_MODEL)


def split_datasets(paths: Sequence[Path]) -> tuple[list[list[LabeledImage]], list[LabeledImage]]:
    """Return each dataset's training images, and the pooled validation images (a seventh).

    Validation images come in contiguous blocks, since consecutive images are near duplicates.
    """
    training: list[list[LabeledImage]] = []
    validation: list[LabeledImage] = []
    for path in paths:
        images = sorted(read_labels(path), key=lambda image: (image.group, image.path))
        training.append([])
        for index, image in enumerate(images):
            is_validation = index * _BLOCK_COUNT // len(images) in _VALIDATION_BLOCKS
            (validation if is_validation else training[-1]).append(image)
    for split in (validation, *training) if paths else ():
        if not any(len(image.people) for image in split):
            raise InputError(
                f"{', '.join(map(str, paths))}: too few images with people to train on"
            )
    return training, validation
