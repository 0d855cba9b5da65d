"""A few seconds of both cameras' video, held at reduced resolution."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame
from warmtrace.core.rig import Rig, Size
from warmtrace.core.types import Array
from warmtrace.footage.source import Source
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.motion.interpolation import make_similarity
from warmtrace.registration.geometry import prepend_transform
from warmtrace.registration.image_pair import REFERENCE_SIDE_PX, CameraImage, ImagePair
from warmtrace.registration.motion_path import MotionPath, measure_motion_path

_REDUCED_SIDE_PX = 480
_MIN_FRAME_INTERVAL_S = 0.024  # faster video is subsampled
_MAX_READ_AHEAD_FRAMES = 45  # a later start is reached by seeking
_DEFAULT_FPS = 30
_START_TOLERANCE_S = 1e-3
_VELOCITY_INTERVAL_S = 0.2
_ROTATION_RADIUS_PX = 250  # converts rotation and zoom rates to pixels per second
_TIMING_STD_FRAMES = 0.25


def read_frames(source: Source, start_s: float) -> Iterator[Frame]:
    """The frames that can be decoded. The search reports any damage."""
    with suppress(InputError):
        yield from source.read_frames(start_s)


@dataclass(frozen=True, eq=False)
class FrameSequence:
    """One camera's consecutive images: at least one, and all of one size."""

    sample_frame: Frame  # one nearby frame in full, for its color and metadata
    times_s: Array
    images: list[CameraImage]
    full_size_indices: list[int]  # of the images that are large enough to fit a rig to

    @property
    def size(self) -> Size:
        return self.sample_frame.size

    @property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.times_s))) if len(self.times_s) > 1 else 1.0

    def find_nearest(self, times_s: Array | float) -> Array:
        return np.abs(np.subtract.outer(times_s, self.times_s)).argmin(-1)

    @cached_property
    def path(self) -> MotionPath:
        return measure_motion_path(self.times_s, self.images)

    @cached_property
    def velocities(self) -> Array:
        """Those of `measure_velocities` that are valid, at regular intervals."""
        starts_s = np.arange(self.path.times_s[0], self.path.times_s[-1], _VELOCITY_INTERVAL_S)[:-1]
        velocities, is_valid = self.measure_velocities(starts_s, starts_s + _VELOCITY_INTERVAL_S)
        return velocities[is_valid]

    def measure_velocities(self, starts_s: Array, ends_s: Array) -> tuple[Array, Array]:
        """Complex translation and rotation-zoom rates, (n, 2), in pixels per second of a 640x512
        image; and which are valid."""
        translation, log_factor, is_valid = self.path.get_motion(starts_s, ends_s)
        translation *= REFERENCE_SIDE_PX / compute_mean_side(self.size)
        motion_px = np.c_[translation, log_factor * _ROTATION_RADIUS_PX]
        return motion_px / (ends_s - starts_s)[:, None], is_valid


class _Entry(NamedTuple):
    time_s: float
    image: CameraImage
    is_full_size: bool


class SequenceReader:
    """Reads frame sequences, and decodes no frame twice while the start times increase.

    One image every `full_size_interval_s` keeps up to `max_side_px`; the rest are reduced.
    """

    def __init__(self, source: Source, max_side_px: int, full_size_interval_s: float) -> None:
        self._source = source
        self._max_side_px, self._full_size_interval_s = max_side_px, full_size_interval_s
        self._frames: Iterator[Frame] = iter(())
        self._entries: list[_Entry] = []
        self._last_frame: Frame | None = None
        self._start_s = math.inf
        self._last_full_size_s = -math.inf

    def read(self, start_s: float, end_s: float, min_count: int = 1) -> FrameSequence | None:
        """From `start_s` to `end_s`, or further if that gives fewer than `min_count` frames."""
        start_s = max(start_s, 0.0)
        if not self._can_continue(start_s):
            self._frames = read_frames(self._source, start_s)
            self._entries, self._last_frame, self._last_full_size_s = [], None, -math.inf
        self._start_s = start_s
        first_s = start_s - _START_TOLERANCE_S
        entries = self._entries = [entry for entry in self._entries if entry.time_s >= first_s]
        while len(entries) < min_count or entries[-1].time_s < end_s - _START_TOLERANCE_S:
            frame = next(self._frames, None)
            if frame is None:
                break
            if self._last_frame and frame.size != self._last_frame.size:
                self._frames, self._start_s = iter(()), math.inf
                break
            is_skipped = self._last_frame is not None and frame.time_s < first_s
            self._last_frame = frame
            if entries and frame.time_s - entries[-1].time_s < _MIN_FRAME_INTERVAL_S:
                continue
            if not is_skipped:
                entries.append(self._make_entry(frame))
        if not entries or self._last_frame is None:
            return None
        count = max(sum(entry.time_s < end_s for entry in entries) + 1, min_count)
        times_s, images, is_full_size = zip(*entries[:count], strict=True)
        indices = np.flatnonzero(is_full_size).tolist()
        return FrameSequence(self._last_frame, np.array(times_s), list(images), indices)

    def _can_continue(self, start_s: float) -> bool:
        if self._last_frame is None or start_s < self._start_s:
            return False
        source = self._source
        fps = (
            source.frame_count / source.duration_s
            if source.frame_count and source.duration_s
            else _DEFAULT_FPS
        )
        return (start_s - self._last_frame.time_s) * fps <= _MAX_READ_AHEAD_FRAMES

    def _make_entry(self, frame: Frame) -> _Entry:
        is_full_size = frame.time_s - self._last_full_size_s >= self._full_size_interval_s
        if is_full_size:
            self._last_full_size_s = frame.time_s
        image = CameraImage(frame.grey, self._max_side_px if is_full_size else _REDUCED_SIDE_PX)
        return _Entry(frame.time_s, image, is_full_size)


@dataclass(frozen=True, eq=False)
class Segment:
    """The thermal sequence extends past both ends of the visible, to overlap at any offset."""

    thermal: FrameSequence
    visible: FrameSequence

    @property
    def period_s(self) -> float:
        """Of the slower camera."""
        return max(self.thermal.period_s, self.visible.period_s)

    def select_times_s(self, offset_s: float, count: int) -> Array:
        """Times of the full-size visible images that are best aligned with a thermal image."""
        thermal = self.thermal
        times_s = self.visible.times_s[self.visible.full_size_indices]
        thermal_times_s = thermal.times_s[thermal.find_nearest(times_s - offset_s)]
        skews_s = np.abs(thermal_times_s + offset_s - times_s)
        # Camera motion during the skew would be fitted as part of the rig.
        velocities, is_valid = thermal.measure_velocities(
            thermal_times_s - thermal.period_s, thermal_times_s + thermal.period_s
        )
        errors_px = np.abs(velocities).sum(1) * (skews_s + _TIMING_STD_FRAMES * thermal.period_s)
        order = np.lexsort([skews_s.round(3), errors_px.round(), ~is_valid])
        return times_s[order[skews_s[order] <= thermal.period_s][:count]]

    def remove_skew(self, rig: Rig, pairing_offset_s: float, offset_s: float) -> Rig:
        """Correct a `rig` that was fitted to the first image pair at `pairing_offset_s`, for the
        camera's motion between that pair's exposures under the true `offset_s`."""
        time_s = self.select_times_s(pairing_offset_s, 1)
        thermal_time_s = self.thermal.times_s[self.thermal.find_nearest(time_s - pairing_offset_s)]
        (translation,), (log_factor,), (is_valid,) = self.thermal.path.get_motion(
            time_s - offset_s, thermal_time_s
        )
        if not is_valid:
            return rig
        center, factor = complex(*self.thermal.size) / 2, np.exp(log_factor)
        return prepend_transform(rig, make_similarity(factor, translation + center * (1 - factor)))

    def get_image_pairs(self, offset_s: float, count: int) -> list[ImagePair]:
        return [
            ImagePair(
                self.thermal.images[self.thermal.find_nearest(time_s - offset_s)],
                self.visible.images[self.visible.find_nearest(time_s)],
            )
            for time_s in self.select_times_s(offset_s, count)
        ]
