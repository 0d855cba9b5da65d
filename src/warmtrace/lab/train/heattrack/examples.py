"""Labeled images in memory, and the training windows of the thermal segmenters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.footage.images.decoder import read_image
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.lab.labels import read_labels
from warmtrace.lab.train.clutter import add_distractor_shapes, blend_with_clutter
from warmtrace.lab.train.svm import calibrate_scores
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.heattrack.lbp import PERSON_HEIGHT_PX
from warmtrace.methods.heattrack.segmenters import SlidingWindow

MIN_HEIGHT_PX = 13

# Splits.
_MAX_IMAGES_PER_DATASET = 1000  # bounds memory
_VALIDATION_FRACTION = 0.08
_VALIDATION_BLOCK_COUNT, _MIN_BLOCK_PERIOD = 6, 12
_MAX_IGNORED_FRACTION = 0.3
_CALIBRATION_IOU = 0.3

# Positives.
_MIN_HEIGHT_OVER_WIDTH = 0.9
_FULL_WEIGHT_PERSON_COUNT = 500  # datasets with this many people are sampled equally often
_MAX_SCALE_JITTER, _MAX_SHIFT_PX = 1.08, 0.9  # half of the scan's steps
_CLUTTERED_FRACTION = 0.4
_INVERTED_FRACTION = 0.25  # on warm ground people are darker, which few datasets show

# Negatives.
_FLIP_PROBABILITIES = (0.3, 0.5)  # vertical, horizontal
_SCANNED_OCTAVES = 2.5
_DISTRACTOR_FRACTION = 0.12
_LOW_CONTRAST_FRACTION, _LOW_CONTRAST_GAINS = 0.2, (0.3, 1.0)
_TESTED_WINDOWS_PER_SCAN = 200
_NEGATIVES_PER_SCAN, _NEGATIVES_PER_DISTRACTOR_SCAN = 25, 15  # so that no one object dominates
_MAX_NEGATIVE_IOU = 0.2


@dataclass(frozen=True, eq=False)
class TrainingImage:
    image: ImageArray
    people: Boxes
    ignored: Boxes

    def is_background(self, candidates: Boxes, max_iou: float) -> Array:
        is_person = boxes.compute_iou(candidates, self.people) > max_iou
        limits = _MAX_IGNORED_FRACTION * boxes.compute_areas(candidates)[:, None]
        is_ignored = boxes.compute_intersection_areas(candidates, self.ignored) > limits
        return is_person.sum(axis=1) + is_ignored.sum(axis=1) == 0

    def flip_axis(self, axis: int) -> TrainingImage:
        def flip_boxes(source: Boxes) -> Boxes:
            flipped, columns = source.copy(), [1 - axis, 3 - axis]
            flipped[:, columns] = self.image.shape[axis] - source[:, columns[::-1]]
            return flipped

        image = cv2.flip(self.image, axis)
        return TrainingImage(image, flip_boxes(self.people), flip_boxes(self.ignored))


type Datasets = list[list[TrainingImage]]


def load_datasets(paths: Sequence[Path], camera: Camera) -> tuple[Datasets, Datasets]:
    """Return the training and validation splits of each dataset.

    Validation images come in contiguous blocks, since consecutive images are near duplicates.
    """
    training: Datasets = []
    validation: Datasets = []
    for path in paths:
        labels = read_labels(path)
        if len(labels) < 2:
            raise InputError(f"{path}: at least 2 labeled images are required, got {len(labels)}")
        labels = labels[:: -(-len(labels) // _MAX_IMAGES_PER_DATASET)]
        period = max(len(labels) // _VALIDATION_BLOCK_COUNT, min(len(labels), _MIN_BLOCK_PERIOD))
        training.append([])
        validation.append([])
        for index, label in enumerate(labels):
            frame = read_image(label.path, camera)
            image = frame.grey if camera == "thermal" else frame.color
            split = validation if index % period < period * _VALIDATION_FRACTION else training
            split[-1].append(TrainingImage(image, label.people, label.ignored))
    return training, validation


def sample_positive_windows(
    datasets: Datasets, window_size: tuple[int, int], count: int, rng: np.random.Generator
) -> Array:
    """Return `count` jittered, mirrored and augmented person patches."""
    people = [
        [
            (pyramid, box)
            for sample in dataset
            for pyramid in [ImagePyramid(sample.image)]
            for box in sample.people
            if box[3] - box[1] >= max(MIN_HEIGHT_PX - 1, _MIN_HEIGHT_OVER_WIDTH * (box[2] - box[0]))
        ]
        for dataset in datasets
    ]
    weights = np.minimum([len(entries) for entries in people], _FULL_WEIGHT_PERSON_COUNT)
    if not weights.any():
        raise InputError(f"the thermal images contain too few people of {MIN_HEIGHT_PX} px or more")
    patches = np.empty((count, *window_size[::-1]), np.uint8)
    dataset_indices = rng.choice(len(datasets), count, p=weights / weights.sum())
    draws = rng.uniform(-1, 1, (count, 6))
    for patch, index, draw in zip(patches, dataset_indices, draws, strict=True):
        pyramid, box = people[index][rng.integers(len(people[index]))]
        scale = PERSON_HEIGHT_PX / (box[3] - box[1]) * _MAX_SCALE_JITTER ** draw[0]
        offset = _MAX_SHIFT_PX * draw[1:3] - np.divide(window_size, 2)
        left, top = boxes.get_centers(box) + offset / scale
        window = pyramid.extract_region(scale, left, top, *window_size)
        if draw[5] > 1 - 2 * _CLUTTERED_FRACTION:
            background = _sample_image(datasets, rng).image
            center = (rng.random(2) * background.shape[::-1]).tolist()
            window = blend_with_clutter(
                window, cv2.getRectSubPix(background, window_size, center), rng
            )
        if draw[3] > 1 - 2 * _INVERTED_FRACTION:
            window = 255 - window
        patch[:] = window if draw[4] > 0 else window[:, ::-1]
    return patches


def sample_negative_windows(
    datasets: Datasets,
    segmenter: SlidingWindow,
    count: int,
    max_scans: int,
    rng: np.random.Generator,
) -> Array:
    """Return about `count` false positives of `segmenter`, from up to `max_scans` scaled images."""
    width, height = segmenter.window_size
    patches: list[ImageArray] = []
    for _ in range(max_scans):
        sample = _sample_image(datasets, rng)
        for axis in np.flatnonzero(rng.random(2) < _FLIP_PROBABILITIES):
            sample = sample.flip_axis(int(axis))
        gray = 255 - sample.image if rng.random() < _INVERTED_FRACTION else sample.image
        heights = MIN_HEIGHT_PX * 2 ** rng.uniform(0, _SCANNED_OCTAVES, 1)
        limit = _NEGATIVES_PER_SCAN
        if rng.random() < _DISTRACTOR_FRACTION:
            gray, limit = add_distractor_shapes(gray, rng), _NEGATIVES_PER_DISTRACTOR_SCAN
        elif rng.random() < _LOW_CONTRAST_FRACTION:
            gray = cv2.convertScaleAbs(gray, alpha=rng.uniform(*_LOW_CONTRAST_GAINS))
        for level, corners, windows, _ in segmenter.scan_levels(gray, heights):
            tested_count = min(len(windows), _TESTED_WINDOWS_PER_SCAN)
            tested = rng.choice(len(windows), tested_count, replace=False)
            negatives = tested[sample.is_background(windows[tested], _MAX_NEGATIVE_IOU)][:limit]
            patches += [level[y : y + height, x : x + width].copy() for x, y in corners[negatives]]
        if len(patches) >= count:
            break
    return np.array(patches, np.uint8).reshape(-1, height, width)


def _sample_image(datasets: Datasets, rng: np.random.Generator) -> TrainingImage:
    dataset = datasets[rng.integers(len(datasets))]
    return dataset[rng.integers(len(dataset))]


def fit_logit_coefficients(
    samples: Sequence[TrainingImage], detect_people: Callable[[ImageArray], tuple[Boxes, Array]]
) -> tuple[float, float]:
    """Return the slope and offset from a detector's raw scores to the logit of a true positive."""
    raw_scores, labels = [], []
    for sample in samples:
        detected, scores = detect_people(sample.image)
        ious = boxes.compute_iou(detected, sample.people).max(axis=1, initial=0)
        is_counted = (ious > _CALIBRATION_IOU) | sample.is_background(detected, _CALIBRATION_IOU)
        raw_scores.append(scores[is_counted])
        labels.append(ious[is_counted] > _CALIBRATION_IOU)
    fit = calibrate_scores(
        LinearSvm(np.zeros(0)), np.concatenate(raw_scores), np.concatenate(labels)
    )
    return fit.logit_slope, fit.logit_offset
