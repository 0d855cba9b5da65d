"""The default method's tracker: predict, match, update, start, re-identify, deduplicate."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LISTED_SCORE, Detections
from warmtrace.core.settings.fused import FusedSettings
from warmtrace.core.types import Array, Boxes
from warmtrace.detection.features import compute_size_errors
from warmtrace.detection.passes import DetectionPass
from warmtrace.motion.compensation import MotionStep
from warmtrace.tracking.appearance import compute_appearance_cost, compute_descriptors
from warmtrace.tracking.association import solve_assignment
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.cost_matrix import MAX_PART_AREA_RATIO, CostMatrix
from warmtrace.tracking.duplicates import find_duplicates
from warmtrace.tracking.kalman import KalmanFilters, compute_process_noise
from warmtrace.tracking.reid import match_lost_tracklets
from warmtrace.tracking.relocalization import Relocalizer
from warmtrace.tracking.tracklet import Lifecycle, Tracklet
from warmtrace.tracking.verification import TrackVerifier

# Unless a name ends in px, a length is in box scales (the square root of the box area), which
# makes it independent of altitude and zoom.

# Prediction.
_INITIAL_SPEED_STD = 1.6  # per second
_VELOCITY_NOISE_STD, _SIZE_NOISE_STD = 0.7, 0.15  # after one second
_COASTING_AFTER_S = 0.5  # then process noise scales with speed: a person at rest stays in place
_COASTING_NOISE_RANGE = (0.15, 0.8)

# Measurement noise.
_DETECTION_STD, _DETECTION_VARIANCE_PX = 0.08, 0.4
_TEMPLATE_STD, _TEMPLATE_VARIANCE_PX = 0.08, 0.3
_FULL_WEIGHT_SCORE, _MIN_SCORE_WEIGHT = 0.5, 0.3
_SECONDARY_VISIBLE_VARIANCE_FACTOR, _SECONDARY_THERMAL_VARIANCE_FACTOR = 4, 8
_PART_VARIANCE_FACTOR = 6
_PARALLAX_GAIN, _MAX_PARALLAX_DELAY_S = 0.4, 0.25

# Appearance.
_MIN_DESCRIPTOR_SCORE, _TRUNCATED_DESCRIPTOR_WEIGHT = 0.3, 0.3

# Template matching.
_TEMPLATE_TIMEOUT_S = 0.8  # an older template is likely to match the background
_MOVING_INTERVAL_S, _STATIONARY_INTERVAL_S = 0.07, 0.15  # the prediction holds for this long
MAX_STATIONARY_SPEED = 0.3  # per second
_SEARCH_RADIUS_STDS, _SEARCH_RADIUS_RANGE = 2.5, (0.15, 0.7)
_OCCLUSION_IOU = 0.25

_START_OVERLAP_IOU = 0.1
_MIN_CROSS_CAMERA_IOU = 0.3


class Tracker:
    """Tracklets in one reference frame. Row i of `filters` belongs to `tracklets[i]`.

    The filter states are transformed into each new frame's pixels, so no global frame can drift.
    """

    def __init__(
        self, settings: FusedSettings, ids: Iterator[int], verifier: TrackVerifier
    ) -> None:
        self._settings, self._ids, self._verifier = settings, ids, verifier
        self._relocalizer = Relocalizer()
        self.filters = KalmanFilters()
        self.tracklets: list[Tracklet] = []
        self._ended: list[Tracklet] = []
        self._time_s = self._dt_s = 0.0

    def get_boxes(self, source: CameraInput) -> Boxes:
        """Return every tracklet's box in the pixels of `source`."""
        if source.rig is None or not self.tracklets:
            return self.filters.boxes
        parallax = np.tile([tracklet.parallax for tracklet in self.tracklets], 2)
        return source.from_reference(self.filters.boxes + parallax)

    def pop_ended(self) -> list[Tracklet]:
        """Return the tracklets that reached a terminal state since the last call."""
        ended, self._ended = self._ended, []
        return ended

    def mark_coasting(self) -> None:
        for tracklet in self.tracklets:
            tracklet.state, tracklet.detection_score = "coasting", 0.0

    def predict(self, time_s: float, dt_s: float, motion: MotionStep, source: CameraInput) -> None:
        """Advance to `time_s`, and transform the states by the camera motion."""
        self._time_s, self._dt_s = time_s, dt_s
        is_other_ground = source.frame.is_still and not motion.is_measured
        self._relocalizer.apply_motion(motion, source.frame.size, is_other_ground)
        for tracklet in self.tracklets:
            tracklet.update_lifecycle(
                time_s, dt_s, 0 if is_other_ground else self._settings.memory_s
            )
        self._remove_ended()
        if not self.tracklets:
            return
        self.mark_coasting()
        filters, scales = self.filters, self.filters.box_scales
        is_coasting = np.array([time_s - t.measured_s > _COASTING_AFTER_S for t in self.tracklets])
        noise_factor = np.where(
            is_coasting, np.clip(self.filters.relative_speeds, *_COASTING_NOISE_RANGE), 1
        )
        noise = compute_process_noise(dt_s, _VELOCITY_NOISE_STD * noise_factor * scales)
        noise[:, 0, 0] += motion.std_px**2
        noise[:, 1, 1] += motion.std_px**2
        filters.predict(dt_s, noise, (_SIZE_NOISE_STD * scales) ** 2 * dt_s)
        filters.transform_state(motion.homography)

    def observe(self, source: CameraInput, detection_pass: DetectionPass) -> None:
        """Process one camera's detections."""
        self._remove_ended()
        detections, predicted = detection_pass.detections, self.get_boxes(source)
        measured = Detections(source.to_reference(detections.boxes), detections.scores)
        costs = CostMatrix(self.filters, self.tracklets, measured, self._time_s, self._dt_s)
        descriptors = None
        if source.camera == "visible":
            descriptors = compute_descriptors(source.frame.color, detections)

        rows, columns = self._match_detections(source, detections, costs, descriptors)
        self._update_filters(source, rows, measured[columns])
        self._record_misses(source, detection_pass, predicted, rows, columns)
        new_columns = costs.select_new_columns(columns, self._settings.start_score)
        matched = [self.tracklets[row] for row in rows]
        new = self._start_tracklets(source, measured[new_columns], detections[new_columns])
        assigned = dict(zip([*columns, *new_columns], matched + new, strict=True))
        self._record_detections(source, detections, assigned)
        if descriptors is not None:
            is_isolated = costs.get_isolated_mask(rows, columns)
            _update_appearances(source, detections, descriptors, is_isolated, assigned)
            self._reidentify_by_appearance()
        self._reidentify_by_location(source, detections, assigned)
        self._deduplicate_tracklets()

    def merge_from(self, other: Self) -> None:
        """Take over the tracklets of `other`, whose states must be in this reference frame."""
        cost = 1 - boxes.compute_iou(other.filters.boxes, self.filters.boxes)
        for other_row, row in zip(*solve_assignment(cost, 1 - _MIN_CROSS_CAMERA_IOU), strict=True):
            self.tracklets[row].merge_from(other.tracklets[other_row])
        self.filters.extend(other.filters)
        self.tracklets += other.tracklets
        other.filters, other.tracklets = KalmanFilters(), []
        self._remove_ended()

    def match_templates(self, source: CameraInput) -> None:
        """Measure the recently detected tracklets that have no detection in this frame."""
        rows, is_moving = [], self.filters.relative_speeds > MAX_STATIONARY_SPEED
        intervals_s = np.where(is_moving, _MOVING_INTERVAL_S, _STATIONARY_INTERVAL_S).tolist()
        for row, tracklet in enumerate(self.tracklets):
            if tracklet.state != "coasting":
                continue
            if self._time_s - tracklet.measured_s < intervals_s[row]:
                tracklet.state = "followed"
            elif (
                tracklet.template is not None
                and tracklet.score >= LISTED_SCORE
                and tracklet.template_camera == source.camera
                and self._time_s - tracklet.detected_s < _TEMPLATE_TIMEOUT_S
            ):
                rows.append(row)
        if not rows:
            return
        predicted = self.get_boxes(source)[rows]
        scales, sizes = self.filters.box_scales[rows], boxes.get_sizes(predicted)
        std = np.sqrt(self.filters.covariance[rows, 0, 0]) / scales
        radii = np.clip(_SEARCH_RADIUS_STDS * std, *_SEARCH_RADIUS_RANGE) * np.sqrt(sizes.prod(1))
        centers = np.full((len(rows), 2), np.nan)
        for index, (x, y) in enumerate(boxes.get_centers(predicted).tolist()):
            tracklet, gray = self.tracklets[rows[index]], source.frame.grey
            template = tracklet.template
            if template and (center := template.match_center(gray, x, y, radii[index])):
                centers[index] = center
                tracklet.state, tracklet.measured_s = "followed", self._time_s
        is_matched = np.isfinite(centers[:, 0])
        if is_matched.any():
            before = source.to_reference(predicted[is_matched])
            after = source.to_reference(boxes.from_centers(centers[is_matched], sizes[is_matched]))
            shift = boxes.get_centers(after) - boxes.get_centers(before)
            matched_rows = np.array(rows)[is_matched]
            variance = (_TEMPLATE_STD * scales[is_matched]) ** 2 + _TEMPLATE_VARIANCE_PX
            self.filters.update(matched_rows, self.filters.centers[matched_rows] + shift, variance)

    def _match_detections(
        self,
        source: CameraInput,
        detections: Detections,
        costs: CostMatrix,
        descriptors: Array | None,
    ) -> tuple[Array, Array]:
        appearance_cost: Array | float = 0.0
        if descriptors is not None:
            models = [tracklet.appearance.descriptor for tracklet in self.tracklets]
            weights = _get_descriptor_weights(source, detections.boxes)
            appearance_cost = weights * compute_appearance_cost(models, descriptors)
        variance = _compute_variance(source, self.filters.box_scales)
        return costs.match_detections(source.camera, variance, appearance_cost)

    def _update_filters(self, source: CameraInput, rows: Array, measured: Detections) -> None:
        if not len(rows):
            return
        centers, scales = boxes.get_centers(measured.boxes), self.filters.box_scales[rows]
        score_weight = np.clip(measured.scores / _FULL_WEIGHT_SCORE, _MIN_SCORE_WEIGHT, 1)
        variance = _compute_variance(source, scales) / score_weight
        for index, row in enumerate(rows):
            tracklet = self.tracklets[row]
            is_secondary = tracklet.primary_camera != source.camera
            if source.rig:
                if (
                    is_secondary
                    and self._time_s - tracklet.accumulators["thermal"].detected_s
                    < _MAX_PARALLAX_DELAY_S
                ):
                    residual = centers[index] - self.filters.centers[row] - tracklet.parallax
                    tracklet.parallax = tracklet.parallax + _PARALLAX_GAIN * residual
                    variance[index] *= _SECONDARY_VISIBLE_VARIANCE_FACTOR
                centers[index] -= tracklet.parallax
            elif is_secondary:  # a warm patch beside a person must not pull the box
                variance[index] *= _SECONDARY_THERMAL_VARIANCE_FACTOR
        is_part = boxes.compute_areas(measured.boxes) < MAX_PART_AREA_RATIO * scales**2
        variance[is_part] *= _PART_VARIANCE_FACTOR
        self.filters.update(rows, centers, variance)
        self.filters.update_size(rows, boxes.get_sizes(measured.boxes), variance)

    def _record_misses(
        self,
        source: CameraInput,
        detection_pass: DetectionPass,
        predicted: Boxes,
        rows: Array,
        columns: Array,
    ) -> None:
        is_missed = detection_pass.get_coverage_mask(predicted) & source.is_in_view(predicted)
        is_missed[rows] = False
        iou = boxes.compute_iou(predicted, detection_pass.detections.boxes[columns])
        is_occluded = iou.max(1, initial=0) > _OCCLUSION_IOU
        for row in np.flatnonzero(is_missed):
            tracklet = self.tracklets[row]
            tracklet.record_miss(source, self._time_s, predicted[row])
            if is_occluded[row] and tracklet.template_camera == source.camera:
                tracklet.template = None  # it would match the occluding person

    def _start_tracklets(
        self, source: CameraInput, measured: Detections, detections: Detections
    ) -> list[Tracklet]:
        if not len(measured):
            return []
        ids = np.array([tracklet.id for tracklet in self.tracklets], int)
        overlap_masks = boxes.compute_iou(measured.boxes, self.filters.boxes) > _START_OVERLAP_IOU
        new = [
            Tracklet(next(self._ids), self._time_s, box, frozenset(ids[mask].tolist()))
            for box, mask in zip(detections.boxes, overlap_masks, strict=True)
        ]
        scales = np.sqrt(boxes.compute_areas(measured.boxes))
        speed_variance = (_INITIAL_SPEED_STD * scales) ** 2
        self.filters.add_boxes(measured.boxes, _compute_variance(source, scales), speed_variance)
        self.tracklets += new
        return new

    def _record_detections(
        self, source: CameraInput, detections: Detections, assigned: dict[int, Tracklet]
    ) -> None:
        if not assigned:
            return
        size_errors = compute_size_errors(source.frame, detections.boxes).tolist()
        for column, tracklet in assigned.items():
            box, score = detections.boxes[column], float(detections.scores[column])
            tracklet.record_detection(source, self._time_s, box, score, size_errors[column])
            tracklet.update_lifecycle(self._time_s, self._dt_s, self._settings.memory_s)
            self._verifier.offer_view(tracklet, source, self._time_s, box, score)

    def _reidentify_by_location(
        self, source: CameraInput, detections: Detections, assigned: dict[int, Tracklet]
    ) -> None:
        speeds = dict(zip(self.tracklets, self.filters.relative_speeds.tolist(), strict=True))
        for column, tracklet in assigned.items():
            if tracklet.lifecycle.is_terminal:
                continue
            box, speed = detections.boxes[column], speeds[tracklet]
            if earlier := self._relocalizer.update_landmark(
                tracklet, source, self._time_s, box, speed
            ):
                if earlier.lifecycle is Lifecycle.EXPIRED:
                    self._ended.append(earlier)  # reported again, as merged
                tracklet.merge_from(earlier)
        self._remove_ended()

    def _reidentify_by_appearance(self) -> None:
        for new, lost in match_lost_tracklets(self.filters, self.tracklets, self._time_s):
            new.merge_from(lost)
        self._remove_ended()

    def _deduplicate_tracklets(self) -> None:
        for kept, duplicate in find_duplicates(self.tracklets, self.filters.boxes, self._time_s):
            kept.merge_from(duplicate)
        self._remove_ended()

    def _remove_ended(self) -> None:
        is_alive = [not tracklet.lifecycle.is_terminal for tracklet in self.tracklets]
        if not all(is_alive):
            self._ended += [t for t in self.tracklets if t.lifecycle.is_terminal]
            self.tracklets = [t for t in self.tracklets if not t.lifecycle.is_terminal]
            self.filters.keep_rows(np.array(is_alive))


def _update_appearances(
    source: CameraInput,
    detections: Detections,
    descriptors: Array,
    is_isolated: Array,
    assigned: dict[int, Tracklet],
) -> None:
    weights = _get_descriptor_weights(source, detections.boxes)
    for column, tracklet in assigned.items():
        if is_isolated[column] and detections.scores[column] > _MIN_DESCRIPTOR_SCORE:
            tracklet.appearance.add_descriptor(descriptors[column], weights[column])


def _get_descriptor_weights(source: CameraInput, detected_boxes: Boxes) -> Array:
    return np.where(source.is_truncated(detected_boxes), _TRUNCATED_DESCRIPTOR_WEIGHT, 1.0)


def _compute_variance(source: CameraInput, box_scales: Array) -> Array:
    """Return the variance of a detection's center, in squared reference pixels."""
    rig_error_px = source.rig.error_px if source.rig else 0.0
    return (_DETECTION_STD * box_scales) ** 2 + _DETECTION_VARIANCE_PX + rig_error_px**2
