"""The default method.

    frames -> camera reliability -> camera motion -> Kalman prediction
           -> full-frame scans and ROI detection -> association
           -> template matching for tracklets with no detection -> verification -> tracks

With a rig, both cameras feed one tracker whose reference frame is the thermal image, extended
beyond its borders. Without one, each camera has its own tracker.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections, Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings.fused import FusedSettings
from warmtrace.core.timer import StageTimer
from warmtrace.detection.custom import FrameDetector
from warmtrace.detection.detector import CameraDetector
from warmtrace.detection.fusion import fuse_detections
from warmtrace.detection.overlay_filter import OverlayFilter
from warmtrace.detection.passes import DetectionPass
from warmtrace.detection.reliability import MIN_RELIABILITY, compute_miss_weight
from warmtrace.detection.scheduler import compute_new_fraction
from warmtrace.motion.compensation import MotionCompensator, MotionStep
from warmtrace.registration.parallax import refine_boxes
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.report import report_changes, report_tracks
from warmtrace.tracking.roi_selection import has_missed_person, select_rois
from warmtrace.tracking.tracker import Tracker
from warmtrace.tracking.tracklet import Lifecycle
from warmtrace.tracking.verification import TrackVerifier

_CAMERAS: tuple[Camera, ...] = ("thermal", "visible")
_MIN_GROUND_MOTION_PX = 1.0  # per frame
_THERMAL_TIMEOUT_S = 1.0
# The overlay test skips detections of a tracklet that has moved, and those too weak to matter.
_MIN_MOVING_TRACKLET_IOU, _MIN_OVERLAY_SCORE = 0.5, 0.1
_MIN_PARALLAX_SCORE, _MIN_PARALLAX_RELIABILITY = 0.4, 0.3


@dataclass
class _ReferenceFrame:
    tracker: Tracker
    motion: MotionCompensator = field(default_factory=MotionCompensator)
    time_s: float | None = None


class FusedMethod:
    def __init__(
        self,
        settings: FusedSettings,
        timer: StageTimer,
        custom_detectors: Mapping[Camera, FrameDetector],
        threads: int,
        device: str,
        is_live: bool,
    ) -> None:
        self._settings, self._timer = settings, timer
        self._detectors = {
            camera: CameraDetector(
                camera, custom_detectors.get(camera), settings.models, threads, device
            )
            for camera in _CAMERAS
        }
        self._verifier = TrackVerifier(self._detectors, is_live)
        ids = itertools.count(1)
        self._references = {
            camera: _ReferenceFrame(Tracker(settings, ids, self._verifier)) for camera in _CAMERAS
        }
        self._last_frame_s: dict[Camera, float] = {}
        self._ground_moved_s = -math.inf

    def detect(self, pair: FramePair) -> dict[Camera, Detections]:
        with self._timer.measure_stage("detect"):
            detections = {
                camera: self._detectors[camera].detect_full_frame(frame)
                for camera, frame in pair.frames.items()
            }
        if pair.rig and len(detections) == 2:
            return fuse_detections(detections, pair.frames, pair.rig)
        return detections

    def update(self, pair: FramePair) -> list[Track]:
        with self._timer.measure_stage("trust"):
            for camera, frame in pair.frames.items():
                self._detectors[camera].update_health(pair.time_s, frame)
        reliabilities = {camera: each.reliability for camera, each in self._detectors.items()}
        sources = [
            CameraInput(
                camera,
                frame,
                self._detectors[camera].get_score_kind(frame),
                reliabilities[camera],
                compute_miss_weight(camera, reliabilities),
                pair.rig if camera == "visible" else None,
            )
            for camera, frame in pair.frames.items()
        ]
        groups = [(self._references[source.camera], [source]) for source in sources]
        if pair.rig:
            self._merge_trackers(pair.rig)
            groups = [(self._references["thermal"], sources)]
        for reference, group in groups:
            self._update_reference(reference, pair.time_s, group)
        with self._timer.measure_stage("verify"):
            verified = self._verifier.verify_due(pair.time_s)
        tracks = [t for r, group in groups for t in report_tracks(r.tracker, group, pair.time_s)]
        return tracks + report_changes(verified)

    def finish(self) -> list[Track]:
        with self._timer.measure_stage("verify"):
            return report_changes(self._verifier.finish())

    def _merge_trackers(self, rig: Rig) -> None:
        """When a rig is found in mid-flight, the visible camera's tracklets keep their ids."""
        thermal, visible = (reference.tracker for reference in self._references.values())
        if visible.tracklets:
            visible.filters.transform_state(rig.visible_to_thermal)
            thermal.merge_from(visible)

    def _update_reference(
        self, reference: _ReferenceFrame, time_s: float, sources: list[CameraInput]
    ) -> None:
        tracker = reference.tracker
        usable = [source for source in sources if self._is_usable(source, time_s)]
        if not usable:
            tracker.mark_coasting()
            return
        dt_s = 0.0 if reference.time_s is None else time_s - reference.time_s
        reference.time_s = time_s
        with self._timer.measure_stage("motion"):
            motion = self._estimate_motion(reference.motion, time_s, dt_s, usable)
        with self._timer.measure_stage("associate"):
            tracker.predict(time_s, dt_s, motion, usable[0])
        for source in usable:
            with self._timer.measure_stage("detect"):
                detection_pass = self._run_detector(tracker, source, time_s, motion)
            if detection_pass is not None:
                with self._timer.measure_stage("associate"):
                    tracker.observe(source, detection_pass)
        with self._timer.measure_stage("follow"):
            for source in usable:
                tracker.match_templates(source)
            if len(usable) == 2:
                _refine_parallax(tracker, *usable)

    def _is_usable(self, source: CameraInput, time_s: float) -> bool:
        """Return False for a blank frame, and for a frozen one while the ground moves."""
        is_stale = self._detectors[source.camera].freeze_detector.is_stale(
            time_s, self._ground_moved_s
        )
        return source.reliability >= MIN_RELIABILITY and not is_stale

    def _estimate_motion(
        self, compensator: MotionCompensator, time_s: float, dt_s: float, sources: list[CameraInput]
    ) -> MotionStep:
        # A repeated frame would measure zero motion.
        changed = [s for s in sources if not self._detectors[s.camera].freeze_detector.is_repeated]
        frames = {source.camera: source.frame for source in changed or sources}
        to_reference = {source.camera: source.homography_to_reference for source in sources}
        motion = compensator.update(time_s, dt_s, frames, to_reference)
        if motion.is_measured and motion.displacement_px > _MIN_GROUND_MOTION_PX:
            self._ground_moved_s = time_s
        return motion

    def _run_detector(
        self, tracker: Tracker, source: CameraInput, time_s: float, motion: MotionStep
    ) -> DetectionPass | None:
        detector, to_reference = self._detectors[source.camera], source.homography_to_reference
        homography = motion.homography
        if source.rig:
            homography = np.linalg.inv(to_reference) @ homography @ to_reference
        if motion.is_measured:
            detector.overlay_filter.apply_motion(homography)
        dt_s = time_s - self._last_frame_s.get(source.camera, time_s)
        self._last_frame_s[source.camera] = time_s
        settings, rate = self._settings, self._get_scan_rate(source, time_s)
        interval_s = settings.key_frame_s if source.camera == "thermal" else settings.sweep_s / 2
        detector.advance_schedule(
            source.frame,
            rate * dt_s / interval_s,
            rate * compute_new_fraction(homography, source.frame.size),
            has_missed_person(tracker, source.camera, time_s),
        )
        rois = select_rois(tracker, source, time_s, settings.key_frame_s)
        result = detector.detect_scheduled(source.frame, rois)
        if result is None:
            return None
        detector.overlay_filter.add_frame(source.frame.grey)
        return _remove_overlays(result, detector.overlay_filter, tracker, source)

    def _get_scan_rate(self, source: CameraInput, time_s: float) -> float:
        """Return 1, or down to 0.5 for a visible camera beside a reliable thermal one."""
        thermal_age_s = time_s - self._last_frame_s.get("thermal", -math.inf)
        if source.rig is None or thermal_age_s >= _THERMAL_TIMEOUT_S:
            return 1.0
        return 0.5 / max(self._detectors["thermal"].reliability, 0.5)


def _remove_overlays(
    detection_pass: DetectionPass, overlays: OverlayFilter, tracker: Tracker, source: CameraInput
) -> DetectionPass:
    """Drop detections of overlays, and end the tracklets that started on one."""
    for tracklet in tracker.tracklets:
        if (
            tracklet.is_screen_fixed
            and tracklet.detection_count > 1
            and tracklet.seen_by == (source.camera,)
            and overlays.is_overlay(tracklet.start_box, tracklet.score)
        ):
            tracklet.lifecycle = Lifecycle.OVERLAY
    has_moved = np.array([not tracklet.is_screen_fixed for tracklet in tracker.tracklets], bool)
    detections = detection_pass.detections
    iou = boxes.compute_iou(detections.boxes, tracker.get_boxes(source)[has_moved])
    is_kept = iou.max(1, initial=0) > _MIN_MOVING_TRACKLET_IOU
    is_kept |= detections.scores < _MIN_OVERLAY_SCORE
    for index in np.flatnonzero(~is_kept):
        is_kept[index] = not overlays.is_overlay(detections.boxes[index], detections.scores[index])
    return replace(detection_pass, detections=detections[is_kept])


def _refine_parallax(tracker: Tracker, thermal: CameraInput, visible: CameraInput) -> None:
    """Measure, once each, the visible position of the tracklets that only thermal detects."""
    rows = [
        row
        for row, tracklet in enumerate(tracker.tracklets)
        if tracklet.score > _MIN_PARALLAX_SCORE
        and tracklet.state == "detected"
        and not tracklet.is_parallax_refined
        and "visible" not in tracklet.seen_by
    ]
    if rows and visible.rig and visible.reliability > _MIN_PARALLAX_RELIABILITY:
        predicted = tracker.filters.boxes[rows]
        refined = refine_boxes(thermal.frame, visible.frame, visible.rig, predicted)
        offsets = boxes.get_centers(visible.to_reference(refined)) - boxes.get_centers(predicted)
        for row, offset in zip(rows, offsets, strict=True):
            tracklet = tracker.tracklets[row]
            tracklet.parallax, tracklet.is_parallax_refined = offset, True
