"""DPM training by latent SVM: warped roots, then latent roots, then parts."""

import logging
import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.lab.train.heattrack.examples import Datasets, TrainingImage, fit_logit_coefficients
from warmtrace.lab.train.heattrack.latent_svm import (
    extract_placement_features,
    flatten_weights,
    refit_model,
)
from warmtrace.methods.heattrack.dpm import (
    PART_SIZE,
    PERSON_HEIGHT_CELLS,
    ROOT_SIZE,
    DeformablePartsModel,
    mirror_features,
)
from warmtrace.methods.heattrack.dpm_search import (
    Tile,
    generate_tiles,
    score_tiles,
    search_full_frame,
)
from warmtrace.methods.heattrack.fhog import FEATURE_COUNT

# Model.
_WIDE_FRACTION = 0.3  # of the positives, for the second component: sitting, riding, lying
_PART_COUNT = 6
_INITIAL_PART_NORM = 0.1
_INITIAL_DEFORMATION_COSTS = (0.03, 0, 0.03, 0)
_ROUND_COUNT = 6  # the same with and without parts, for a fair ablation

# Positives.
_MIN_HEIGHT_PX = 27
_MIN_POSITIVES, _MIN_BUDGET_POSITIVES, _MAX_POSITIVES = 10, 20, 3000
_ORIENTATION_ITERATIONS = 10
_LATENT_SCALES, _LATENT_OFFSETS = (0.94, 1.06), (0.7, 1.3)  # offsets are in half cells
_MIN_LATENT_IOU = 0.65

# Negatives.
_NEGATIVE_CACHE_SIZE = 10_000  # per component
_MINED_IMAGES_PER_ROUND = 130
# Negatives must be upsampled as much as the smallest positives, or blur alone scores as a person.
_MIN_MINED_HEIGHT_PX, _MINED_OCTAVES = 20, 2.3
_MINED_REGION_HEIGHTS = np.array([14, 10])  # maximum width and height, in person heights
_MIN_MINED_SCORE = -1.1
_MAX_NEGATIVE_IOU = 0.25
_MIN_NEGATIVES_PER_TILE, _ROOTS_PER_NEGATIVE = 3, 250
_TIE_BREAK_NOISE = 1e-4  # makes an untrained model sample at random

# Calibration.
_CALIBRATION_IMAGES = 24
_CALIBRATION_HEIGHTS_PX = (36, 120)
_MIN_CALIBRATION_SCORE = -1.0

log = logging.getLogger(__name__)
type Positive = tuple[ImagePyramid, Array]


def train_dpm(
    training: Datasets, validation: Datasets, budget_fraction: float, rng: np.random.Generator
) -> tuple[DeformablePartsModel, DeformablePartsModel]:
    """Return the mixture of root filters before parts are added, and the full model."""
    samples = [sample for dataset in training for sample in dataset]
    people = [
        (pyramid, box)
        for sample in samples
        for pyramid in [ImagePyramid(sample.image)]
        for box in sample.people
        if box[3] - box[1] >= max(_MIN_HEIGHT_PX, box[2] - box[0])
    ]
    if len(people) < _MIN_POSITIVES:
        raise InputError(
            f"the visible images contain too few people of {_MIN_HEIGHT_PX} px or more: "
            f"{_MIN_POSITIVES} are required, got {len(people)}"
        )
    max_people = max(int(_MAX_POSITIVES * budget_fraction), _MIN_BUDGET_POSITIVES)
    people = [people[index] for index in rng.permutation(len(people))[:max_people]]
    image_count = math.ceil(_MINED_IMAGES_PER_ROUND * budget_fraction)

    def run_rounds(
        model: DeformablePartsModel, round_count: int, image_count: int, is_latent: bool
    ) -> DeformablePartsModel:
        negatives = _group_by_component(model, [])
        extract_positives = _extract_latent_positives if is_latent else _extract_warped_positives
        for round_index in range(round_count):
            if round_index % 2 == 0:
                positives = extract_positives(model, people)
            batch = [samples[index] for index in rng.integers(len(samples), size=image_count)]
            negatives = _keep_hardest(model, negatives, _mine_negatives(model, batch, rng))
            model = refit_model(model, positives, negatives)
            counts = [[len(rows) for rows in examples] for examples in (positives, negatives)]
            log.info("%d parts, %s positives, %s negatives", model.parts.shape[1], *counts)
        return model

    roots_only = run_rounds(_create_zero_model(people), 1, image_count // 2 + 1, is_latent=False)
    roots_only = run_rounds(roots_only, _ROUND_COUNT, image_count, is_latent=True)
    full = run_rounds(_initialize_parts(roots_only), _ROUND_COUNT, image_count, is_latent=True)
    held_out = [sample for dataset in validation for sample in dataset]
    coefficients = fit_logit_coefficients(
        held_out[:: math.ceil(len(held_out) / (_CALIBRATION_IMAGES * budget_fraction))],
        lambda bgr: search_full_frame(full, bgr, _CALIBRATION_HEIGHTS_PX, _MIN_CALIBRATION_SCORE),
    )
    return roots_only, replace(full, logit_coefficients=np.array(coefficients))


def _compute_aspects(people: list[Positive]) -> Array:
    return np.array([(box[2] - box[0]) / (box[3] - box[1]) for _, box in people])


def _create_zero_model(people: list[Positive]) -> DeformablePartsModel:
    quantiles = [(1 - _WIDE_FRACTION) / 2, 1 - _WIDE_FRACTION / 2]
    return DeformablePartsModel(
        roots=np.zeros((2, *ROOT_SIZE[::-1], FEATURE_COUNT), np.float32),
        parts=np.zeros((2, 0, PART_SIZE, PART_SIZE, FEATURE_COUNT), np.float32),
        anchors=np.zeros((2, 0, 2), int),
        deformation_costs=np.zeros((2, 0, 4)),
        biases=np.zeros(2),
        aspects=np.quantile(_compute_aspects(people), quantiles),
        logit_coefficients=np.zeros(2),
    )


def _group_by_component(
    model: DeformablePartsModel, examples: list[tuple[int, Array]]
) -> list[Array]:
    """A mirrored component's examples go to the component that it mirrors."""
    count, length = flatten_weights(model).shape
    groups = [[row for index, row in examples if index % count == group] for group in range(count)]
    return [np.array(rows, np.float32).reshape(-1, length) for rows in groups]


def _extract_warped_positives(model: DeformablePartsModel, people: list[Positive]) -> list[Array]:
    """Use each labeled box as is, split by aspect, and mirrored to a common orientation.

    Without that mirroring, a filter and its mirror image would stay identical.
    """
    tiles = [
        Tile(pyramid, box[3] - box[1], boxes.get_centers(box), 1, 1, index)
        for index, (pyramid, box) in enumerate(people)
    ]
    aspects = _compute_aspects(people)
    is_wide = aspects > np.quantile(aspects, 1 - _WIDE_FRACTION)
    examples = [
        (component, extract_placement_features(model, scored, component, 0, 0))
        for scored in score_tiles(model, tiles)
        for component in [int(is_wide[scored.tile.region_index])]
    ]
    groups = _group_by_component(model, examples)
    for rows in groups:
        features = rows[:, :-1]
        cells = features.reshape(-1, *ROOT_SIZE[::-1], FEATURE_COUNT)
        mirrored = mirror_features(cells).reshape(features.shape)
        asymmetry = features - mirrored
        # Two-means clustering, with each example and its mirror image in opposite clusters.
        is_mirrored = np.arange(len(rows)) % 2 == 0
        for _ in range(_ORIENTATION_ITERATIONS):
            is_mirrored = asymmetry @ (np.where(is_mirrored, -1, 1) @ asymmetry) < 0
        features[is_mirrored] = mirrored[is_mirrored]
    return groups


def _extract_latent_positives(model: DeformablePartsModel, people: list[Positive]) -> list[Array]:
    """Use each person's best placement over component, orientation, scale and position."""
    aspects = model.with_mirrors.aspects
    components, rows, columns = np.indices((len(aspects), 2, 2)).reshape(3, -1)
    tiles = []
    for index, (pyramid, box) in enumerate(people):
        for scale, offset in zip(_LATENT_SCALES, _LATENT_OFFSETS, strict=True):
            height = (box[3] - box[1]) * scale
            first_center = boxes.get_centers(box) - height / PERSON_HEIGHT_CELLS / 2 * offset
            tiles.append(Tile(pyramid, height, first_center, 2, 2, index))
    best: dict[int, tuple[float, int, Array]] = {}
    for scored in score_tiles(model, tiles):
        index = scored.tile.region_index
        placements = scored.tile.get_boxes(aspects[components], rows, columns)
        ious = boxes.compute_iou(placements, people[index][1][None])[:, 0]
        scores = np.where(ious >= _MIN_LATENT_IOU, scored.scores.ravel(), -np.inf)
        i = int(scores.argmax())
        if scores[i] > best.get(index, (-np.inf,))[0]:
            features = extract_placement_features(model, scored, components[i], rows[i], columns[i])
            best[index] = scores[i], components[i], features
    return _group_by_component(model, [entry[1:] for entry in best.values()])


def _mine_negatives(
    model: DeformablePartsModel, samples: list[TrainingImage], rng: np.random.Generator
) -> list[Array]:
    """Return the highest-scoring false positives in a random region and scale of each image."""
    aspects, count, examples = model.with_mirrors.aspects, len(model.roots), []
    for sample in samples:
        heights = _MIN_MINED_HEIGHT_PX * 2 ** rng.uniform(0, _MINED_OCTAVES, 1)
        image_size = np.array(sample.image.shape[1::-1])
        size = np.minimum(_MINED_REGION_HEIGHTS * heights, image_size)
        region = boxes.from_ltwh(np.r_[rng.random(2) * (image_size - size), size])
        for scored in score_tiles(
            model, generate_tiles(ImagePyramid(sample.image), region, heights)
        ):
            scores = scored.scores + rng.random(scored.scores.shape, np.float32) * _TIE_BREAK_NOISE
            # Components are mined separately, or the higher-scoring one would starve the other.
            for group in range(count):
                best = np.maximum(scores[group], scores[group + count])
                is_peak = (best > _MIN_MINED_SCORE) & (best == cv2.dilate(best, None))
                rows, columns = np.nonzero(is_peak)
                components = group + count * (scores[group, rows, columns] < best[rows, columns])
                placements = scored.tile.get_boxes(aspects[components], rows, columns)
                is_negative = sample.is_background(placements, _MAX_NEGATIVE_IOU)
                order = np.argsort(-best[rows, columns])
                limit = best.size // _ROOTS_PER_NEGATIVE + _MIN_NEGATIVES_PER_TILE
                examples += [
                    (
                        group,
                        extract_placement_features(
                            model, scored, components[i], rows[i], columns[i]
                        ),
                    )
                    for i in order[is_negative[order]][:limit]
                ]
    return _group_by_component(model, examples)


def _keep_hardest(
    model: DeformablePartsModel, cached: list[Array], mined: list[Array]
) -> list[Array]:
    merged = [np.concatenate(pair) for pair in zip(cached, mined, strict=True)]
    return [
        rows[np.argsort(rows @ weights)[-_NEGATIVE_CACHE_SIZE:]]
        for rows, weights in zip(merged, flatten_weights(model).astype(np.float32), strict=True)
    ]


def _initialize_parts(model: DeformablePartsModel) -> DeformablePartsModel:
    """Place parts greedily on the regions of the upsampled root with most positive energy."""
    parts, anchors, fine_size = [], [], (2 * ROOT_SIZE[0], 2 * ROOT_SIZE[1])
    for root in model.roots:
        planes = np.moveaxis(root, -1, 0)
        fine = np.dstack([cv2.resize(p, fine_size, interpolation=cv2.INTER_CUBIC) for p in planes])
        energy = np.sum(np.maximum(fine, 0) ** 2, axis=2)
        for _ in range(_PART_COUNT):
            sums = sliding_window_view(energy, (PART_SIZE, PART_SIZE)).sum(axis=(2, 3))
            y, x = np.unravel_index(sums.argmax(), sums.shape)
            energy[y : y + PART_SIZE, x : x + PART_SIZE] = 0
            part = fine[y : y + PART_SIZE, x : x + PART_SIZE]
            parts.append(part * _INITIAL_PART_NORM / max(float(np.linalg.norm(part)), 1e-9))
            anchors.append((x, y))
    counts = len(model.roots), _PART_COUNT
    return replace(
        model,
        parts=np.reshape(parts, (*counts, PART_SIZE, PART_SIZE, FEATURE_COUNT)),
        anchors=np.reshape(anchors, (*counts, 2)),
        deformation_costs=np.tile(_INITIAL_DEFORMATION_COSTS, (*counts, 1)).astype(float),
    )
