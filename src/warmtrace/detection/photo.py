"""Detection in a photo: proposals, verification of the best ones, and calibrated scores."""

import math
from typing import NamedTuple

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, ImageArray
from warmtrace.detection.loading import Networks
from warmtrace.detection.proposal import merge_detections
from warmtrace.detection.thermal_contrast import compute_contrast_deficits
from warmtrace.detection.tta import propose_with_tta


class _Calibration(NamedTuple):
    """Of a logistic regression on the two networks' logits, fitted on the validation sets."""

    proposal: float
    verifier: float
    bias: float


_CALIBRATIONS: dict[Camera, _Calibration] = {
    "thermal": _Calibration(1.15, 0.97, 1.09),
    "visible": _Calibration(1.73, 0.71, 1.77),
}
_CONTRAST_DEFICIT_WEIGHT = 1.2

# The verification budget: a base that grows with the image, and more for each confident proposal.
_BUDGETS: dict[Camera, tuple[int, float]] = {"thermal": (5, 1.5), "visible": (8, 2.5)}
_BASE_PIXEL_COUNT, _CONFIDENT_SCORE, _MAX_COUNT = 640 * 512, 0.35, 100
_MIN_VERIFIED_SCORE = 0.04

_REFINEMENT_WEIGHT = 0.5  # of the verifier's box
_NESTED_SCORE_FACTOR = 0.25  # a box nested with a better one is seldom a second person
_MIN_SCORE, _MAX_DETECTIONS = 0.005, 1000


def detect_photo(networks: Networks, image: ImageArray) -> Detections:
    """Return detections whose scores are probabilities, highest first."""
    camera: Camera = "thermal" if image.ndim == 2 else "visible"
    proposals = propose_with_tta(networks.proposal, image)[:_MAX_DETECTIONS]
    count = _count_verifications(camera, proposals.scores, math.prod(image.shape[:2]))
    crops = [networks.verifier.extract_crop(image, box) for box in proposals.boxes[:count]]
    proposal_logits = np.log(proposals.scores / (1 - proposals.scores + 1e-9))
    # An unverified proposal keeps its own logit and box in place of the verifier's.
    verifier_logits, refined = proposal_logits.copy(), proposals.boxes.copy()
    verifier_logits[:count], refined[:count] = networks.verifier.verify(crops)
    weights = _CALIBRATIONS[camera]
    logits = weights.proposal * proposal_logits + weights.verifier * verifier_logits + weights.bias
    if camera == "thermal":
        deficits = compute_contrast_deficits(image, proposals.boxes)
        logits -= _CONTRAST_DEFICIT_WEIGHT * deficits
    refined = proposals.boxes + _REFINEMENT_WEIGHT * (refined - proposals.boxes)
    detections = Detections(
        boxes.clip_to_image(refined, *image.shape[1::-1]), 1 / (1 + np.exp(-logits))
    )
    is_valid = (detections.scores >= _MIN_SCORE) & (boxes.get_sizes(detections.boxes).min(1) >= 1)
    return _demote_nested(merge_detections([detections[is_valid]]))


def _count_verifications(camera: Camera, scores: Array, pixel_count: int) -> int:
    base_count, count_per_confident = _BUDGETS[camera]
    budget = base_count * math.sqrt(max(pixel_count / _BASE_PIXEL_COUNT, 1))
    budget += count_per_confident * (scores >= _CONFIDENT_SCORE).sum()
    return min(int(budget), _MAX_COUNT, int((scores >= _MIN_VERIFIED_SCORE).sum()))


def _demote_nested(detections: Detections) -> Detections:
    """`detections` must be sorted by descending score."""
    is_nested = np.tril(boxes.is_nested(detections.boxes, detections.boxes), -1).any(1)
    scores = np.where(is_nested, _NESTED_SCORE_FACTOR, 1) * detections.scores
    return Detections(detections.boxes, scores)[np.argsort(-scores, kind="stable")]
