"""The tracker's state for one candidate person, apart from the Kalman filter."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE, LISTED_SCORE, TrackState
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.detection.features import measure_warmth
from warmtrace.detection.scoring import compute_score, load_coefficients
from warmtrace.tracking.accumulator import ScoreAccumulator, VerifiedView
from warmtrace.tracking.appearance import AppearanceModel
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.template_matching import Template

# Lifecycle.
_CONFIRMATION_COUNT = 4  # detections
_LOST_AFTER_S, _LOST_AFTER_FRAME_COUNT = 0.6, 1.5  # without a measurement; the longer applies
_MAX_UNSUSTAINED_S = 4.0  # with only detections below `min_sustaining_score`
_LOW_SCORE, _LOW_SCORE_MISS_COUNT, _LOW_SCORE_TIMEOUT_S = 0.3, 2, 1.2

# The detection score that sustains a tracklet.
_RECENT_SCORE_WINDOW = 12.0  # detections
_FADED_SCORE_RATIO, _RECOVERY_SCORE_RATIO = 0.4, 0.7
_SUSTAINING_SCORE_RATIO, _MAX_SUSTAINING_SCORE = 0.4, 0.2

# Verification.
MAX_VERIFIED_PROBABILITY = 0.97  # a tracklet above this needs no verification
_MAX_PENDING_SCORE = 0.49

_MIN_SECONDARY_TEMPLATE_SCORE = 0.3
_MAX_SCREEN_FIXED_SHIFT = 0.6  # box lengths


class Lifecycle(Enum):
    """TENTATIVE -> CONFIRMED; either <-> LOST; any of those three -> a terminal state."""

    TENTATIVE = auto()  # few detections so far
    CONFIRMED = auto()
    LOST = auto()  # predicted only; a low-score detection cannot revive it
    EXPIRED = auto()  # terminal: lost for longer than its timeout
    MERGED = auto()  # terminal: continues as the tracklet `merged_into`
    OVERLAY = auto()  # terminal: a logo, on-screen text or a dead pixel

    @property
    def is_terminal(self) -> bool:
        return self in (Lifecycle.EXPIRED, Lifecycle.MERGED, Lifecycle.OVERLAY)


@dataclass(eq=False)
class Tracklet:
    id: int
    start_s: float
    start_box: Array  # in the pixels of the camera that started it
    start_overlap_ids: frozenset[int]  # the tracklets that `start_box` overlapped
    lifecycle: Lifecycle = Lifecycle.TENTATIVE
    merged_into: Self | None = None
    former_ids: set[int] = field(default_factory=set)  # of the tracklets merged into it
    distinct_ids: set[int] = field(default_factory=set)  # detected beside it in one pass

    # The current frame.
    state: TrackState = "detected"
    detection_score: float = 0.0

    # Detection history.
    detected_s: float = -math.inf
    sustained_s: float = -math.inf  # last detection of at least `min_sustaining_score`
    measured_s: float = -math.inf  # last detection or template match
    detection_count: int = 0
    miss_count: int = 0  # consecutive, in the primary camera
    recent_score: float = 0.0
    max_recent_score: float = 0.0
    is_screen_fixed: bool = True  # never detected away from `start_box`

    # Scoring.
    accumulators: dict[Camera, ScoreAccumulator] = field(default_factory=dict)
    primary_camera: Camera = "thermal"  # the one with the stronger evidence
    probability: float = 0.0
    score: float = 0.0  # `probability`, but below `likely` while a first verification is pending
    reported_score: float = 0.0

    # Image models.
    template: Template | None = None
    template_camera: Camera = "thermal"
    appearance: AppearanceModel = field(default_factory=AppearanceModel)
    # The visible camera's measurement minus the rig's prediction, in reference pixels.
    parallax: Array = field(default_factory=lambda: np.zeros(2))
    is_parallax_refined: bool = False

    @property
    def min_sustaining_score(self) -> float:
        """The lowest detection score that keeps the tracklet from becoming LOST."""
        # After a drift onto clutter the scores drop; only the person would score as before.
        if self.recent_score < _FADED_SCORE_RATIO * self.max_recent_score:
            return _RECOVERY_SCORE_RATIO * self.max_recent_score
        return min(_MAX_SUSTAINING_SCORE, _SUSTAINING_SCORE_RATIO * self.score)

    @property
    def seen_by(self) -> tuple[Camera, ...]:
        return tuple(sorted(c for c, each in self.accumulators.items() if each.has_detections))

    @property
    def successor(self) -> Self:
        """The tracklet that this one continues as: itself, unless it is MERGED."""
        return self.merged_into.successor if self.merged_into else self

    def is_distinct_from(self, other: Self) -> bool:
        return not (
            self.distinct_ids.isdisjoint({other.id, *other.former_ids})
            and other.distinct_ids.isdisjoint({self.id, *self.former_ids})
        )

    def can_continue(self, earlier: Self) -> bool:
        """Two tracklets that were detected apart at the same time are two people."""
        is_consecutive = self.start_s > earlier.detected_s or earlier.id in self.start_overlap_ids
        return is_consecutive and not self.is_distinct_from(earlier)

    def update_lifecycle(self, time_s: float, dt_s: float, timeout_s: float) -> None:
        if self.lifecycle.is_terminal:
            return
        if self.score < (_LOW_SCORE if self.miss_count >= _LOW_SCORE_MISS_COUNT else LISTED_SCORE):
            timeout_s = min(timeout_s, _LOW_SCORE_TIMEOUT_S)
        if time_s - self.detected_s >= timeout_s and time_s > self.detected_s:
            self.lifecycle = Lifecycle.EXPIRED
        elif (
            time_s - self.measured_s > max(_LOST_AFTER_S, _LOST_AFTER_FRAME_COUNT * dt_s)
            or time_s - self.sustained_s > _MAX_UNSUSTAINED_S
        ):
            self.lifecycle = Lifecycle.LOST
        elif self.detection_count < _CONFIRMATION_COUNT:
            self.lifecycle = Lifecycle.TENTATIVE
        else:
            self.lifecycle = Lifecycle.CONFIRMED

    def merge_from(self, other: Self) -> None:
        """Continue as both tracklets, under the older `likely` id. `other` becomes MERGED."""
        kept, ended = sorted((self, other), key=lambda t: (t.score < LIKELY_SCORE, t.id))
        self.id, other.id = kept.id, ended.id
        self.former_ids |= other.former_ids | {other.id}
        self.reported_score = math.nan
        other.lifecycle, other.merged_into = Lifecycle.MERGED, self
        self.distinct_ids |= other.distinct_ids
        self.start_s = min(self.start_s, other.start_s)
        for camera, accumulator in other.accumulators.items():
            if self.accumulators.setdefault(camera, accumulator) is not accumulator:
                self.accumulators[camera].merge_from(accumulator)
        self._update_score()

    def record_detection(
        self, source: CameraInput, time_s: float, box: Array, score: float, size_error: float
    ) -> None:
        """Record a matched detection; `box` is in the pixels of `source`."""
        self._get_accumulator(source).add_conditions(size_error, source.reliability)
        self._record_observation(source, time_s, box, score)
        self.detected_s = self.measured_s = time_s
        self.detection_count, self.miss_count = self.detection_count + 1, 0
        self.recent_score += (score - self.recent_score) / _RECENT_SCORE_WINDOW
        self.max_recent_score = max(self.max_recent_score, self.recent_score)
        if score >= self.min_sustaining_score or self.detection_count == 1:
            self.sustained_s = time_s
        if self.is_screen_fixed:
            max_shift_px = _MAX_SCREEN_FIXED_SHIFT * (box[2:] - box[:2]).max()
            self.is_screen_fixed = np.abs(box - self.start_box).max() < max_shift_px
        if score >= self.detection_score:
            self.state, self.detection_score = "detected", score
            if source.camera == self.primary_camera or score >= _MIN_SECONDARY_TEMPLATE_SCORE:
                self.template = Template.from_box(source.frame.grey, tuple(box.tolist()))
                self.template_camera = source.camera

    def record_miss(self, source: CameraInput, time_s: float, predicted_box: Array) -> None:
        """Record that a detection pass covered `predicted_box` and did not detect the tracklet."""
        self.miss_count += source.camera == self.primary_camera
        self._record_observation(source, time_s, predicted_box, 0.0)

    def record_verification(self, camera: Camera, view: VerifiedView) -> None:
        self.accumulators[camera].verified_views.append(view)
        self._update_score()

    def _get_accumulator(self, source: CameraInput) -> ScoreAccumulator:
        if source.camera not in self.accumulators:
            self.accumulators[source.camera] = ScoreAccumulator(source.score_kind)
        return self.accumulators[source.camera]

    def _record_observation(
        self, source: CameraInput, time_s: float, box: Array, score: float
    ) -> None:
        accumulator = self._get_accumulator(source)
        accumulator.add_observation(time_s, score, source.miss_weight)
        if source.camera == "thermal" and "visible" in self.seen_by:
            accumulator.add_warmth(measure_warmth(source.frame.grey, box))
        self._update_score()

    def _update_score(self) -> None:
        evidence = {camera: each.evidence for camera, each in self.accumulators.items()}
        self.probability, self.primary_camera = compute_score(evidence, load_coefficients())
        # An alert cannot be taken back, so `likely` waits for a verification that is to come.
        is_verified = any(each.verified_views for each in self.accumulators.values())
        is_pending = evidence[self.primary_camera].kind == "proposal" and not is_verified
        is_capped = is_pending and self.probability <= MAX_VERIFIED_PROBABILITY
        self.score = min(self.probability, _MAX_PENDING_SCORE) if is_capped else self.probability
