"""Running the verifier network on the best views of the tracklets that could be listed."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.detection.detector import CameraDetector
from warmtrace.detection.verifier import Crop
from warmtrace.tracking.accumulator import VERIFIED_VIEW_COUNT, VerifiedView
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.tracklet import MAX_VERIFIED_PROBABILITY, Lifecycle, Tracklet

# Which tracklets: outside these score ranges, a verification seldom changes the tier.
FIRST_SCORE_RANGE = (0.04, MAX_VERIFIED_PROBABILITY)
FURTHER_SCORE_RANGE = (0.1, 0.8)

# Which views. Quality is the proposal score, reduced for a box at the image border.
_MIN_QUALITY = 0.1
_TRUNCATED_QUALITY_FACTOR = 0.4
_BETTER_QUALITY_MARGIN = 0.15

# When. Candidate views are collected for this long, so that the best is verified.
_FIRST_DELAY_S, _FURTHER_DELAY_S = 0.35, 0.7
_DELAY_GROWTH = 3  # per verified view beyond the first `VERIFIED_VIEW_COUNT`


@dataclass(slots=True)
class _Candidate:
    """The best unverified view of one tracklet in one camera."""

    crop: Crop
    quality: float
    due_s: float


class TrackVerifier:
    """With `is_live`, the network runs on a worker thread and results arrive in a later update."""

    def __init__(self, detectors: Mapping[Camera, CameraDetector], is_live: bool) -> None:
        self._detectors = detectors
        self._executor = ThreadPoolExecutor(1, "verifier") if is_live else None
        self._candidates: dict[tuple[Tracklet, Camera], _Candidate] = {}
        self._running: dict[tuple[Tracklet, Camera], Future[VerifiedView]] = {}

    def offer_view(
        self, tracklet: Tracklet, source: CameraInput, time_s: float, box: Array, score: float
    ) -> None:
        """Keep the crop of a detection if it is the tracklet's best unverified view."""
        camera, verified = source.camera, tracklet.accumulators[source.camera].verified_views
        if source.score_kind != "proposal" or (
            verified and tracklet.score > FURTHER_SCORE_RANGE[1]
        ):
            return
        held = self._candidates.get((tracklet, camera))
        min_quality = held.quality if held else _MIN_QUALITY
        if score > min_quality and source.is_truncated(box[None])[0]:
            score *= _TRUNCATED_QUALITY_FACTOR
        if score <= min_quality:
            return
        detector = self._detectors[camera]
        crop = detector.networks.verifier.extract_crop(detector.get_image(source.frame), box)
        due_s = held.due_s if held else time_s + _get_delay_s(len(verified))
        self._candidates[tracklet, camera] = _Candidate(crop, score, due_s)

    def verify_due(self, time_s: float) -> list[Tracklet]:
        """Verify the views that are due, and return the tracklets that have received a result."""
        changed = []
        for key, candidate in list(self._candidates.items()):
            if time_s < candidate.due_s or key in self._running:
                continue
            tracklet, camera = key[0].successor, key[1]
            if _is_worth_verifying(tracklet, camera, candidate.quality):
                del self._candidates[key]
                if self._executor:
                    self._running[key] = self._executor.submit(self._verify, camera, candidate)
                else:
                    tracklet.record_verification(camera, self._verify(camera, candidate))
                    changed.append(tracklet)
            elif tracklet.lifecycle.is_terminal:
                del self._candidates[key]
        return changed + self._collect_results(k for k, f in self._running.items() if f.done())

    def finish(self) -> list[Tracklet]:
        """Verify every remaining view that is worth it, and wait for the results."""
        changed = self._collect_results(self._running)
        if self._executor:
            self._executor.shutdown()
            self._executor = None
        while verified := self.verify_due(math.inf):  # a result can change the primary camera
            changed += verified
        return changed

    def _verify(self, camera: Camera, candidate: _Candidate) -> VerifiedView:
        logits, _ = self._detectors[camera].networks.verifier.verify([candidate.crop])
        return VerifiedView(candidate.quality, float(logits[0]))

    def _collect_results(self, keys: Iterable[tuple[Tracklet, Camera]]) -> list[Tracklet]:
        changed = []
        for key in list(keys):
            changed.append(key[0].successor)
            changed[-1].record_verification(key[1], self._running.pop(key).result())
        return changed


def _get_delay_s(verified_count: int) -> float:
    if verified_count == 0:
        return _FIRST_DELAY_S
    return _FURTHER_DELAY_S * _DELAY_GROWTH ** max(verified_count - VERIFIED_VIEW_COUNT + 1, 0)


def _is_worth_verifying(tracklet: Tracklet, camera: Camera, quality: float) -> bool:
    if tracklet.lifecycle is Lifecycle.OVERLAY:
        return False
    score, verified = tracklet.probability, tracklet.accumulators[camera].verified_views
    if not tracklet.accumulators[tracklet.primary_camera].verified_views:
        low, high = FIRST_SCORE_RANGE
        return camera == tracklet.primary_camera and low <= score <= high
    low, high = FURTHER_SCORE_RANGE
    # A much better view can overturn a rejection: the person may have been occluded.
    best_quality = max((view.quality for view in verified), default=math.inf)
    return score <= high and (score >= low or quality >= best_quality + _BETTER_QUALITY_MARGIN)
