"""One camera's detector in a running search: its networks, scan schedule and image checks."""

import math
from functools import cached_property

import numpy as np

from warmtrace.core.detections import Detections
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.types import Boxes, ImageArray
from warmtrace.detection.custom import FrameDetector
from warmtrace.detection.loading import Networks, load_networks
from warmtrace.detection.overlay_filter import OverlayFilter
from warmtrace.detection.passes import DetectionPass, detect_part, detect_rois
from warmtrace.detection.photo import detect_photo
from warmtrace.detection.reliability import MIN_RELIABILITY, estimate_reliability
from warmtrace.detection.scheduler import ScanScheduler
from warmtrace.detection.scoring import ScoreKind
from warmtrace.detection.tiling import compute_scales
from warmtrace.imaging.frame_quality import FreezeDetector
from warmtrace.locate.scale import person_px

_HEALTH_INTERVAL_S = 0.5

# Scan schedule.
_NEW_FRACTION_PER_SCAN = 0.25  # so that ground is scanned four times as it crosses the image
_KEY_FRAMES_PER_SCAN: dict[Camera, int] = {"thermal": 3, "visible": 1}
_KEY_FRAMES_PER_LARGE_SCAN, _HALF_RESOLUTION_SCANS_PER_FULL_SCAN = 2, 3
_NOMINAL_PIXEL_COUNT, _MIN_INTERVAL_FACTOR = 640 * 512, 0.5  # smaller images are scanned sooner
_MIN_LARGE_PIXEL_COUNT = 1280 * 960
_MIN_HALF_RESOLUTION_LENGTH_PX = 14  # in the halved image; a smaller person's miss does not count

# The finest scale, from the expected length of a lying person. The margins are wide, because the
# ground may lie well above or below the level that the pose refers to.
_REDUCED_SCALES, _MIN_REDUCED_LENGTH_PX = (0.25, 0.5), 36
_ENLARGED_SCALE, _MAX_ENLARGED_LENGTH_PX = 1.5, 10


class CameraDetector:
    def __init__(
        self,
        camera: Camera,
        custom_detector: FrameDetector | None,
        models: str | None,
        threads: int,
        device: str,
    ) -> None:
        self.camera, self._custom_detector = camera, custom_detector
        self._network_options = (models, threads, device)
        self.overlay_filter = OverlayFilter()
        self.freeze_detector = FreezeDetector()
        self.reliability = 1.0
        self._health_s = -math.inf
        self._finest_scale = 1.0
        self._full_scan, self._half_resolution_scan = ScanScheduler(), ScanScheduler(0.0)

    @cached_property
    def networks(self) -> Networks:
        return load_networks(self.camera, *self._network_options)

    def get_score_kind(self, frame: Frame) -> ScoreKind:
        if frame.is_still:
            return "calibrated"
        return "custom" if self._custom_detector else "proposal"

    def get_image(self, frame: Frame) -> ImageArray:
        return frame.grey if self.camera == "thermal" else frame.color

    def update_health(self, time_s: float, frame: Frame) -> None:
        """Update the frozen-frame check and, at intervals, the reliability and the scale."""
        self.freeze_detector.update(time_s, frame)
        is_due = time_s - self._health_s >= _HEALTH_INTERVAL_S
        if is_due or frame.is_still or self.reliability < MIN_RELIABILITY:
            self.reliability = estimate_reliability(self.camera, frame.grey)
            self._finest_scale, self._health_s = _select_finest_scale(frame), time_s

    def detect_full_frame(self, frame: Frame) -> Detections:
        """Search one image as a photo. The scores are probabilities."""
        if self._custom_detector:
            return self._custom_detector(frame)
        return detect_photo(self.networks, self.get_image(frame))

    def advance_schedule(
        self, frame: Frame, key_frame_count: float, new_fraction: float, is_urgent: bool
    ) -> None:
        """Schedule scans for `key_frame_count` elapsed key frame intervals, or for new ground.

        `is_urgent` scans on every key frame, to recover a person whom ROI detection has lost.
        """
        pixel_count = frame.grey.size
        key_frame_count /= min(max(pixel_count / _NOMINAL_PIXEL_COUNT, _MIN_INTERVAL_FACTOR), 1)
        by_ground = new_fraction / _NEW_FRACTION_PER_SCAN
        if self._custom_detector:
            self._full_scan.add_due_scans(max(key_frame_count, by_ground))
        elif pixel_count * self._finest_scale**2 > _MIN_LARGE_PIXEL_COUNT:
            scan_count = max(key_frame_count / _KEY_FRAMES_PER_LARGE_SCAN, by_ground)
            self._half_resolution_scan.add_due_scans(scan_count)
            self._full_scan.add_due_scans(scan_count / _HALF_RESOLUTION_SCANS_PER_FULL_SCAN)
        else:
            interval = 1 if is_urgent else _KEY_FRAMES_PER_SCAN[self.camera]
            self._full_scan.add_due_scans(max(key_frame_count / interval, by_ground))

    def detect_scheduled(self, frame: Frame, rois: Boxes) -> DetectionPass | None:
        """Run the scan parts that are due, and ROI detection on the `rois` that they leave out."""
        if frame.is_still or self._custom_detector:
            if not frame.is_still and not self._full_scan.pop_due_indices(1):
                return None
            return DetectionPass.from_full_frame(self.detect_full_frame(frame), frame.size)
        passes = []
        for scheduler, scale, min_length_px in (
            (self._full_scan, self._finest_scale, 0),
            (self._half_resolution_scan, self._finest_scale / 2, _MIN_HALF_RESOLUTION_LENGTH_PX),
        ):
            scales = compute_scales(*frame.size, scale)
            for part in scheduler.pop_due_parts(frame.size, scales):
                network, image = self.networks.proposal, self.get_image(frame)
                passes.append(detect_part(network, image, part, scales, min_length_px / scale))
                rois = rois[~passes[-1].get_coverage_mask(rois)]
        if len(rois):
            passes.append(detect_rois(self.networks.proposal, self.get_image(frame), rois))
        return DetectionPass.concatenate(passes) if passes else None


def _select_finest_scale(frame: Frame) -> float:
    width, height = frame.size
    expected = person_px(frame.pose, frame.size, np.array([[width / 2, 0], [width / 2, height]]))
    if expected is None or not np.isfinite(expected).all():
        return 1.0
    for scale in _REDUCED_SCALES:
        if expected.min() * scale >= _MIN_REDUCED_LENGTH_PX:
            return scale
    return _ENLARGED_SCALE if expected.max() < _MAX_ENLARGED_LENGTH_PX else 1.0
