"""Kümmerle, Hinzmann, Vempati and Siegwart, "Real-Time Detection and Tracking of Multiple Humans
from High Bird's-Eye Views in the Visual and Infrared Spectrum".

The detector is a cascade of thermal blobs, thermal HOG and visible HOG. Between its runs,
adaptive BING updates a Kalman filter.
"""

import math
from functools import partial

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Box, Detections, Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.timer import StageTimer
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.imaging.frame_quality import is_textureless
from warmtrace.methods.base import format_missing_camera_error
from warmtrace.methods.common.linear_svm import LinearSvm, sigmoid
from warmtrace.methods.common.model_files import resolve_model_paths
from warmtrace.methods.common.reporting import clip_to_frame
from warmtrace.methods.kummerle import BUNDLED_MODEL_DIRECTORY, hog_classifier
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL, BingInput
from warmtrace.methods.kummerle.bing import WINDOW_CELLS
from warmtrace.methods.kummerle.blobs import detect_blobs
from warmtrace.methods.kummerle.hog_classifier import HOG, MIN_SCORE, THERMAL_MODEL, VISIBLE_MODEL
from warmtrace.methods.kummerle.tracker import BingTracker

_THERMAL_TIMEOUT_S = 2.0  # the visible camera may start first
_TIME_TOLERANCE_S = 1e-3  # timestamps are rounded


class Kummerle:
    def __init__(self, settings: KummerleSettings, timer: StageTimer) -> None:
        self._settings, self._timer = settings, timer
        file_names = (THERMAL_MODEL, VISIBLE_MODEL, BING_MODEL)
        paths = resolve_model_paths(
            "kummerle", file_names, settings.models, BUNDLED_MODEL_DIRECTORY
        )
        self._thermal_model = LinearSvm.load(paths[THERMAL_MODEL], HOG.descriptor_length)
        self._visible_model = LinearSvm.load(paths[VISIBLE_MODEL], HOG.descriptor_length)
        generic = LinearSvm.load(paths[BING_MODEL], WINDOW_CELLS**2)
        self._tracker = BingTracker(generic, settings, timer)
        self._thermal_size: tuple[int, int] | None = None
        self._start_s = math.inf
        self._last_thermal_s = self._last_detection_s = -math.inf

    def detect(self, pair: FramePair) -> dict[Camera, Detections]:
        if pair.thermal is None:
            self._require_thermal(pair, may_wait=False)
            return {}
        self._thermal_size = pair.thermal.size
        return {"thermal": self._run_detector(pair, pair.thermal)[0]}

    def update(self, pair: FramePair) -> list[Track]:
        self._start_s = min(self._start_s, pair.time_s)
        if (thermal := pair.thermal) is None:
            self._require_thermal(pair, may_wait=not (pair.visible and pair.visible.is_still))
            return self._report_tracks(pair)
        if thermal.is_still or thermal.size != self._thermal_size:
            self._tracker.clear_tracks()
            self._last_detection_s = -math.inf
        self._thermal_size, self._last_thermal_s = thermal.size, pair.time_s
        images = self._make_bing_input(pair, thermal)
        self._tracker.track_frame(pair.time_s, images)
        interval_s = self._settings.detect_every_s - _TIME_TOLERANCE_S
        if pair.time_s - self._last_detection_s >= interval_s:
            self._last_detection_s = pair.time_s
            self._tracker.apply_detections(images, *self._run_detector(pair, thermal))
        return self._report_tracks(pair)

    def _make_bing_input(self, pair: FramePair, thermal: Frame) -> BingInput:
        visible, rig = pair.visible, pair.rig
        is_enabled = self._settings.visible_objectness
        if is_enabled and visible and rig and not is_textureless(visible.grey):
            return BingInput(thermal.grey, (visible.grey, rig))
        return BingInput(thermal.grey)

    def _run_detector(self, pair: FramePair, thermal: Frame) -> tuple[Detections, Array]:
        """Return the detections, best first, and whether the visible stage raised each score."""
        detected, thermal_logits = self._run_thermal_stages(thermal.grey)
        visible_logits = self._run_visible_stage(pair, detected)
        scores = sigmoid(thermal_logits + visible_logits)
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] >= MIN_SCORE]
        detections = Detections(boxes.clip_to_image(detected, *thermal.size), scores)
        return detections[order], visible_logits[order] > 0

    def _run_thermal_stages(self, gray: ImageArray) -> tuple[Boxes, Array]:
        settings, model = self._settings, self._thermal_model
        with self._timer.measure_stage("blobs"):
            blobs = detect_blobs(
                gray, settings.threshold_step, settings.max_height_px, settings.max_blobs
            )
        with self._timer.measure_stage("thermal hog"):
            score_boxes = partial(hog_classifier.score_candidates, model, gray)
            detected, margins = hog_classifier.classify_blobs(
                score_boxes, blobs, settings, model.score_to_margin(MIN_SCORE)
            )
        return detected, model.compute_logits(margins)

    def _run_visible_stage(self, pair: FramePair, detected: Boxes) -> Array:
        grid_side = self._settings.samples_across
        if not (pair.visible and pair.rig and grid_side and len(detected)):
            return np.zeros(len(detected))
        with self._timer.measure_stage("visible hog"):
            mapped = pair.rig.boxes_to_visible(detected)
            scales = boxes.get_sizes(mapped)[:, 1] / boxes.get_sizes(detected)[:, 1]
            spacings_px = self._settings.sample_spacing_px * scales
            return hog_classifier.compute_visible_logits(
                self._visible_model, pair.visible.grey, mapped, grid_side, spacings_px
            )

    def _require_thermal(self, pair: FramePair, may_wait: bool) -> None:
        """A rig implies a thermal camera, however late its frames start."""
        is_waiting = may_wait and pair.time_s - self._start_s < _THERMAL_TIMEOUT_S
        if self._thermal_size is None and pair.rig is None and not is_waiting:
            raise InputError(format_missing_camera_error("kummerle"))

    def _report_tracks(self, pair: FramePair) -> list[Track]:
        tracklets, filters = self._tracker.tracklets, self._tracker.filters
        if not tracklets:
            return []
        current = filters.boxes
        if pair.thermal is None:
            age_s = pair.time_s - self._last_thermal_s
            if age_s > self._settings.lost_after_s:
                return []
            current = current + np.tile(filters.mean[:, 2:], 2) * age_s
        thermal_boxes = clip_to_frame(current, pair.thermal)
        visible_boxes: list[Box | None] = [None] * len(tracklets)
        if pair.visible and pair.rig:
            visible_boxes = clip_to_frame(pair.rig.boxes_to_visible(current), pair.visible)
        return [
            Track(
                tracklet.id,
                tracklet.score,
                tracklet.state if pair.thermal else "coasting",
                thermal_box,
                visible_box,
                ("thermal", "visible") if tracklet.is_seen_in_visible else ("thermal",),
                tracklet.detection_score if pair.thermal else 0.0,
            )
            for tracklet, thermal_box, visible_box in zip(
                tracklets, thermal_boxes, visible_boxes, strict=True
            )
            if thermal_box or visible_box
        ]
