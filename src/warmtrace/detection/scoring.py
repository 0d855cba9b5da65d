"""The default method's scoring function: from both cameras' evidence to a probability.

`python -m benchmarks.fit_scoring` fits the coefficients and writes `score_coefficients.json`.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from warmtrace.core.frame import Camera

COEFFICIENTS_PATH = Path(__file__).with_name("score_coefficients.json")

type Coefficients = Mapping[str, float]
# What produced the detection scores: the proposal network in video, a caller's detector in video,
# or a detector whose scores are already probabilities, in a photo.
type ScoreKind = Literal["proposal", "custom", "calibrated"]

_MAX_LOGIT = 8.0
_CUSTOM_SLOPE, _CUSTOM_BIAS = 2.0, 0.6  # a persistent score of 0.45 is `likely`
_AGREEMENT_OFFSET = 2.0  # the second camera starts to count from a logit of about -2
_AGREEING_SCORE = 0.2  # from this mean score the second camera has not missed the person
# From this logit, one camera's evidence keeps a track `likely` whatever the other terms say.
_CLEAR_LOGIT, _MIN_CLEAR_RESULT = 1.0, 0.2
_OTHER_CAMERA: dict[Camera, Camera] = {"thermal": "visible", "visible": "thermal"}


@dataclass(frozen=True, slots=True)
class CameraEvidence:
    """What one camera observed at one track. The defaults mean that it never covered the track."""

    kind: ScoreKind = "calibrated"
    mean_score: float = 0.0  # of the detections, with 0 for each miss
    persistence: float = 0.0  # the log of the effective number of detections
    verifier_logit: float | None = None
    size_error: float = 0.0  # the log ratio to the expected size, beyond a tolerance
    reliability: float = 1.0  # the camera's, while it detected the track
    warmth: float = 0.0  # thermal contrast with the surrounding ground, from 0 to 1
    miss_weight: float = 0.0  # how much a miss by this camera counts, from 0 to 1


@cache
def load_coefficients() -> Coefficients:
    return json.loads(COEFFICIENTS_PATH.read_bytes())


def compute_camera_logit(camera: Camera, evidence: CameraEvidence, weights: Coefficients) -> float:
    """Return the logit that the track is a person, from one camera's detections alone."""
    if evidence.mean_score <= 0:
        return -math.inf
    logit = to_logit(evidence.mean_score)
    if evidence.kind == "calibrated":
        return logit
    if evidence.kind == "custom":
        return _CUSTOM_SLOPE * logit + _CUSTOM_BIAS
    prefix = f"{camera}.unverified" if evidence.verifier_logit is None else f"{camera}.verified"
    logit = weights[f"{prefix}.bias"] + weights[f"{prefix}.proposal"] * logit
    logit += weights[f"{prefix}.persistence"] * evidence.persistence
    logit += weights["reliability"] * (evidence.reliability - 1)
    if evidence.verifier_logit is not None:
        logit += weights[f"{prefix}.verifier"] * evidence.verifier_logit
    return logit


def compute_score(
    evidence: Mapping[Camera, CameraEvidence], weights: Coefficients
) -> tuple[float, Camera]:
    """Return the probability of a person, and the camera with the stronger evidence."""
    logits = {camera: compute_camera_logit(camera, e, weights) for camera, e in evidence.items()}
    primary = max(logits, key=logits.__getitem__)
    secondary = _OTHER_CAMERA[primary]
    logit = logits[primary] - weights["size_error"] * evidence[primary].size_error
    if other := evidence.get(secondary):
        logit += weights["agreement"] * math.log1p(math.exp(logits[secondary] + _AGREEMENT_OFFSET))
        miss = other.miss_weight * max(1 - other.mean_score / _AGREEING_SCORE, 0)
        logit -= weights[f"{secondary}.miss"] * miss * (1 - other.warmth)
    if logits[primary] >= _CLEAR_LOGIT:
        logit = max(logit, _MIN_CLEAR_RESULT)
    return 1 / (1 + math.exp(-min(max(logit, -_MAX_LOGIT), _MAX_LOGIT))), primary


def to_logit(probability: float) -> float:
    return min(
        max(math.log((probability + 1e-9) / (1 - probability + 1e-9)), -_MAX_LOGIT), _MAX_LOGIT
    )
