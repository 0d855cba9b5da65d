"""Applying what is known about the subject to a method's tracks: colors and temperature."""

import itertools
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from warmtrace.core.detections import LISTED_SCORE, Box, Temperature, Track
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings.subject import SubjectSettings
from warmtrace.core.timer import StageTimer
from warmtrace.tracking.clues import MAX_CLUE_SCORE, ClueTracker, ColorMatch

_COLOR_LOGIT_GAIN = 1.5  # for a patch with a score of 1
_OUTSIDE_WINDOW_LOGIT = -1.5
_MIN_BACKGROUND_MARGIN_PX = 4


class SubjectMatcher:
    """With search colors, track ids are renumbered so that people and clues share one sequence."""

    def __init__(self, settings: SubjectSettings, timer: StageTimer) -> None:
        self._timer = timer
        self._window_c = settings.temperature_c
        ids = itertools.count(1)
        self._output_ids: dict[int, int] = defaultdict(ids.__next__)
        self._clue_tracker = ClueTracker(settings.colors, ids) if settings.colors else None
        self._colors: dict[int, ColorMatch] = {}  # by output id, as is the next
        self._temperatures: dict[int, tuple[float, Temperature]] = {}  # with its detection score
        self._has_color_frames = self._has_temperature_frames = False

    def update(self, pair: FramePair, tracks: list[Track]) -> list[Track]:
        """Return the method's `tracks` for `pair`, annotated and rescored, and then the clues."""
        clues = []
        if self._clue_tracker:
            tracks = [self._renumber_track(track) for track in tracks]
            if pair.visible and pair.visible.color_factory:
                self._has_color_frames = True
                with self._timer.measure_stage("colors"):
                    update = self._clue_tracker.update(pair.time_s, pair.visible, tracks)
                clues = update.tracks
                for track_id, match in update.worn_colors:
                    self._record_color(track_id, match)
        if pair.thermal and pair.thermal.temperatures_c is not None:
            self._has_temperature_frames = True
            for track in tracks:
                if track.thermal_box and track.state != "coasting":
                    temperature = measure_temperature(pair.thermal, track.thermal_box)
                    self._record_temperature(track.id, track.detection_score, temperature)
        if not (self._colors or self._temperatures):
            return tracks + clues
        for track in tracks:
            if track.same_as is not None and track.id in self._colors:
                self._record_color(track.same_as, self._colors[track.id])
        return [self._annotate_track(track) for track in tracks] + clues

    def get_warnings(self) -> list[str]:
        warnings = []
        if self._clue_tracker and not self._has_color_frames:
            warnings.append("colours were not searched: there is no colour footage")
        if self._window_c and not self._has_temperature_frames:
            warnings.append(
                "the temperature range was not applied: only FLIR radiometric JPEGs and linear "
                "TIFFs state their temperatures"
            )
        return warnings

    def _renumber_track(self, track: Track) -> Track:
        same_as = None if track.same_as is None else self._output_ids[track.same_as]
        return replace(track, id=self._output_ids[track.id], same_as=same_as)

    def _record_color(self, track_id: int, match: ColorMatch) -> None:
        if track_id not in self._colors or match.score > self._colors[track_id].score:
            self._colors[track_id] = match

    def _record_temperature(
        self, track_id: int, detection_score: float, temperature: Temperature | None
    ) -> None:
        best = self._temperatures.get(track_id)
        if temperature and (best is None or detection_score > best[0]):
            self._temperatures[track_id] = detection_score, temperature

    def _annotate_track(self, track: Track) -> Track:
        if track.id in self._temperatures:
            _, temperature = self._temperatures[track.id]
            score = track.score
            if self._window_c and not self._window_c[0] <= temperature.peak_c <= self._window_c[1]:
                # The window changes the rank, and never takes an entry off the list.
                score = max(_shift_logit(score, _OUTSIDE_WINDOW_LOGIT), min(score, LISTED_SCORE))
            track = replace(track, score=score, temperature=temperature)
        if match := self._colors.get(track.id):
            # A wearer never ranks below the clue that the patch alone would have been.
            score = _shift_logit(track.score, _COLOR_LOGIT_GAIN * match.score)
            track = replace(
                track, score=max(score, MAX_CLUE_SCORE * match.score), color=match.color
            )
        return track


def measure_temperature(frame: Frame, box: Box) -> Temperature | None:
    """Return the maximum inside `box` and the median around it; None if either is unknown."""
    if frame.temperatures_c is None:
        return None
    height, width = frame.temperatures_c.shape
    scaled = np.multiply(box, (width / frame.size[0], height / frame.size[1]) * 2)
    left, top = (max(math.floor(value), 0) for value in scaled[:2])
    right, bottom = (max(math.ceil(value), 0) for value in scaled[2:])
    margin = max(right - left, bottom - top, _MIN_BACKGROUND_MARGIN_PX)
    x, y = max(left - margin, 0), max(top - margin, 0)
    region = frame.temperatures_c[y : bottom + margin, x : right + margin]
    is_inside = np.zeros(region.shape, bool)
    is_inside[top - y : bottom - y, left - x : right - x] = True
    inside, outside = (region[mask & np.isfinite(region)] for mask in (is_inside, ~is_inside))
    if not (inside.size and outside.size):
        return None
    return Temperature(round(float(inside.max()), 1), round(float(np.median(outside)), 1))


def _shift_logit(probability: float, shift: float) -> float:
    scaled = probability * math.exp(shift)
    return scaled / (scaled + 1 - probability)
