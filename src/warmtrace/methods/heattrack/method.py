"""HeatTrack: chapters 3 and 4 of Flynn, "Multi-Modal People Detection from Aerial Video".

A thermal segmenter guides a DPM. A motion-compensated Kalman filter then takes thermal
measurements, or a visible tracker's when there are none.
"""

import itertools
import logging
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections, Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.timer import StageTimer
from warmtrace.imaging.frame_quality import is_textureless
from warmtrace.methods.common.reporting import clip_to_frame
from warmtrace.methods.heattrack.detector import GuidedDetector, is_in_frame
from warmtrace.methods.heattrack.segmenters import get_opencv_contrib
from warmtrace.methods.heattrack.tracker import CAMERA_TIMEOUT_S, HeatTracker, TrackerInput
from warmtrace.methods.heattrack.visible_trackers import OPENCV_NAMES

_START_CAMERA_TIMEOUT_S = 2.0
_TIME_TOLERANCE_S = 1e-3  # timestamps are rounded
_CAMERAS: tuple[Camera, ...] = ("thermal", "visible")

log = logging.getLogger(__name__)


class _DetectionGroup(NamedTuple):
    camera: Camera  # whose pixels the boxes are in
    detections: Detections
    seen_by: tuple[Camera, ...]


class HeatTrack:
    def __init__(self, settings: HeatTrackSettings, timer: StageTimer) -> None:
        self._settings, self._timer = settings, timer
        if settings.visible_tracker in OPENCV_NAMES:
            get_opencv_contrib(OPENCV_NAMES[settings.visible_tracker])
        self._detector = GuidedDetector(settings)
        self._ids = itertools.count(1)
        self._sizes: dict[Camera, tuple[int, int]] = {}
        self._pending_boxes = np.array(settings.start_boxes, float).reshape(-1, 4)
        self._start_s = math.inf
        self._reset_trackers()

    def _reset_trackers(self) -> None:
        # The visible camera has its own tracker only while there is no rig.
        self._trackers = {c: HeatTracker(self._settings, self._ids, self._timer) for c in _CAMERAS}
        self._last_frame_s: dict[Camera, float] = defaultdict(lambda: -math.inf)
        self._last_search_s: dict[str, float] = defaultdict(lambda: -math.inf)

    def detect(self, pair: FramePair) -> dict[Camera, Detections]:
        groups, results = self._detect_groups(pair), {}
        for camera, frame in pair.frames.items():
            merged = Detections.concatenate([g.detections for g in groups if g.camera == camera])
            results[camera] = Detections(
                boxes.clip_to_image(merged.boxes, *frame.size), merged.scores
            )
        return results

    def _detect_groups(self, pair: FramePair) -> list[_DetectionGroup]:
        thermal, visible, rig = pair.thermal, _get_usable_visible(pair), pair.rig
        regions = self._segment_thermal(thermal)
        if not (thermal and visible and rig):
            groups = [_DetectionGroup("thermal", regions, ("thermal",))] if thermal else []
            if visible:
                detections = self._search_full_frame(visible)
                groups.append(_DetectionGroup("visible", detections, ("visible",)))
            return groups
        with self._timer.measure_stage("parts model"):
            detections = self._detector.confirm_regions(visible, rig, regions)[0]
        seen_by = _CAMERAS
        if not (detections.scores >= self._settings.birth_score).any():
            detections, seen_by = self._search_full_frame(visible), ("visible",)
        mapped = Detections(rig.boxes_to_thermal(detections.boxes), detections.scores)
        is_in_thermal = is_in_frame(mapped.boxes, thermal)
        is_in_visible = is_in_frame(rig.boxes_to_visible(regions.boxes), visible)
        return [
            _DetectionGroup("thermal", mapped[is_in_thermal], seen_by),
            _DetectionGroup("visible", detections[~is_in_thermal], seen_by),
            _DetectionGroup("thermal", regions[~is_in_visible], ("thermal",)),
        ]

    def update(self, pair: FramePair) -> list[Track]:
        self._start_s = min(self._start_s, pair.time_s)
        self._reset_on_size_change(pair)
        if any(frame.is_still for frame in pair.frames.values()) and not self._settings.start_boxes:
            return self._report_still(pair)
        visible = _get_usable_visible(pair)
        if pair.thermal:
            self._last_frame_s["thermal"] = pair.time_s
        if visible:
            self._last_frame_s["visible"] = pair.time_s
        steps: dict[Camera, TrackerInput] = {}
        if pair.rig:
            steps["thermal"] = TrackerInput(pair.time_s, pair.thermal, visible, pair.rig)
            self._transfer_visible_tracks(pair.rig)
        else:
            if pair.thermal:
                steps["thermal"] = TrackerInput(pair.time_s, pair.thermal, None, None)
            if pair.visible:
                steps["visible"] = TrackerInput(pair.time_s, None, visible, None)
        for plane, step in steps.items():
            self._track_step(self._trackers[plane], step)
        self._start_user_tracks(pair, steps)
        return [t for plane, step in steps.items() for t in self._report_tracks(pair, plane, step)]

    def _reset_on_size_change(self, pair: FramePair) -> None:
        sizes = {camera: frame.size for camera, frame in pair.frames.items()}
        if any(self._sizes.get(camera, size) != size for camera, size in sizes.items()):
            trackers = self._trackers.values()
            if any(t.is_user_defined for tracker in trackers for t in tracker.tracklets):
                message = "the image size changed at %.1f s: start_boxes are no longer followed"
                log.warning(message, pair.time_s)
            self._reset_trackers()
        self._sizes |= sizes

    def _track_step(self, tracker: HeatTracker, step: TrackerInput) -> None:
        """Figure 4.1 of the thesis."""
        if not tracker.predict_tracks(step):
            return
        regions = unmatched = self._segment_thermal(step.thermal)
        if step.thermal:
            unmatched = regions[~tracker.associate_detections(step, regions, "thermal")]
        if not self._settings.start_boxes:
            self._start_thermal_tracks(tracker, step, unmatched)
            has_searched = self._run_guided_search(tracker, step, regions)
            self._run_full_frame_search(tracker, step)
            if has_searched:
                tracker.record_unconfirmed(step)
        tracker.run_visible_trackers(step)

    def _start_thermal_tracks(
        self, tracker: HeatTracker, step: TrackerInput, regions: Detections
    ) -> None:
        """Where the visible camera cannot confirm a region, the segmenter alone starts a track."""
        if step.rig and self._is_camera_present("visible", step.time_s):
            mapped = step.rig.boxes_to_visible(regions.boxes)
            regions = regions[~boxes.is_center_inside(mapped, *self._sizes["visible"])]
        tracker.confirm_or_start_tracks(step, regions, "thermal", "thermal")

    def _run_guided_search(
        self, tracker: HeatTracker, step: TrackerInput, regions: Detections
    ) -> bool:
        """Return whether the search was due and possible."""
        visible, rig = step.visible, step.rig
        if not (visible and rig and len(regions)):
            return False
        if not self._claim_search("guided", self._settings.detect_every_s, step.time_s):
            return False
        with self._timer.measure_stage("parts model"):
            confirmed, indices = self._detector.confirm_regions(visible, rig, regions)
        if self._settings.segmenter == "threshold":  # a hot region may be any part of a body
            detections = Detections(rig.boxes_to_thermal(confirmed.boxes), confirmed.scores)
            tracker.confirm_or_start_tracks(step, detections, "visible", "visible")
        else:
            detections = Detections(regions.boxes[indices], confirmed.scores)
            tracker.confirm_or_start_tracks(step, detections, "visible", "thermal")
        for box in regions.boxes[indices]:
            if tracklet := tracker.find_overlapping_track(box):
                tracklet.seen_by.add("thermal")
        return True

    def _run_full_frame_search(self, tracker: HeatTracker, step: TrackerInput) -> None:
        """Find people who have no thermal signature (sections 3.1 and 5.1)."""
        interval_s = self._settings.whole_search_every_s
        if step.visible and self._claim_search("full frame", interval_s, step.time_s):
            detections = self._search_full_frame(step.visible)
            unmatched = detections[~tracker.associate_detections(step, detections, "visible")]
            mapped = Detections(step.from_visible(unmatched.boxes), unmatched.scores)
            tracker.confirm_or_start_tracks(step, mapped, "visible", "visible")

    def _segment_thermal(self, thermal: Frame | None) -> Detections:
        with self._timer.measure_stage("segmenter"):
            return self._detector.segment_thermal(thermal) if thermal else Detections.empty()

    def _search_full_frame(self, visible: Frame) -> Detections:
        with self._timer.measure_stage("parts model"):
            return self._detector.search_full_frame(visible)

    def _is_camera_present(self, camera: Camera, time_s: float) -> bool:
        return time_s - self._last_frame_s[camera] <= CAMERA_TIMEOUT_S

    def _claim_search(self, name: str, interval_s: float, time_s: float) -> bool:
        """Return whether the search `name` is due, and if so restart its interval."""
        if is_due := time_s - self._last_search_s[name] >= interval_s - _TIME_TOLERANCE_S:
            self._last_search_s[name] = time_s
        return is_due

    def _transfer_visible_tracks(self, rig: Rig) -> None:
        """Once there is a rig, move the visible tracker's tracks into the thermal plane."""
        target, source = self._trackers["thermal"], self._trackers["visible"]
        if not source.tracklets:
            return
        for tracklet in source.tracklets:
            tracklet.reference_to_current = rig.visible_to_thermal @ tracklet.reference_to_current
            tracklet.box = rig.boxes_to_thermal(tracklet.box[None])[0]
            tracklet.appearance.box_at_latest_frame = tracklet.box
            if tracklet.is_user_defined or not target.find_overlapping_track(tracklet.box):
                target.tracklets.append(tracklet)
        self._trackers["visible"] = HeatTracker(self._settings, self._ids, self._timer)

    def _start_user_tracks(self, pair: FramePair, steps: dict[Camera, TrackerInput]) -> None:
        camera, start_s = self._settings.start_camera, self._settings.start_s
        pending = self._pending_boxes
        if len(pending) == 0 or pair.time_s < start_s - _TIME_TOLERANCE_S:
            return
        if (frame := pair.frames.get(camera)) is None:
            if pair.time_s > max(start_s, self._start_s) + _START_CAMERA_TIMEOUT_S:
                raise InputError(
                    f"start_boxes are for the {camera} camera, which is absent: set start_camera"
                )
            return
        if not is_in_frame(pending, frame).all():
            width, height = frame.size
            raise InputError(f"a start box lies outside the {camera} image of {width}x{height} px")
        plane = camera if camera in steps else "thermal"
        for box in pending if camera == "thermal" else steps[plane].from_visible(pending):
            self._trackers[plane].start_track(steps[plane], box, camera).is_user_defined = True
        self._pending_boxes = pending[:0]

    def _report_tracks(self, pair: FramePair, plane: Camera, step: TrackerInput) -> list[Track]:
        visible_frame = pair.visible if pair.rig or plane == "visible" else None
        tracks = []
        for tracklet in self._trackers[plane].tracklets:
            (thermal,) = clip_to_frame(tracklet.box[None], step.thermal)
            (visible,) = clip_to_frame(step.get_visible_box(tracklet)[None], visible_frame)
            if thermal or visible:
                seen_by = tuple(camera for camera in _CAMERAS if camera in tracklet.seen_by)
                status = tracklet.id, tracklet.score, tracklet.state
                tracks.append(Track(*status, thermal, visible, seen_by, tracklet.detection_score))
        return tracks

    def _report_still(self, pair: FramePair) -> list[Track]:
        """Each detection is its own track, since the next still may show other ground."""
        tracks = []
        for camera, detections, seen_by in self._detect_groups(pair):
            detections = detections[detections.scores >= self._settings.birth_score]
            thermal_frame, visible_frame, visible_boxes = None, pair.visible, detections.boxes
            if camera == "thermal":
                thermal_frame, visible_frame = pair.thermal, pair.visible if pair.rig else None
                if pair.rig:
                    visible_boxes = pair.rig.boxes_to_visible(detections.boxes)
            tracks += [
                Track(next(self._ids), score, "detected", thermal, visible, seen_by, score)
                for score, thermal, visible in zip(
                    detections.scores.tolist(),
                    clip_to_frame(detections.boxes, thermal_frame),
                    clip_to_frame(visible_boxes, visible_frame),
                    strict=True,
                )
            ]
        return tracks


def _get_usable_visible(pair: FramePair) -> Frame | None:
    return pair.visible if pair.visible and not is_textureless(pair.visible.grey) else None
