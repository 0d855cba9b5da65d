"""Matching one detection pass to the tracklets, and selecting the detections that start tracks."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.tracking.association import compute_position_cost, solve_assignment
from warmtrace.tracking.kalman import KalmanFilters
from warmtrace.tracking.tracklet import Lifecycle, Tracklet

MAX_PART_AREA_RATIO = 0.55  # a box with less of the tracklet's area covers only a body part
_MIN_PART_CONTAINMENT = 0.65  # fraction of the part's area inside the tracklet's box
_RECENT_S, _RECENT_FRAME_COUNT = 0.3, 1.5  # since the last measurement; the longer applies

# Costs, in negative log likelihood.
_NEW_TRACK_COST = 5.0
_CONTAINED_COST = _NEW_TRACK_COST - 0.1
_FORBIDDEN_COST = 1e3
_LOW_TRACK_SCORE_COST = 1.5
_HIGH_DETECTION_SCORE = 0.5  # detections from this score up have no score cost
_MIN_SECONDARY_CAMERA_SCORE = 0.15

_MIN_OVERLAPPING_START_SCORE = 0.45  # to start a track that lies mostly inside a better detection
_MAX_START_CONTAINMENT = 0.5
_MAX_ISOLATED_CONTAINMENT = 0.25


class CostMatrix:
    """Rows are tracklets and columns are `detections`, which are in the filters' pixels."""

    def __init__(
        self,
        filters: KalmanFilters,
        tracklets: list[Tracklet],
        detections: Detections,
        time_s: float,
        dt_s: float,
    ) -> None:
        self._filters, self._detections = filters, detections
        table = [
            (t.score, t.min_sustaining_score, time_s - t.measured_s, t.lifecycle is Lifecycle.LOST)
            for t in tracklets
        ]
        columns = np.reshape(table, (-1, 4)).T[..., None]
        self._track_score, self._min_sustaining_score, unmeasured_s, is_lost = columns
        self._is_lost = is_lost > 0
        self._primary_camera = np.array([t.primary_camera for t in tracklets])[:, None]
        is_recent = unmeasured_s < max(_RECENT_S, _RECENT_FRAME_COUNT * dt_s)

        predicted, area = filters.boxes, boxes.compute_areas(detections.boxes)
        intersection = boxes.compute_intersection_areas(predicted, detections.boxes)
        self._containment = (is_recent & (self._track_score >= LIKELY_SCORE)) * intersection / area
        # The legs and head of a large person resemble small people.
        self._is_part = (self._containment > _MIN_PART_CONTAINMENT) & (
            area < MAX_PART_AREA_RATIO * boxes.compute_areas(predicted)[:, None]
        )
        self._is_contained = self._is_part | (
            is_recent & boxes.is_nested(predicted, detections.boxes)
        )

    def match_detections(
        self, camera: Camera, variance: Array, appearance_cost: Array | float
    ) -> tuple[Array, Array]:
        """Return the matched rows and their columns."""
        scores, is_lost = self._detections.scores, self._is_lost
        if not self._is_part.size:
            return np.zeros(0, int), np.zeros(0, int)
        cost = compute_position_cost(self._filters, self._detections.boxes, variance)
        # One similar-looking detection is too little evidence to revive a lost tracklet.
        cost += np.where(is_lost, np.maximum(appearance_cost, 0), appearance_cost)
        cost -= (1 + is_lost) * np.log(np.minimum(scores / _HIGH_DETECTION_SCORE, 1))
        cost += _LOW_TRACK_SCORE_COST * np.maximum(1 - self._track_score / LIKELY_SCORE, 0)
        # A body part, or the whole of a body first detected in part, matches only its own tracklet.
        cost[self._is_part.any(0) & ~self._is_part] = _FORBIDDEN_COST
        cost[self._is_contained] = np.minimum(cost[self._is_contained], _CONTAINED_COST)
        # Otherwise clutter would sustain the tracklet of a person who has left.
        cost[is_lost & (scores < self._min_sustaining_score)] = _FORBIDDEN_COST
        is_secondary = self._primary_camera != camera
        cost[is_secondary & (scores < _MIN_SECONDARY_CAMERA_SCORE)] = _FORBIDDEN_COST
        return solve_assignment(cost, _NEW_TRACK_COST)

    def select_new_columns(self, matched_columns: Array, start_score: float) -> Array:
        """Return the columns that start tracks, excluding second boxes on a tracked person."""
        detections = self._detections
        is_free = (detections.scores >= start_score) & ~self._is_contained.any(0)
        is_free[matched_columns] = False
        free = detections[is_free]
        intersection = boxes.compute_intersection_areas(detections.boxes, free.boxes)
        is_inside = intersection > _MAX_START_CONTAINMENT * boxes.compute_areas(free.boxes)
        is_second_box = (is_inside & (detections.scores[:, None] > free.scores)).any(0)
        is_new = (free.scores >= _MIN_OVERLAPPING_START_SCORE) | ~is_second_box
        return np.flatnonzero(is_free)[is_new]

    def get_isolated_mask(self, rows: Array, columns: Array) -> Array:
        """Return which detections overlap no tracklet other than the one that they matched."""
        containment = self._containment.copy()
        containment[rows, columns] = 0
        return containment.max(0, initial=0) <= _MAX_ISOLATED_CONTAINMENT
