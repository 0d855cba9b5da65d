"""Loading of labeled images into memory."""

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.labels import LabeledImage, read_labels
from warmtrace.lab.train.augmentation.pseudo_thermal import convert_to_pseudo_thermal
from warmtrace.lab.train.augmentation.sample import Sample
from warmtrace.lab.train.networks.config import TrainingConfig


def load_datasets(config: TrainingConfig) -> tuple[list[list[Sample]], list[float]]:
    """Return the samples and the sampling weight of each source that has any."""
    all_labels = [read_labels(source.path) for source in config.sources]
    groups = {label.group for labels in all_labels for label in labels}
    if unknown := set(config.excluded_groups) - groups:
        raise InputError(f"--leave-out: no image is in the group {min(unknown)!r}")
    rng, datasets, weights = np.random.default_rng(0), [], []
    for source, labels in zip(config.sources, all_labels, strict=True):
        samples = [
            convert_to_pseudo_thermal(rng, _load_sample(label, "visible"))
            if source.is_pseudo_thermal
            else _load_sample(label, config.camera)
            for label in labels
            if label.group not in config.excluded_groups
        ]
        if samples:
            datasets.append(samples)
            weights.append(source.weight)
    if not datasets:
        paths = ", ".join(str(source.path) for source in config.sources)
        raise InputError(f"{paths}: no images to train on")
    return datasets, weights


def _load_sample(label: LabeledImage, camera: Camera) -> Sample:
    """Images are decoded as in a search, palettes and raw counts included."""
    frame = read_image(label.path, camera)
    return Sample(frame.color if camera == "visible" else frame.grey, label.people, label.ignored)
