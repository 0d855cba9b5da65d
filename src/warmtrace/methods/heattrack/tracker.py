"""HeatTrack's tracker (Flynn, chapter 4): thermal first, then visible, then the prediction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.timer import StageTimer
from warmtrace.core.types import Array, Boxes
from warmtrace.methods.common.reporting import scale_odds
from warmtrace.methods.heattrack.appearance import compute_hsv_histogram
from warmtrace.methods.heattrack.detector import is_in_frame
from warmtrace.methods.heattrack.hog_match import estimate_shift
from warmtrace.methods.heattrack.keypoint_motion import MotionChain
from warmtrace.methods.heattrack.tracklet import HeatTracklet

CAMERA_TIMEOUT_S = 0.5  # a camera with a lower frame rate than the other still counts as present

# Association. Affinities are log likelihoods.
_MIN_AFFINITY = -7.0
_ESTABLISHED_BONUS = 2.0  # a new track must not take an established track's detection
_HISTOGRAM_WEIGHT = 4.0  # per unit of histogram similarity
_SCORE_EPSILON = 1e-4
_FOLLOWED_TIMEOUT_S = 0.3  # the visible tracker counts as locked for this long after a match
_MIN_AGREEMENT_IOU = 0.6  # of a low-confidence detection with a locked visible tracker
_MIN_INTERSECTION_OVER_MIN = 0.3  # above this, a detection belongs to an existing track
_DETECTED_HISTOGRAM_RATE, _FOLLOWED_HISTOGRAM_RATE = 0.08, 0.02

# Where the DPM can judge a track, the segmenter's scores count as if it had scored its minimum.
_UNCONFIRMED_ODDS = 0.3
# The visible tracker and HOG matching are too slow to run on all clutter.
_MIN_FOLLOWED_SCORE = 0.2

# Overlapping tracks (section 4.1.5).
_MIN_OCCLUDER_SCORE = 0.3
_MAX_OVERLAP_S = 1.0  # people who walk together overlap indefinitely

# Track removal.
_TIMEOUT_PER_LIFETIME = 2.0  # a short track has no velocity estimate, and may be false
_MIN_THERMAL_TIMEOUT_S = 0.2
_MIN_VISIBLE_TIMEOUT_INTERVALS = 1.1  # of the full-frame search


@dataclass(frozen=True)
class TrackerInput:
    """One time step. The tracker's plane is the thermal image, or without a rig its one camera."""

    time_s: float
    thermal: Frame | None
    visible: Frame | None  # None if it is textureless
    rig: Rig | None

    def to_visible(self, source: Boxes) -> Boxes:
        return self.rig.boxes_to_visible(source) if self.rig else source

    def from_visible(self, source: Boxes) -> Boxes:
        return self.rig.boxes_to_thermal(source) if self.rig else source

    def get_visible_box(self, tracklet: HeatTracklet) -> Array:
        return self.to_visible(tracklet.box[None])[0] + np.tile(tracklet.appearance.parallax, 2)

    def remove_parallax(self, tracklet: HeatTracklet, visible_boxes: Boxes) -> Boxes:
        """The inverse of `get_visible_box`."""
        return self.from_visible(visible_boxes - np.tile(tracklet.appearance.parallax, 2))


@dataclass(frozen=True, eq=False)
class _VisiblePatch:
    """The location and histogram of a candidate in the latest visible frame."""

    frame: Frame
    box: Array
    histogram: Array | None
    shift: Array | None  # the HOG match, if one was made


class HeatTracker:
    def __init__(self, settings: HeatTrackSettings, ids: Iterator[int], timer: StageTimer) -> None:
        self._settings, self._ids, self._timer = settings, ids, timer
        self._motion = MotionChain(settings.key_points)
        self._time_s = 0.0
        # The cameras' rates may differ, so the gates use the latest visible frame.
        self._latest_visible: Frame | None = None
        self._latest_visible_s = -math.inf
        self._unmeasured: list[HeatTracklet] = []  # may still take a measurement in this step
        self.tracklets: list[HeatTracklet] = []

    def predict_tracks(self, step: TrackerInput) -> bool:
        """Return False if the camera motion is unknown, so that no measurement can be used."""
        frames: dict[Camera, Frame | None] = {"visible": step.visible, "thermal": step.thermal}
        images = {camera: frame.grey for camera, frame in frames.items() if frame}
        with self._timer.measure_stage("homography"):
            motion = self._motion.estimate_step(step.time_s, images, step.rig)
        self.tracklets = [t for t in self.tracklets if not self._is_lost(t, step.time_s)]
        for tracklet in self.tracklets:
            if self._latest_visible_s == self._time_s:
                tracklet.appearance.box_at_latest_frame = tracklet.box
            tracklet.predict(step.time_s - self._time_s, np.eye(3) if motion is None else motion)
        self.tracklets = [t for t in self.tracklets if np.isfinite(t.box).all()]
        self._time_s = step.time_s
        if step.visible and motion is not None:
            self._latest_visible, self._latest_visible_s = step.visible, step.time_s
        elif step.time_s - self._latest_visible_s > CAMERA_TIMEOUT_S:
            self._latest_visible = None
        self._unmeasured = self._select_measurable(step.time_s)
        return motion is not None

    def associate_detections(
        self, step: TrackerInput, detections: Detections, camera: Camera
    ) -> Array:
        """Greedily match `detections`, in the pixels of `camera`. Return which were matched.

        Pairs that pass the gates are ranked by position, size, detection score and histogram.
        """
        candidates = []
        for tracklet in self._unmeasured:
            in_plane = detections
            if camera == "visible":
                in_plane = Detections(
                    step.remove_parallax(tracklet, in_plane.boxes), in_plane.scores
                )
            affinities = self._compute_affinities(step, tracklet, in_plane)
            for index in np.flatnonzero(affinities >= _MIN_AFFINITY):
                patch = self._locate_in_visible(step, tracklet, in_plane.boxes[index], camera)
                similarity = tracklet.appearance.compare_histogram(
                    patch.histogram if patch else None
                )
                if similarity >= self._settings.histogram_gate:
                    rank = affinities[index] + _HISTOGRAM_WEIGHT * similarity
                    rank += _ESTABLISHED_BONUS * tracklet.is_established
                    candidates.append((rank, tracklet, index, in_plane.boxes[index], patch))
        is_matched = np.zeros(len(detections), bool)
        for _, tracklet, index, box, patch in sorted(candidates, key=lambda entry: -entry[0]):
            if not is_matched[index] and tracklet in self._unmeasured:
                tracklet.update_with_detection(box)
                self._update_appearance(tracklet, patch)
                score = float(detections.scores[index])
                if patch and camera == "thermal":
                    score = scale_odds(score, _UNCONFIRMED_ODDS)
                self._record_score(tracklet, score, camera)
                self._unmeasured.remove(tracklet)
                is_matched[index] = True
        if frame := step.thermal if camera == "thermal" else step.visible:
            for tracklet in self._unmeasured:
                box = tracklet.box if camera == "thermal" else step.get_visible_box(tracklet)
                if is_in_frame(box, frame):
                    tracklet.running_scores[camera].add_observation(step.time_s, 0.0)
        return is_matched

    def run_visible_trackers(self, step: TrackerInput) -> None:
        """Measure each track that has no detection in this step (section 4.1.2)."""
        if step.visible:
            with self._timer.measure_stage("visible tracker"):
                for tracklet in self._unmeasured:
                    if tracklet.score >= _MIN_FOLLOWED_SCORE:
                        self._run_visible_tracker(step, step.visible, tracklet)

    def confirm_or_start_tracks(
        self, step: TrackerInput, detections: Detections, scorer: Camera, source: Camera
    ) -> None:
        """Add each detection's score to the track that it overlaps, or start a track.

        The boxes are in the tracker's plane. `scorer` is the camera whose detector gave the
        scores, and `source` the camera that gave the boxes.
        """
        for index in np.argsort(-detections.scores, kind="stable"):
            box, score = detections.boxes[index], float(detections.scores[index])
            if tracklet := self.find_overlapping_track(box):
                if scorer == "visible":
                    self._record_score(tracklet, score, scorer)
            elif score >= self._settings.birth_score:
                self._record_score(self.start_track(step, box, source), score, scorer)

    def record_unconfirmed(self, step: TrackerInput) -> None:
        """Record a miss for each track whose thermal region the guided search did not confirm."""
        for tracklet in self.tracklets:
            if tracklet.state == "detected":
                tracklet.running_scores["visible"].add_observation(step.time_s, 0.0)

    def start_track(self, step: TrackerInput, box: Array, source: Camera) -> HeatTracklet:
        tracklet = HeatTracklet(next(self._ids), step.time_s, box, self._settings)
        self._update_appearance(tracklet, self._locate_in_visible(step, tracklet, box, source))
        self.tracklets.append(tracklet)
        return tracklet

    def find_overlapping_track(self, box: Array) -> HeatTracklet | None:
        if not self.tracklets:
            return None
        track_boxes = np.array([tracklet.box for tracklet in self.tracklets])
        min_areas = np.minimum(boxes.compute_areas(track_boxes), boxes.compute_areas(box))
        fractions = boxes.compute_intersection_areas(box[None], track_boxes)[0] / min_areas
        best = int(fractions.argmax())
        return self.tracklets[best] if fractions[best] > _MIN_INTERSECTION_OVER_MIN else None

    def _run_visible_tracker(
        self, step: TrackerInput, frame: Frame, tracklet: HeatTracklet
    ) -> None:
        appearance, predicted = tracklet.appearance, step.get_visible_box(tracklet)
        if not (is_in_frame(predicted, frame) and (tracker := appearance.get_tracker())):
            return
        if (located := tracker.locate_target(frame.grey, predicted)) is None:
            return
        center = boxes.get_centers(step.remove_parallax(tracklet, located[None]))
        box = boxes.from_centers(center, boxes.get_sizes(tracklet.box)[None])
        histogram = compute_hsv_histogram(frame.color, located)
        is_similar = appearance.compare_histogram(histogram) >= self._settings.histogram_gate
        if is_similar and tracklet.compute_log_likelihoods(box)[0] > -np.inf:
            tracker.update_model(frame.grey, located)
            tracklet.update_with_tracker(step.time_s, box[0])
            appearance.update_histogram(histogram, _FOLLOWED_HISTOGRAM_RATE)

    def _compute_affinities(
        self, step: TrackerInput, tracklet: HeatTracklet, detections: Detections
    ) -> Array:
        """Low-confidence detections are gated out where the visible tracker is available.

        They would reset it onto a pair of legs, or onto nearby clutter.
        """
        is_usable = np.ones(len(detections), bool)
        frame = self._latest_visible
        if frame and is_in_frame(step.get_visible_box(tracklet), frame):
            is_usable = detections.scores >= self._settings.birth_score
            if step.time_s - tracklet.last_followed_s < _FOLLOWED_TIMEOUT_S:
                ious = boxes.compute_iou(tracklet.box[None], detections.boxes)[0]
                is_usable &= (ious >= _MIN_AGREEMENT_IOU) | (detections.scores >= LIKELY_SCORE)
        log_likelihoods = tracklet.compute_log_likelihoods(detections.boxes)
        log_scores = np.log(detections.scores + _SCORE_EPSILON)
        return np.where(is_usable, log_likelihoods + log_scores, -np.inf)

    def _locate_in_visible(
        self, step: TrackerInput, tracklet: HeatTracklet, box: Array, source: Camera
    ) -> _VisiblePatch | None:
        """Map a candidate `box` into the latest visible frame; None if it is not in one."""
        frame, appearance = self._latest_visible, tracklet.appearance
        if frame is None:
            return None
        if frame is not step.visible:  # undo the track's motion since that frame
            motion = boxes.get_centers(tracklet.box - appearance.box_at_latest_frame)
            box = box - np.tile(motion, 2)
        visible_box = step.to_visible(box[None])[0]
        if not is_in_frame(visible_box, frame):
            return None
        shift, parallax = None, appearance.parallax
        is_matchable = self._settings.hog_matching and source == "thermal" and frame is step.visible
        is_eligible = tracklet.score >= _MIN_FOLLOWED_SCORE or tracklet.start_s == step.time_s
        if is_matchable and is_eligible and step.thermal and step.rig:
            with self._timer.measure_stage("hog matching"):
                shift = estimate_shift(step.thermal.grey, frame.grey, step.rig, box)
            parallax = appearance.blend_parallax(shift)
        visible_box = visible_box + np.tile(parallax, 2)
        return _VisiblePatch(
            frame, visible_box, compute_hsv_histogram(frame.color, visible_box), shift
        )

    def _update_appearance(self, tracklet: HeatTracklet, patch: _VisiblePatch | None) -> None:
        if patch:
            if patch.shift is not None:
                tracklet.appearance.add_match(patch.shift)
            tracklet.appearance.update_histogram(patch.histogram, _DETECTED_HISTOGRAM_RATE)
            tracklet.appearance.reset_tracker(patch.frame.grey, patch.box)

    def _record_score(self, tracklet: HeatTracklet, score: float, camera: Camera) -> None:
        tracklet.running_scores[camera].add_observation(self._time_s, score)
        tracklet.seen_by.add(camera)
        tracklet.last_detected_s = self._time_s
        if tracklet.state == "detected":
            tracklet.detection_score = max(tracklet.detection_score, score)

    def _is_lost(self, tracklet: HeatTracklet, time_s: float) -> bool:
        if tracklet.is_user_defined:
            return False
        min_timeout_s = _MIN_THERMAL_TIMEOUT_S
        if "thermal" not in tracklet.seen_by:
            min_timeout_s = _MIN_VISIBLE_TIMEOUT_INTERVALS * self._settings.whole_search_every_s
        max_timeout_s = max(self._settings.lost_after_s, min_timeout_s)
        lifetime_s = tracklet.last_detected_s - tracklet.start_s
        timeout_s = min(max(_TIMEOUT_PER_LIFETIME * lifetime_s, min_timeout_s), max_timeout_s)
        # The adaptive timeout is evaluated at the previous step, so a low frame rate gets one try.
        return (
            self._time_s - tracklet.last_detected_s > timeout_s
            or time_s - tracklet.last_detected_s > max_timeout_s
        )

    def _select_measurable(self, time_s: float) -> list[HeatTracklet]:
        """While two established tracks overlap, both coast (section 4.1.5)."""
        track_boxes = np.array([tracklet.box for tracklet in self.tracklets]).reshape(-1, 4)
        is_occluder = np.array(
            [t.is_established and t.score >= _MIN_OCCLUDER_SCORE for t in self.tracklets], bool
        )
        intersections = boxes.compute_intersection_areas(track_boxes, track_boxes[is_occluder])
        is_overlapping = is_occluder & ((intersections > 0).sum(axis=1) > 1)
        measurable = []
        for tracklet, overlaps in zip(self.tracklets, is_overlapping, strict=True):
            if not overlaps:
                tracklet.last_isolated_s = time_s
            if not overlaps or time_s - tracklet.last_isolated_s > _MAX_OVERLAP_S:
                measurable.append(tracklet)
        return measurable
