"""Training and calibration of the thermal and the visible HOG classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Self

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Camera
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.detection import is_inside_regions, match_detections
from warmtrace.lab.labels import LabeledImage
from warmtrace.lab.train.clutter import blend_with_clutter, synthesize_rectangle_patch
from warmtrace.lab.train.svm import calibrate_scores, fit_with_hard_negatives
from warmtrace.methods.common.hog import extract_patches
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle import hog_classifier
from warmtrace.methods.kummerle.blobs import Blobs, detect_blobs
from warmtrace.methods.kummerle.hog_classifier import HOG

MATCH_IOU = 0.25  # of a true positive
VISIBLE_SCALE = 2.0  # visible pixels per thermal pixel, as in the paper
MAPPING_ERROR_PX = 2.0  # thermal pixels, RMS; typical of a rig estimated from footage

# Positives.
_MAX_POSITIVES = 24_000  # bounds memory
_MIN_POSITIVE_IOU = 0.45  # of a candidate box with a label
_MIN_HEIGHT_OVER_WIDTH = 0.9  # a wider person does not fit the window
_CLUTTERED_FRACTION = 0.4

# Negatives.
_RANDOM_NEGATIVES = 24_000
_MAX_NEGATIVE_IOU = 0.8 * MATCH_IOU
_MAX_IGNORED_FRACTION = 0.2
_MINED_IMAGES_PER_ROUND = 1300
_HARD_NEGATIVES_PER_IMAGE = {"thermal": 15, "visible": 10}
_RECTANGLE_FRACTION = 0.2  # synthetic negatives per random one

# SVM and calibration.
_SVM_C = {"thermal": 0.002, "visible": 0.015}
_HUBER_DELTA = {"thermal": np.inf, "visible": 0.25}
_MIN_CALIBRATION_MARGIN = -0.8
_MAX_MAPPED_EXAMPLES = 12  # per class and image

_DEFAULTS = KummerleSettings()
_MINING_SETTINGS = {
    "thermal": KummerleSettings(contrast_bonus=0, sparsity_bonus=0),
    # In visible images, too, the negatives that matter are person-sized blobs.
    "visible": KummerleSettings(
        min_height_px=12,
        max_height_px=72,
        threshold_step=12,
        box_shift_heights=0,
        cold_penalty=0,
        contrast_bonus=0,
        sparsity_bonus=0,
    ),
}


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A labeled image and its blobs. The pixels are not kept in memory."""

    labels: LabeledImage
    camera: Camera
    blobs: Blobs

    @classmethod
    def read(cls, labels: LabeledImage, camera: Camera) -> tuple[Self, ImageArray]:
        gray = read_image(labels.path, camera).grey
        settings = _MINING_SETTINGS[camera]
        blobs = detect_blobs(
            gray, settings.threshold_step, settings.max_height_px, settings.max_blobs
        )
        return cls(labels, camera, blobs), gray

    @property
    def candidates(self) -> Boxes:
        settings = _MINING_SETTINGS[self.camera]
        centered = hog_classifier.generate_candidates(
            self.blobs.centers, settings.min_height_px, settings.max_height_px
        ).reshape(-1, 4)
        if not settings.box_shift_heights:
            return centered
        shifted = hog_classifier.shift_candidates(centered, settings.box_shift_heights)
        return np.vstack([centered, shifted.reshape(-1, 4)])

    def filter_background(self, candidates: Boxes) -> Boxes:
        ious = boxes.compute_iou(candidates, self.labels.people).max(1, initial=0)
        is_ignored = is_inside_regions(candidates, self.labels.ignored, _MAX_IGNORED_FRACTION)
        return candidates[(ious < _MAX_NEGATIVE_IOU) & ~is_ignored]

    def get_positives(self) -> Boxes:
        """Return the labeled boxes and, in thermal, the best-fitting candidate of each."""
        people, candidates = self.labels.people, self.candidates
        widths, heights = boxes.get_sizes(people).T
        if self.camera == "visible":
            return people[heights >= _MINING_SETTINGS["visible"].min_height_px]
        people = people[heights >= _MIN_HEIGHT_OVER_WIDTH * widths]
        if len(candidates) == 0:
            return people
        ious = boxes.compute_iou(people, candidates)
        return np.vstack([people, candidates[ious.argmax(1)[ious.max(1) >= _MIN_POSITIVE_IOU]]])


def train_classifier(
    dataset: Sequence[LabeledImage], camera: Camera, rng: np.random.Generator
) -> LinearSvm:
    """Train on random negatives, then on the paper's two rounds of hard negatives."""
    images: list[TrainingImage] = []
    positive_batches, negative_batches = [], []
    negatives_per_image = -(-_RANDOM_NEGATIVES // len(dataset))
    for labels in dataset:
        image, gray = TrainingImage.read(labels, camera)
        images.append(image)
        positive_batches.append(_extract_windows(gray, image.get_positives()))
        background = rng.permutation(image.filter_background(image.candidates))
        negative_batches.append(_extract_windows(gray, background[:negatives_per_image]))
    positives, negatives = np.concatenate(positive_batches), np.concatenate(negative_batches)
    positives = rng.permutation(np.vstack([positives, positives[:, :, ::-1]]))[:_MAX_POSITIVES]
    if camera == "thermal" and len(negatives):
        for patch in positives[: int(_CLUTTERED_FRACTION * len(positives))]:
            patch[:] = blend_with_clutter(patch, negatives[rng.integers(len(negatives))], rng)
        backgrounds = rng.permutation(negatives)[: int(_RECTANGLE_FRACTION * len(negatives)) + 1]
        rectangles = [synthesize_rectangle_patch(patch, rng) for patch in backgrounds]
        negatives = np.concatenate([negatives, rectangles])
    indices = cycle(rng.permutation(len(images)))

    def mine_negatives(model: LinearSvm) -> Array:
        batch = islice(indices, min(_MINED_IMAGES_PER_ROUND, len(images)))
        patches = [_extract_hard_negatives(model, images[index]) for index in batch]
        return HOG.describe_patches(np.concatenate(patches))

    return fit_with_hard_negatives(
        HOG.describe_patches(positives),
        HOG.describe_patches(negatives),
        mine_negatives,
        round_count=2,
        c=_SVM_C[camera],
        huber_delta=_HUBER_DELTA[camera],
    )


def _extract_windows(gray: ImageArray, candidates: Boxes) -> Array:
    return extract_patches(gray, hog_classifier.to_context_windows(candidates), HOG.patch_size)


def _extract_hard_negatives(model: LinearSvm, image: TrainingImage) -> Array:
    """Mine after NMS: a wrong-sized box on a person is harmless once the right one outscores it."""
    gray = read_image(image.labels.path, image.camera).grey
    score_boxes = partial(hog_classifier.score_candidates, model, gray)
    settings = _MINING_SETTINGS[image.camera]
    detected, _ = hog_classifier.classify_blobs(score_boxes, image.blobs, settings, min_margin=-1)
    limit = _HARD_NEGATIVES_PER_IMAGE[image.camera]
    return _extract_windows(gray, image.filter_background(detected)[:limit])


def calibrate_thermal(model: LinearSvm, dataset: Sequence[LabeledImage]) -> LinearSvm:
    """Fit scores to the probability that a detection is a true positive."""
    margin_batches, match_batches = [], []
    for labels in dataset:
        image, gray = TrainingImage.read(labels, "thermal")
        score_boxes = partial(hog_classifier.score_candidates, model, gray)
        detected, margins = hog_classifier.classify_blobs(
            score_boxes, image.blobs, _DEFAULTS, _MIN_CALIBRATION_MARGIN
        )
        margin_batches.append(margins)
        match_batches.append(match_detections(labels, Detections(detected, margins), MATCH_IOU))
    margins, matches = np.concatenate(margin_batches), np.concatenate(match_batches)
    return calibrate_scores(model, margins[matches >= 0], matches[matches >= 0] == 1)


def sample_mapped_examples(
    labels: LabeledImage, rng: np.random.Generator
) -> tuple[ImageArray, Boxes, Array]:
    """Return a visible image, boxes displaced by `MAPPING_ERROR_PX`, and which ones are people.

    The two classes have equal counts.
    """
    image, gray = TrainingImage.read(labels, "visible")
    people, others = image.get_positives(), image.filter_background(image.candidates)
    others = others[boxes.compute_intersection_areas(others, labels.people).sum(1) == 0]
    count = min(len(people), len(others), _MAX_MAPPED_EXAMPLES)
    examples = np.vstack([rng.permutation(people)[:count], rng.permutation(others)[:count]])
    errors = rng.normal(0, MAPPING_ERROR_PX * VISIBLE_SCALE / np.sqrt(2), (len(examples), 2))
    return gray, examples + np.tile(errors, 2), np.arange(len(examples)) < count


def calibrate_visible(model: LinearSvm, dataset: Sequence[LabeledImage]) -> LinearSvm:
    """Fit on balanced classes, so that the logit is a log likelihood ratio."""
    margins, is_positive, rng = [], [], np.random.default_rng(0)
    for labels in dataset:
        gray, mapped, is_person = sample_mapped_examples(labels, rng)
        spacings_px = np.full(len(mapped), _DEFAULTS.sample_spacing_px * VISIBLE_SCALE)
        grid_side = _DEFAULTS.samples_across
        margins.append(
            hog_classifier.score_sample_grid(model, gray, mapped, grid_side, spacings_px)
        )
        is_positive.append(is_person)
    return calibrate_scores(model, np.concatenate(margins), np.concatenate(is_positive))
