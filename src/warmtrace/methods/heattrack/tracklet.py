"""One HeatTrack track: a Kalman filter in the reference frame where it was first detected."""

import math
from dataclasses import dataclass

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import TrackState
from warmtrace.core.frame import Camera
from warmtrace.core.homography import transform_boxes, transform_points
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.types import Array, Boxes, Homography
from warmtrace.methods.common.reporting import scale_odds
from warmtrace.methods.heattrack.appearance import Appearance
from warmtrace.tracking.kalman import KalmanFilters

# Kalman filter. Row 0 takes every measurement, and row 1 only detections.
_THESIS_FPS = 15.0
_NOISE_REFERENCE_PX = 40.0  # Q and R both scale with longer boxes, so the gain is unchanged
_SIZE_VARIANCE_PER_FRAME = 0.02
_INNOVATION_RATE = 0.4  # of the moving average of the visible tracker's innovations
_MANEUVER_GAIN = 0.1
_MAX_REFERENCE_AREA_RATIO = 4  # beyond this change of scale, the reference frame is reset
_ESTABLISHED_MEASUREMENTS = 5

# Gates (section 4.1.3).
_MAX_SQUARED_MAHALANOBIS = 3.5**2
_LENGTH_RATIOS = (0.5, 1.7)  # lenient below, since only part of a body may be detected
_MAX_ASPECT_FACTOR = 2.5  # admits an upper body
_MAX_DISTANCE_LENGTHS = 3.0  # after long coasting, the ellipse would cover the image
_LOG_LENGTH_STD = 8**-0.5

# Scoring.
_SCORE_DECAY_S = 0.5
# An observation's weight is limited, ever more as a track ages: otherwise the maximum over a long
# track would reward any two chance detections in a row.
_PRIOR_MISS_COUNT = 1.2
_MAX_AVERAGED_COUNT = 5
_MOVING_DISTANCE_LENGTHS = 1.5
_MOVING_ODDS = 3.0  # most false positives are static


@dataclass
class RunningScore:
    """The maximum over time of a moving average of detection scores, with 0 for a miss.

    A single high score therefore counts for little, and leaving the view costs nothing.
    """

    time_s: float = -math.inf
    mean: float = 0.0
    max_mean: float = 0.0
    count: int = 0

    def add_observation(self, time_s: float, score: float) -> None:
        """Only the first observation of each time step counts."""
        if time_s == self.time_s:
            return
        self.count += 1
        max_weight = 1 / min(_PRIOR_MISS_COUNT + self.count, _MAX_AVERAGED_COUNT)
        weight = min(-math.expm1((self.time_s - time_s) / _SCORE_DECAY_S), max_weight)
        self.time_s, self.mean = time_s, self.mean + weight * (score - self.mean)
        self.max_mean = max(self.max_mean, self.mean)


class HeatTracklet:
    """Boxes that are passed in or out are in the tracker's current image plane."""

    def __init__(self, id_: int, time_s: float, box: Array, settings: HeatTrackSettings) -> None:
        self.id, self.box = id_, box
        self.state: TrackState = "detected"
        self.detection_score = 0.0
        self.is_user_defined = False  # from start_boxes: never removed
        self.appearance = Appearance(box, settings)
        self.seen_by: set[Camera] = set()
        self.running_scores: dict[Camera, RunningScore] = {
            "thermal": RunningScore(),
            "visible": RunningScore(),
        }
        self.start_s = self.last_detected_s = self.last_isolated_s = time_s
        self.last_followed_s = -math.inf
        self.reference_to_current: Homography = np.eye(3)

        length = float(boxes.get_sizes(box).max())
        noise_scale = max(length / _NOISE_REFERENCE_PX, 1.0) ** 2
        self._measurement_noise = settings.measurement_noise * noise_scale
        self._process_noise = settings.process_noise * noise_scale
        # A visible tracker that drifts onto an occluder drags row 0 with it, at a low covariance.
        # Row 1 still predicts where the person will reappear.
        self._filters = KalmanFilters()
        self._filters.add_boxes(np.array([box, box]), self._measurement_noise, length**2)
        self._mean_innovation = np.zeros(2)
        self._measurement_count = 1
        self._start_center, self._has_moved = boxes.get_centers(box), False

    @property
    def score(self) -> float:
        if self.is_user_defined:
            return 1.0
        mean = max(running.max_mean for running in self.running_scores.values())
        return scale_odds(mean, _MOVING_ODDS) if self._has_moved else mean

    @property
    def is_established(self) -> bool:
        return self.is_user_defined or self._measurement_count >= _ESTABLISHED_MEASUREMENTS

    def predict(self, dt_s: float, step: Homography) -> None:
        frame_count = dt_s * _THESIS_FPS
        # R models a steady walk. An innovation that Q cannot explain indicates a maneuver.
        excess = float(self._mean_innovation @ self._mean_innovation) - self._measurement_noise / 2
        self._mean_innovation *= 1 - _INNOVATION_RATE
        noises = frame_count * (
            self._process_noise + np.array([_MANEUVER_GAIN * max(excess, 0), 0])
        )
        covariances = noises[:, None, None] * np.diag([1, 1, _THESIS_FPS**2, _THESIS_FPS**2])
        self._filters.predict(dt_s, covariances, _SIZE_VARIANCE_PER_FRAME * frame_count)
        self.reference_to_current = step @ self.reference_to_current
        self.box = transform_boxes(self.reference_to_current, self._filters.boxes)[0]
        self.state, self.detection_score = "coasting", 0.0
        area_ratio = boxes.compute_areas(self.box) / boxes.compute_areas(self._filters.boxes)[0]
        if not 1 / _MAX_REFERENCE_AREA_RATIO < area_ratio < _MAX_REFERENCE_AREA_RATIO:
            self._filters.transform_state(self.reference_to_current)
            self._start_center = transform_points(self.reference_to_current, self._start_center)
            self.reference_to_current = np.eye(3)

    def compute_log_likelihoods(self, candidates: Boxes) -> Array:
        """Return one value per box: -inf if it fails the size, aspect or proximity gate."""
        return self._score_per_filter(self._to_reference(candidates)).max(axis=0)

    def update_with_detection(self, box: Array) -> None:
        measured = self._to_reference(box[None])
        if self._score_per_filter(measured)[0, 0] == -np.inf:
            self._filters.keep_rows([1, 1])
        self._filters.update_size([0, 1], boxes.get_sizes(measured), self._measurement_noise)
        self._update_position([0, 1], boxes.get_centers(measured), "detected")
        distance = np.linalg.norm(self._filters.centers[0] - self._start_center)
        min_distance = _MOVING_DISTANCE_LENGTHS * self._filters.size.max()
        self._has_moved |= bool(self.is_established and distance > min_distance)

    def update_with_tracker(self, time_s: float, box: Array) -> None:
        current_to_reference = np.linalg.inv(self.reference_to_current)
        center = transform_points(current_to_reference, boxes.get_centers(box[None]))
        self._mean_innovation += _INNOVATION_RATE * (center[0] - self._filters.centers[0])
        self._update_position([0], center, "followed")
        self.last_followed_s = time_s

    def _to_reference(self, current: Boxes) -> Boxes:
        return transform_boxes(np.linalg.inv(self.reference_to_current), current)

    def _score_per_filter(self, candidates: Boxes) -> Array:
        """Return (2, candidates) log likelihoods of boxes in the reference frame."""
        filters, noise = self._filters, self._measurement_noise
        centers, sizes = boxes.get_centers(candidates), boxes.get_sizes(candidates)
        length = filters.size[0].max()
        length_ratios = sizes.max(axis=1) / length
        aspect_ratios = np.divide(*(sizes / filters.size[0]).T)
        mahalanobis = filters.compute_squared_mahalanobis(centers, noise)
        distances = np.linalg.norm(centers - filters.centers[:, None], axis=2)
        is_gated = (
            (_LENGTH_RATIOS[0] < length_ratios)
            & (length_ratios < _LENGTH_RATIOS[1])
            & (np.abs(np.log(aspect_ratios)) < np.log(_MAX_ASPECT_FACTOR))
            & (mahalanobis < _MAX_SQUARED_MAHALANOBIS)
            & (distances < _MAX_DISTANCE_LENGTHS * length)
        )
        normalizers = np.log1p(filters.covariance[:, 0, :1] / noise)
        length_errors = (np.log(length_ratios) / _LOG_LENGTH_STD) ** 2
        return np.where(is_gated, -(mahalanobis + length_errors) / 2 - normalizers, -np.inf)

    def _update_position(self, rows: list[int], center: Array, state: TrackState) -> None:
        self._filters.update(rows, center, self._measurement_noise)
        self.box = transform_boxes(self.reference_to_current, self._filters.boxes)[0]
        self.state = state
        self._measurement_count += 1
