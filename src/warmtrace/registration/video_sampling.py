"""General video calibration: a state machine that samples until nothing more can be learned."""

import math
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from warmtrace.core.rig import Rig
from warmtrace.core.types import Array
from warmtrace.registration import time_offset
from warmtrace.registration.diagnostics import are_swapped
from warmtrace.registration.geometry import make_lens_guesses
from warmtrace.registration.image_pair import CameraImage, ImagePair
from warmtrace.registration.segment import Segment
from warmtrace.registration.spatial.coarse_search import SearchSpace
from warmtrace.registration.spatial.estimator import (
    ALL_SEARCHES,
    UNROTATED_SEARCHES,
    RigFit,
    estimate_rig,
    measure_rig_error_px,
    refine_rig,
)
from warmtrace.registration.state import RegistrationState
from warmtrace.registration.time_offset import MAX_OFFSET_S, OFFSETS_S, SegmentFit
from warmtrace.registration.video_probe import MAX_LEG_ERROR_PX
from warmtrace.registration.video_reader import MAX_SHORT_RECORDING_S, SEGMENT_S, VideoPairReader

_MAX_SHORT_FRAME_COUNT = 100
_MIN_SEGMENT_FRAME_COUNT = 30  # slow video is read for longer
_MAX_SEGMENT_COUNT = 4
_MAX_OFFSET_ITERATIONS = 3
_PAIRS_PER_SEGMENT = 3
_THERMAL_SAMPLES_PER_SEGMENT = 6


class _Phase(Enum):
    NEEDS_OFFSET = auto()  # with or without a rig: read segments
    NEEDS_RIG = auto()  # the offset is measured: fit single pairs
    NEEDS_NEW_LEG = auto()  # steady flight: read a segment only where the rig stops fitting
    DONE = auto()


class VideoSampler:
    def __init__(self, reader: VideoPairReader) -> None:
        self._reader = reader
        self._state = RegistrationState()
        self._segments: list[Segment] = []
        self._segment_fits: list[SegmentFit] = []
        self._offset_scores = np.zeros(len(OFFSETS_S))  # summed over `_segments`
        self._visited_spans_s: list[tuple[float, float]] = []

    def run(self) -> RegistrationState:
        reader = self._reader
        frame_count = reader.visible_source.frame_count or math.inf
        if reader.duration_s <= MAX_SHORT_RECORDING_S or frame_count <= _MAX_SHORT_FRAME_COUNT:
            self._sample_segment(0.0, max(reader.duration_s, MAX_SHORT_RECORDING_S))
        else:
            for start_s in reader.get_sample_times_s():
                if self._phase is _Phase.DONE:
                    break
                if not self._is_visited(start_s):
                    self._sample_position(start_s)
        if self._state.rig is None:
            self._state.fit_jointly([])
        return self._state

    @property
    def _phase(self) -> _Phase:
        state = self._state
        if len(self._segments) >= _MAX_SEGMENT_COUNT or (state.rig and state.is_offset_measured):
            return _Phase.DONE
        if state.is_offset_measured:
            return _Phase.NEEDS_RIG
        last_fit = self._segment_fits[-1] if self._segment_fits else None
        if state.rig and last_fit and time_offset.is_steady(last_fit.segment.thermal):
            return _Phase.NEEDS_NEW_LEG
        return _Phase.NEEDS_OFFSET

    @property
    def _is_visible_obscured(self) -> bool:
        """Whether the visible camera missed the motion that the thermal camera measured."""
        if not (self._state.rig and self._segment_fits and self._state.is_camera_moving):
            return False
        return time_offset.is_stationary(self._segment_fits[-1].segment.visible)

    def _is_visited(self, time_s: float) -> bool:
        return any(start - SEGMENT_S < time_s <= end for start, end in self._visited_spans_s)

    def _sample_position(self, start_s: float) -> None:
        state, reader, phase = self._state, self._reader, self._phase
        self._visited_spans_s.append((start_s, start_s))
        # Key frames decode quickly, but can be from an earlier time.
        thermal, visible = (
            [CameraImage(frame.grey) for frame in source.sample_frames([start_s])]
            for source in (reader.thermal_source, reader.visible_source)
        )
        if not (thermal and visible and ImagePair(thermal[0], visible[0]).has_texture):
            state.thermal_samples += thermal
            state.visible_samples += visible
            return
        if visible[0].is_low_contrast and self._is_visible_obscured:
            return
        if phase is _Phase.NEEDS_OFFSET:
            self._sample_segment(start_s, SEGMENT_S)
            return

        frames = reader.read_frame_pair(start_s, state.offset_s)
        if frames is None:
            return
        state.record_sample(pair := ImagePair.from_frames(*frames))
        if phase is _Phase.NEEDS_RIG:
            state.pairs.append(pair)
            fit = estimate_rig([pair], make_lens_guesses(*frames), UNROTATED_SEARCHES)
            state.record_fit(fit, pair)
        elif (
            state.rig
            and pair.has_texture
            and measure_rig_error_px(pair, state.rig) >= MAX_LEG_ERROR_PX
        ):
            self._sample_segment(start_s, SEGMENT_S)

    def _sample_segment(self, start_s: float, duration_s: float) -> None:
        state, reader = self._state, self._reader
        visible = reader.visible.read(start_s, start_s + duration_s, _MIN_SEGMENT_FRAME_COUNT)
        visible_samples = []
        if visible:
            self._visited_spans_s.append((start_s, visible.times_s[-1]))
            visible_samples = [visible.images[index] for index in visible.full_size_indices]
        state.visible_samples += visible_samples
        if visible is None or all(image.is_textureless for image in visible_samples):
            frames = reader.thermal_source.sample_frames([start_s])
            state.thermal_samples += [CameraImage(frame.grey) for frame in frames]
            return
        segment = reader.read_segment(visible, MAX_OFFSET_S)
        if segment is None:
            return
        images = segment.thermal.images
        thermal_samples = images[:: max(len(images) // _THERMAL_SAMPLES_PER_SEGMENT, 1)]
        state.thermal_samples += thermal_samples
        state.is_swapped = are_swapped(segment.thermal.sample_frame, visible.sample_frame)
        if not all(image.is_textureless for image in thermal_samples):
            self._register_segment(segment)

    def _register_segment(self, segment: Segment) -> None:
        """Alternate between the offset and the rig: a rig fitted at a wrong offset includes the
        camera's motion during that error."""
        state, tolerance_s = self._state, segment.period_s / 2
        scores = time_offset.score_camera_motion(segment, state.rig)
        assumed_s, _ = self._select_offset(segment, scores)
        guesses = make_lens_guesses(segment.thermal.sample_frame, segment.visible.sample_frame)
        guesses = [state.rig, *guesses] if state.rig else guesses
        searches = UNROTATED_SEARCHES if self._segments else ALL_SEARCHES
        fit = _fit_segment(segment, assumed_s, guesses, searches)
        self._segments.append(segment)
        if fit and fit.is_reliable:
            self._segment_fits.append(SegmentFit(segment, assumed_s, fit.rig))
            state.is_camera_moving = not time_offset.is_stationary(segment.thermal)
            scores = time_offset.score_segment(segment, fit.rig)

        for _ in range(_MAX_OFFSET_ITERATIONS):
            offset_s, state.is_offset_measured = self._select_offset(segment, scores)
            if abs(offset_s - state.offset_s) > tolerance_s:
                state.fit, state.offset_s = None, offset_s
            if abs(offset_s - assumed_s) <= tolerance_s:
                break
            assumed_s, guesses = offset_s, [fit.rig, *guesses] if fit else guesses
            searches = ALL_SEARCHES if self._segment_fits else UNROTATED_SEARCHES
            fit = _fit_segment(segment, offset_s, guesses, searches)
            if fit and fit.is_reliable:
                self._refit_segments(offset_s, fit.rig)
                scores = time_offset.score_segment(segment, fit.rig)
        self._offset_scores += scores
        state.offset_s = offset_s
        state.pairs = [pair for s in self._segments for pair in s.get_image_pairs(offset_s, 1)]
        for pair in segment.get_image_pairs(offset_s, 1):
            state.record_fit(fit, pair)

    def _select_offset(self, segment: Segment, scores: Array) -> tuple[float, bool]:
        total = self._offset_scores + scores + time_offset.score_flight_legs(self._segment_fits)
        return time_offset.select_offset(total, segment.period_s)

    def _refit_segments(self, offset_s: float, rig: Rig) -> None:
        previous_fits, self._segment_fits = self._segment_fits, []
        for segment, _, _ in previous_fits:
            pairs = segment.get_image_pairs(offset_s, 1)
            if pairs and (fit := refine_rig(pairs, rig)) and fit.is_reliable:
                self._segment_fits.append(SegmentFit(segment, offset_s, fit.rig))


def _fit_segment(
    segment: Segment, offset_s: float, guesses: list[Rig], searches: Sequence[SearchSpace]
) -> RigFit | None:
    """A segment's pairs show one scene, so one is searched and the others only reduce noise."""
    pairs = segment.get_image_pairs(offset_s, _PAIRS_PER_SEGMENT)
    fit = estimate_rig(pairs[:1], guesses, searches) if pairs else None
    return (refine_rig(pairs, fit.rig) or fit) if fit and len(pairs) > 1 else fit
