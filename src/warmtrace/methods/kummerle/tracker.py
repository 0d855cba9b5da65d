"""The tracker of Kümmerle et al.: BING updates each Kalman filter between detector runs."""

from dataclasses import dataclass, field

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections, TrackState
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.timer import StageTimer
from warmtrace.core.types import Array
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.common.reporting import scale_odds
from warmtrace.methods.kummerle.adaptive_bing import AdaptiveBing, BingInput
from warmtrace.tracking.association import compute_position_cost, solve_assignment
from warmtrace.tracking.kalman import KalmanFilters, compute_process_noise

# Kalman filter, in box heights. Camera motion is not compensated, so these must cover it.
_INITIAL_SPEED_STD = 5.0  # per second
_ACCELERATION_STD = 5.0  # speed change after one second
_BING_POSITION_STD = 0.08  # at full confidence
_DETECTOR_POSITION_STD = 0.15
_SIZE_CHANGE_STD = 0.1  # after one second

# Association.
_NEW_TRACK_COST = 5.0
_DUPLICATE_IOU = 0.5

# Scoring.
_SCORE_WINDOW = 4  # detector runs
_PERSISTENCE_ODDS = 2.0  # on training footage, half the tracks with a mean score of 1/3 are people


@dataclass
class BingTracklet:
    id: int
    last_detected_s: float
    last_updated_s: float  # by BING or the detector
    state: TrackState = "detected"
    detection_score: float = 0.0
    is_seen_in_visible: bool = False
    recent_scores: list[float] = field(default_factory=list)  # 0 for a miss
    max_mean_score: float = 0.0

    @property
    def is_established(self) -> bool:
        return len(self.recent_scores) == _SCORE_WINDOW

    @property
    def score(self) -> float:
        """The highest moving average of the detector's scores, with the odds raised.

        Scores are averaged, not accumulated, because a false positive repeats on every run.
        BING contributes nothing: it tracks a false positive as well as a person.
        """
        if not self.is_established:
            return sum(self.recent_scores) / len(self.recent_scores)
        return scale_odds(self.max_mean_score, _PERSISTENCE_ODDS)

    def add_observation(self, score: float) -> None:
        self.recent_scores = [*self.recent_scores, score][-_SCORE_WINDOW:]
        self.max_mean_score = max(self.max_mean_score, sum(self.recent_scores) / _SCORE_WINDOW)


class BingTracker:
    """`tracklets`, `filters` and the BING models share one row order, oldest first."""

    def __init__(self, generic: LinearSvm, settings: KummerleSettings, timer: StageTimer) -> None:
        self.tracklets: list[BingTracklet] = []
        self.filters = KalmanFilters()
        self._bing = AdaptiveBing(generic, settings)
        self._settings, self._timer = settings, timer
        self._time_s = 0.0
        self._last_id = 0

    def track_frame(self, time_s: float, images: BingInput) -> None:
        """Predict, remove lost tracks, and update each position from BING."""
        dt_s, self._time_s = time_s - self._time_s, time_s
        if self.tracklets:
            heights = self.filters.size[:, 1]
            noise = compute_process_noise(dt_s, _ACCELERATION_STD * heights)
            self.filters.predict(dt_s, noise, (_SIZE_CHANGE_STD * heights) ** 2 * dt_s)
            self._remove_lost(images.thermal.shape, dt_s)
        if not self.tracklets:
            return
        with self._timer.measure_stage("bing"):
            search = self._bing.propose_candidates(images, self.filters.boxes)
        with self._timer.measure_stage("identify"):
            ranks, counts = self._bing.identify_candidates(search, self.filters.centers.copy())
        with self._timer.measure_stage("learn"):
            self._bing.update_filters(search, ranks, counts)
        (matched,) = counts.nonzero()
        rows = slice(None) if len(matched) == len(counts) else matched  # a slice avoids copies
        std = _BING_POSITION_STD * self.filters.size[rows, 1]
        centers = search.centers[matched, ranks[rows]]
        self.filters.update(rows, centers, std**2 / self._bing.confidence[rows])
        for tracklet, count in zip(self.tracklets, counts.tolist(), strict=True):
            tracklet.state, tracklet.detection_score = "followed" if count else "coasting", 0.0
            if count:
                tracklet.last_updated_s = time_s

    def apply_detections(
        self, images: BingInput, detections: Detections, is_seen_in_visible: Array
    ) -> None:
        """Update the position and size of matched tracks, and start new ones.

        Call after `track_frame`.
        """
        if not (self.tracklets or len(detections)):
            return
        variance = (_DETECTOR_POSITION_STD * self.filters.size[:, 1]) ** 2
        cost = compute_position_cost(self.filters, detections.boxes, variance)
        rows, columns = solve_assignment(cost, _NEW_TRACK_COST)
        matched = detections.boxes[columns]
        self.filters.update(rows, boxes.get_centers(matched), variance[rows])
        self.filters.update_size(rows, boxes.get_sizes(matched), variance[rows])
        self._bing.update_gains(rows, images, self.filters.boxes[rows])
        # Only identified patches enter a FIFO, so one that no longer matches would never recover.
        unidentified = rows[self._bing.confidence[rows] == 0]
        self._bing.reset_fifos(unidentified, images, self.filters.boxes[unidentified])

        column_by_row = dict(zip(rows.tolist(), columns.tolist(), strict=True))
        is_strong = detections.scores >= self._settings.birth_score
        new_columns = np.setdiff1d(np.flatnonzero(is_strong), columns)
        column_by_row |= dict(enumerate(new_columns.tolist(), len(self.tracklets)))
        self._start_tracks(images, detections.boxes[new_columns])

        for row, tracklet in enumerate(self.tracklets):
            if (column := column_by_row.get(row)) is not None:
                tracklet.state = "detected"
                tracklet.detection_score = float(detections.scores[column])
                tracklet.last_detected_s = tracklet.last_updated_s = self._time_s
                tracklet.is_seen_in_visible |= bool(is_seen_in_visible[column])
            tracklet.add_observation(tracklet.detection_score)
        self._remove_duplicates()

    def clear_tracks(self) -> None:
        self._keep_tracks(np.zeros(len(self.tracklets), bool))

    def _start_tracks(self, images: BingInput, detected: Array) -> None:
        heights = boxes.get_sizes(detected)[:, 1]
        self.filters.add_boxes(
            detected, (_DETECTOR_POSITION_STD * heights) ** 2, (_INITIAL_SPEED_STD * heights) ** 2
        )
        self._bing.add_tracks(images, detected)
        for _ in detected:
            self._last_id += 1
            self.tracklets.append(BingTracklet(self._last_id, self._time_s, self._time_s))

    def _remove_lost(self, image_shape: tuple[int, ...], dt_s: float) -> None:
        """Timeouts are evaluated at the previous frame, so a low frame rate gets one attempt."""
        previous_s, settings = self._time_s - dt_s, self._settings
        if dt_s > settings.unconfirmed_after_s:
            return self.clear_tracks()
        height, width = image_shape
        is_kept = [
            0 <= x <= width
            and 0 <= y <= height
            and previous_s - tracklet.last_updated_s <= settings.lost_after_s
            and previous_s - tracklet.last_detected_s <= settings.unconfirmed_after_s
            for tracklet, (x, y) in zip(self.tracklets, self.filters.centers.tolist(), strict=True)
        ]
        if not all(is_kept):
            self._keep_tracks(np.array(is_kept))

    def _remove_duplicates(self) -> None:
        """Remove each track that overlaps an older one before it is established."""
        is_overlapping = boxes.compute_iou(self.filters.boxes, self.filters.boxes) > _DUPLICATE_IOU
        is_established = np.array([tracklet.is_established for tracklet in self.tracklets], bool)
        self._keep_tracks(is_established | ~np.tril(is_overlapping, -1).any(axis=1))

    def _keep_tracks(self, is_kept: Array) -> None:
        self.tracklets = [t for t, keep in zip(self.tracklets, is_kept, strict=True) if keep]
        self.filters.keep_rows(is_kept)
        self._bing.keep_tracks(is_kept)
