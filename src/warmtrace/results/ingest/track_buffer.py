"""The recorder's in-memory state of one track while it is being reported."""

import math
from datetime import datetime
from typing import NamedTuple

import numpy as np

from warmtrace.core.detections import Box, Track
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose
from warmtrace.core.types import ImageArray
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import has_loop, read_crop_qualities
from warmtrace.storage.tracks import Spans, TrackRow, read_spans

_MAX_SPAN_GAP_S = 1.0
_LOOP_INTERVAL_S = 0.2
_LOOP_LENGTHS = range(3, 13)  # frames
_TIME_TOLERANCE_S = 1e-6


class Observation(NamedTuple):
    time_s: float
    pose: Pose | None
    image_size: tuple[int, int]
    box: Box


def merge_spans(first: Spans, second: Spans) -> Spans:
    """Return the union of two tracks' spans."""
    merged: Spans = []
    for start_s, end_s in sorted(first + second):
        if merged and start_s - merged[-1][1] <= _MAX_SPAN_GAP_S:
            merged[-1][1] = max(merged[-1][1], end_s)
        else:
            merged.append([start_s, end_s])
    return merged


class TrackBuffer:
    def __init__(self, key: int, track: Track) -> None:
        self.key = key
        self.track = track  # its last report
        self.last_report_s = 0.0
        self.spans: Spans = []
        self.saved_quality: dict[Camera, float] = {"thermal": 0.0, "visible": 0.0}  # of its crops
        self.first_frames: dict[Camera, int] = {}  # a lower bound on the frames of its boxes
        self.last_observation: Observation | None = None
        self.last_fix_s = -math.inf
        self._first_clock: datetime | None = None
        self._last_clock: datetime | None = None
        self._loop_frames: list[ImageArray] = []
        self._loop_camera: Camera | None = None
        self._next_loop_frame_s = -math.inf  # infinite once the loop is complete

    def restore_state(self, db: Database) -> None:
        """Reload the stored state, after the buffer was released or another track was joined."""
        self.spans = read_spans(db, self.key)
        if self.spans:
            self.first_frames = {"thermal": 0, "visible": 0}
        self.saved_quality |= read_crop_qualities(db, self.key)
        if has_loop(db, self.key):
            self._next_loop_frame_s = math.inf

    def extend_spans(self, time_s: float, pose: Pose | None) -> None:
        if self.spans and time_s - self.spans[-1][1] <= _MAX_SPAN_GAP_S:
            self.spans[-1][1] = time_s
        else:
            self.spans.append([time_s, time_s])
        if pose is not None and pose.clock is not None:
            self._last_clock = pose.clock
            self._first_clock = self._first_clock or pose.clock

    def record_observation(self, time_s: float, camera: Camera, frame: Frame, box: Box) -> None:
        """Keep the observation for the track's final fix, and sample its animation loop."""
        last = self.last_observation
        if last is None:
            self.last_fix_s = time_s  # the first fix is taken with the first crop
        # Of two cameras in one pair, the first that has a pose is used.
        if last is None or last.time_s < time_s or last.pose is None:
            self.last_observation = Observation(time_s, frame.pose, frame.size, box)
        if time_s >= self._next_loop_frame_s and camera == min(self.track.seen_by, default=camera):
            if camera != self._loop_camera:  # thermal takes over once it has detected the track
                self._loop_camera, self._loop_frames = camera, []
            self._loop_frames.append(jpeg.crop_loop_frame(frame.grey, box))
            is_complete = len(self._loop_frames) == _LOOP_LENGTHS[-1]
            next_s = time_s + _LOOP_INTERVAL_S - _TIME_TOLERANCE_S
            self._next_loop_frame_s = math.inf if is_complete else next_s

    def take_loop(self, has_ended: bool) -> bytes | None:
        """Return the loop as one JPEG strip, once, when it is complete or the track has ended."""
        is_ready = has_ended or self._next_loop_frame_s == math.inf
        if not is_ready or len(self._loop_frames) not in _LOOP_LENGTHS:
            return None
        strip, self._loop_frames = np.hstack(self._loop_frames), []
        return jpeg.encode_jpeg(strip)

    def to_row(self, min_listed_score: float) -> TrackRow:
        track, temperature = self.track, self.track.temperature
        return TrackRow(
            self.key,
            float(track.score),
            track.seen_by,
            self.spans,
            self._first_clock.isoformat() if self._first_clock else None,
            self._last_clock.isoformat() if self._last_clock else None,
            is_withdrawn=bool(track.overlay),
            is_weak=bool(track.score < min_listed_score and not track.is_clue),
            is_clue=track.is_clue,
            color=track.color,
            peak_temperature_c=float(temperature.peak_c) if temperature else None,
            background_temperature_c=float(temperature.background_c) if temperature else None,
        )
