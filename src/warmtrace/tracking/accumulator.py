"""One camera's observations of one tracklet, reduced to the inputs of the scoring function."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from warmtrace.detection.scoring import CameraEvidence, ScoreKind

# The mean score. Observations of one object are strongly correlated (a warm rock is detected every
# time), so they are averaged and not summed.
_DECAY_WINDOW = 24.0  # observations; short enough for a late clear view to count
_PRIOR_MISS_WEIGHT = 2.0  # misses assumed in advance, which keep one detection from being `likely`
_MAX_VIDEO_SCORE = 0.85
_MAX_PERSISTENCE_WEIGHT = 16.0

# Observation weights: frames close in time show nearly the same pixels.
_INDEPENDENT_INTERVAL_S, _INTERVAL_EXPONENT, _WEIGHT_RANGE = 0.1, 0.4, (0.6, 2.0)

_MEASUREMENT_GAIN = 0.3  # of the running means of size error, reliability and warmth
VERIFIED_VIEW_COUNT = 3
_MIN_VERIFIER_LOGIT = -7.0


class VerifiedView(NamedTuple):
    quality: float
    logit: float


@dataclass
class ScoreAccumulator:
    kind: ScoreKind
    miss_weight: float = 1.0
    observed_s: float = -math.inf  # the last detection pass that covered the tracklet
    detected_s: float = -math.inf
    last_score: float = 0.0  # of the detection at `detected_s`
    verified_views: list[VerifiedView] = field(default_factory=list)
    _score_sum: float = 0.0
    _weight_sum: float = 0.0
    _detection_weight: float = 0.0
    _peak_mean_score: float = 0.0  # the maximum: a later occlusion is no evidence against a person
    _size_error: float | None = None
    _reliability: float | None = None
    _warmth: float | None = None

    @property
    def has_detections(self) -> bool:
        return self._detection_weight > 0

    @property
    def evidence(self) -> CameraEvidence:
        best_views = sorted(self.verified_views)[-VERIFIED_VIEW_COUNT:]
        best_logits = [max(view.logit, _MIN_VERIFIER_LOGIT) for view in best_views]
        return CameraEvidence(
            self.kind,
            self._peak_mean_score,
            math.log(min(max(self._detection_weight, 1), _MAX_PERSISTENCE_WEIGHT)),
            sum(best_logits) / len(best_logits) if best_logits else None,
            self._size_error or 0.0,
            self._reliability or 1.0,
            self._warmth or 0.0,
            self.miss_weight,
        )

    def add_observation(self, time_s: float, score: float, miss_weight: float) -> None:
        """Add `score` (0 for a miss) to the exponential moving average."""
        interval_s, self.observed_s = time_s - self.observed_s, time_s
        # The minimum: a detection that was made while this camera was impaired keeps its score.
        self.miss_weight = min(self.miss_weight, miss_weight)
        if score > 0:
            self.detected_s, self.last_score = time_s, score
        elif not self.has_detections:
            return
        if self.kind == "calibrated":  # a photo may be the only view of its ground
            self._detection_weight += score > 0
            self._peak_mean_score = max(self._peak_mean_score, score)
            return
        weight = 1.0
        if self.has_detections:
            weight = (interval_s / _INDEPENDENT_INTERVAL_S) ** _INTERVAL_EXPONENT
            weight = min(max(weight, _WEIGHT_RANGE[0]), _WEIGHT_RANGE[1])
        decay = math.exp(-min(weight, 1) / _DECAY_WINDOW)
        self._score_sum = decay * self._score_sum + weight * min(score, _MAX_VIDEO_SCORE)
        self._weight_sum = decay * self._weight_sum + weight
        self._detection_weight += weight * (score > 0)
        mean_score = self._score_sum / (self._weight_sum + _PRIOR_MISS_WEIGHT)
        self._peak_mean_score = max(self._peak_mean_score, mean_score)

    def add_conditions(self, size_error: float, reliability: float) -> None:
        """Add the conditions of one detection to their running means."""
        self._reliability = _update_mean(self._reliability, reliability)
        self._size_error = _update_mean(self._size_error, size_error)

    def add_warmth(self, warmth: float) -> None:
        self._warmth = _update_mean(self._warmth, warmth)

    def merge_from(self, other: Self) -> None:
        """Pool the observations of another tracklet of the same object."""
        if other._peak_mean_score > self._peak_mean_score:
            self._score_sum, self._weight_sum = other._score_sum, other._weight_sum
            self._peak_mean_score = other._peak_mean_score
            self._size_error, self._reliability = other._size_error, other._reliability
        if other.detected_s > self.detected_s:
            self.detected_s, self.last_score = other.detected_s, other.last_score
        self._detection_weight += other._detection_weight
        self.miss_weight = min(self.miss_weight, other.miss_weight)
        self.verified_views += other.verified_views


def _update_mean(mean: float | None, value: float) -> float:
    return value if mean is None else mean + _MEASUREMENT_GAIN * (value - mean)
