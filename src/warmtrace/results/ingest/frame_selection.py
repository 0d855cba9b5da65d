"""Selecting the few frames to store, and cropping the tracks from them."""

from dataclasses import dataclass
from typing import NamedTuple

from warmtrace.core.detections import Box, Track
from warmtrace.core.frame import Camera, Frame
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.ingest.geolocation import Geolocator
from warmtrace.results.thresholds import LOW_SCORE
from warmtrace.storage import jpeg
from warmtrace.storage.images import CropRow, ImageKey, ImageRow
from warmtrace.storage.keys import make_track_key


class _SelectionRule(NamedTuple):
    quality_weight: float
    min_gain: float  # a stored view is replaced only by one of this many times its quality
    # A later view is preferred down to this fraction of the best, as more tracks share its frame.
    min_fraction: float


_DEFAULT_RULE = _SelectionRule(quality_weight=1.0, min_gain=1.25, min_fraction=0.75)
_LOW_SCORE_RULE = _SelectionRule(quality_weight=0.5, min_gain=2.5, min_fraction=0.5)

# View quality: the detection score, weighted down near the border, where a box is truncated.
_BASE_QUALITY = 0.02
_BORDER_WEIGHT = 0.3
_WEIGHT_PER_BORDER_DISTANCE = 5  # the distance is a fraction of the image's side

_SMALL_CONTEXT_PX = {"thermal": 320, "visible": 640}
_MAX_HELD_PIXELS = 12_000_000
_FULL_RESOLUTION_QUALITY = 85


@dataclass(frozen=True, eq=False, slots=True)
class CandidateFrame:
    """A frame that may be stored, with all tracks in it."""

    camera: Camera
    frame: Frame
    time_s: float
    tracks: list[Track]


@dataclass(frozen=True, slots=True)
class SelectedView:
    candidate: CandidateFrame
    box: Box
    quality: float
    is_low_score: bool
    best_quality: float  # of all views offered since the last flush


class FrameSelector:
    """Holds each track's best frame since the last flush. Encoding is deferred until then."""

    def __init__(self, run_id: int, geolocator: Geolocator, min_listed_score: float) -> None:
        self.views: dict[tuple[int, Camera], SelectedView] = {}  # by track id and camera
        self._overviews: list[CandidateFrame] = []
        self._run_id = run_id
        self._geolocator = geolocator
        self._min_listed_score = min_listed_score

    def offer_view(
        self, candidate: CandidateFrame, track: Track, box: Box, saved_quality: float
    ) -> None:
        width, height = candidate.frame.size
        x, y = (box[0] + box[2]) / 2 / width, (box[1] + box[3]) / 2 / height
        if not (0 <= x <= 1 and 0 <= y <= 1):
            return
        weight = min(1.0, _BORDER_WEIGHT + _WEIGHT_PER_BORDER_DISTANCE * min(x, 1 - x, y, 1 - y))
        is_low_score = track.score < LOW_SCORE
        rule = _LOW_SCORE_RULE if is_low_score else _DEFAULT_RULE
        quality = (_BASE_QUALITY + track.detection_score) * weight * rule.quality_weight
        selected = self.views.get((track.id, candidate.camera))
        best_quality = selected.best_quality if selected else 0.0
        if quality > max(rule.min_gain * saved_quality, rule.min_fraction * best_quality):
            self.views[track.id, candidate.camera] = SelectedView(
                candidate, box, quality, is_low_score, max(quality, best_quality)
            )

    def has_view(self, track_id: int, camera: Camera) -> bool:
        return (track_id, camera) in self.views

    def add_overview(self, candidate: CandidateFrame) -> None:
        """Select a frame for the ground that it shows, regardless of its tracks."""
        self._overviews.append(candidate)

    def is_over_memory_limit(self) -> bool:
        candidates = {view.candidate for view in self.views.values()}.union(self._overviews)
        return sum(candidate.frame.grey.size for candidate in candidates) > _MAX_HELD_PIXELS

    def encode_rows(self) -> tuple[list[ImageRow], list[CropRow]]:
        is_small = dict.fromkeys(self._overviews, False)
        crops = []
        for (track_id, camera), view in self.views.items():
            is_small[view.candidate] = is_small.get(view.candidate, True) and view.is_low_score
            frame, key = view.candidate.frame, make_track_key(self._run_id, track_id)
            region, data = jpeg.encode_crop(jpeg.get_display_image(camera, frame), view.box)
            crops.append(CropRow(key, camera, frame.number, view.box, region, view.quality, data))
        return [self._encode_image(*item) for item in is_small.items()], crops

    def clear(self) -> None:
        self.views, self._overviews = {}, []

    def _encode_image(self, candidate: CandidateFrame, is_small: bool) -> ImageRow:
        camera, frame = candidate.camera, candidate.frame
        image = jpeg.get_display_image(camera, frame)
        max_side_px = _SMALL_CONTEXT_PX[camera] if is_small else jpeg.CONTEXT_PX
        boxes = {
            make_track_key(self._run_id, track.id): box
            for track in candidate.tracks
            if (box := track.get_box(camera)) is not None
        }
        full_resolution_jpeg = None
        if frame.is_still and max(frame.size) > max_side_px and self._has_listed_track(candidate):
            full_resolution_jpeg = jpeg.encode_jpeg(image, _FULL_RESOLUTION_QUALITY)
        return ImageRow(
            ImageKey(self._run_id, camera, frame.number),
            candidate.time_s,
            sanitize_text(frame.file_name),
            frame.size,
            is_small,
            frame.pose,
            None if is_small else self._geolocator.compute_ground_grid(frame),
            boxes,
            jpeg.encode_jpeg(jpeg.downscale_image(image, max_side_px)),
            full_resolution_jpeg,
        )

    def _has_listed_track(self, candidate: CandidateFrame) -> bool:
        return any(
            track.get_box(candidate.camera) is not None
            and (track.is_clue or track.score >= self._min_listed_score)
            for track in candidate.tracks
        )
