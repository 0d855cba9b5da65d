"""Pairs of tracks that are, or may be, the same person."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from warmtrace.core.types import Array
from warmtrace.locate.error_budget import LINEAR_95
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.results.merging.ground_patches import (
    GroundPatch,
    GroundPatchCache,
    measure_distance_m,
)
from warmtrace.results.thresholds import COMPARABLE_SCORE_RATIO, LOW_SCORE
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_photo_run_ids
from warmtrace.storage.tracks import TrackRecord

# Distances between two tracks
_SAME_PERSON_M = 1.0
_MAX_SAME_PERSON_M = 2.5  # with the parallax of a standing body between the views
_BODY_CENTER_HEIGHT_M = 0.9
_LINK_M = 3.0
_GATE_ERROR_RATIO = 1.25  # of the two error radii combined
_MIN_GATE_M = 20.0  # patches are compared this far apart anyway, in case of an unusual bias
_MAX_TRUSTED_HEIGHT_STD = 0.25  # of the range; above it, distances may be underestimated

# Tracks that are close in time share their position bias.
_SAME_PASS_M, _BIAS_DRIFT_M_S = 2.5, 2.0
_SAME_PASS_S = 10.0

# Walkers
_MAX_WALK_GAP_S = 300.0
_WALK_PREDICTION_ERROR = 0.5  # of the distance walked

# Cost limits
_MAX_CANDIDATE_COUNT = 80
_COMPARED_PATCH_COUNT = 4  # besides the nearest candidate's
_MAX_THREAD_COUNT = 3  # more would contend for the GIL
_STRIP_WIDTH_DEG = 5e-4  # about 50 m


@dataclass(frozen=True)
class Match:
    first_key: int
    second_key: int
    cost: float  # the lowest is merged first
    is_same: bool  # otherwise the two are only linked


class _PatchComparison(NamedTuple):
    distance_m: float
    max_same_person_m: float


class TrackMatcher:
    def __init__(self, db: Database, tracks: list[TrackRecord]) -> None:
        located = [(track, track.location.position) for track in tracks if track.location.position]
        self._tracks = [track for track, _ in located]
        self._patches = GroundPatchCache(db)
        self._photo_run_ids = list_photo_run_ids(db)
        self._comparisons: dict[tuple[int, int], _PatchComparison | None] = {}
        rows = [
            (p.latitude, p.longitude, p.error_m, t.score, t.order[0], t.first_s, t.last_s)
            for t, p in located
        ]
        columns = np.array(rows).reshape(-1, 7).T
        self._latitudes, self._longitudes, self._errors_m, self._scores = columns[:4]
        self._recordings, self._first_s, self._last_s = columns[4:]

    def find_matches(self, threads: int) -> Iterator[Match]:
        """Yield the matches that involve a changed track."""
        # Spatial order keeps the patch cache warm, since neighbors need the same patches.
        order = np.lexsort((self._longitudes, self._latitudes // _STRIP_WIDTH_DEG)).tolist()
        changed = [index for index in order if self._tracks[index].changed]
        with ThreadPoolExecutor(min(threads, _MAX_THREAD_COUNT)) as pool:
            for matches in pool.map(lambda index: list(self._match_nearby(index)), changed):
                yield from matches
        for index, track in enumerate(self._tracks):
            if track.location.speed_m_s:
                yield from self._match_walker(index)

    def _compute_offsets_m(self, index: int) -> Array:
        origin = self._latitudes[index], self._longitudes[index]
        return np.array(degrees_to_meters(*origin, self._latitudes, self._longitudes))

    def _match_nearby(self, index: int) -> Iterator[Match]:
        track = self._tracks[index]
        distances_m = np.hypot(*self._compute_offsets_m(index))
        gates_m = _GATE_ERROR_RATIO * np.hypot(self._errors_m, self._errors_m[index])
        is_in_gate = distances_m <= np.maximum(gates_m, _MIN_GATE_M)
        candidates = self._select_candidates(index, distances_m, is_in_gate)

        undecided = dict.fromkeys(candidates)
        for candidate in self._shortlist_by_descriptor(track, candidates):
            other = self._tracks[candidate]
            if (comparison := self._compare_patches(track, other)) is None:
                continue
            del undecided[candidate]
            distance_m, max_same_person_m = comparison
            if distance_m <= _LINK_M:
                # A low-score second box on a person must not displace that person's own track.
                low_score, high_score = sorted((track.score, other.score))
                is_unequal = low_score < COMPARABLE_SCORE_RATIO * high_score
                cost = distance_m + _SAME_PERSON_M / 2 * is_unequal
                is_same = _can_merge(track, other, distance_m, max_same_person_m)
                yield Match(track.key, other.key, cost, is_same)

        min_score = COMPARABLE_SCORE_RATIO * track.score
        linkable = (
            i for i in undecided if self._scores[i] >= min_score and distances_m[i] <= gates_m[i]
        )
        if (nearest := next(linkable, None)) is None:
            return
        other, distance_m = self._tracks[nearest], float(distances_m[nearest])
        is_alternative = is_in_gate & (distances_m > _SAME_PERSON_M)
        is_alternative &= self._scores >= COMPARABLE_SCORE_RATIO * min(track.score, other.score)
        # On textured ground, patches that fail to align are evidence against a match.
        is_same = (
            _can_merge(track, other, distance_m, _SAME_PERSON_M)
            and not is_alternative.any()
            and not self._has_texture(track, other)
        )
        yield Match(track.key, other.key, _LINK_M + distance_m, is_same)

    def _select_candidates(self, index: int, distances_m: Array, is_in_gate: Array) -> list[int]:
        """Return indices, nearest first, with those of a much lower score last."""
        track, is_near = self._tracks[index], is_in_gate.copy()
        if track.run_id not in self._photo_run_ids:  # photo times may be arbitrary
            gaps_s = np.maximum(self._last_s - track.first_s, track.last_s - self._first_s)
            is_too_far = distances_m > _SAME_PASS_M + _BIAS_DRIFT_M_S * gaps_s
            if track.score < LOW_SCORE:  # a higher-scoring neighbor's own search is wider
                is_too_far |= (gaps_s < _SAME_PASS_S) & (distances_m > _SAME_PERSON_M)
            is_near &= ~(is_too_far & (self._recordings == track.order[0]))
        is_near[index] = False
        is_clutter = self._scores[is_near] < COMPARABLE_SCORE_RATIO * track.score
        ordered = np.flatnonzero(is_near)[np.lexsort((distances_m[is_near], is_clutter))].tolist()
        candidates = (i for i in ordered if not track.is_covisible_with(self._tracks[i]))
        return list(islice(candidates, _MAX_CANDIDATE_COUNT))

    def _shortlist_by_descriptor(self, track: TrackRecord, candidates: list[int]) -> list[int]:
        if len(candidates) <= _COMPARED_PATCH_COUNT + 1:
            return candidates
        first = self._patches.get_descriptors(track.key)

        def compute_similarity(index: int) -> float:
            second = self._patches.get_descriptors(self._tracks[index].key)
            return max((float(first[c] @ second[c]) for c in first if c in second), default=0)

        ranked = sorted(candidates[1:], key=compute_similarity, reverse=True)
        return candidates[:1] + ranked[:_COMPARED_PATCH_COUNT]

    def _compare_patches(self, first: TrackRecord, second: TrackRecord) -> _PatchComparison | None:
        """Symmetric and cached. Of two cameras, the one that shows the larger distance counts."""
        first, second = sorted((first, second), key=lambda track: track.order)
        key = first.key, second.key
        if key not in self._comparisons:
            is_thorough = min(first.score, second.score) >= LOW_SCORE
            comparisons = []
            for first_patch, second_patch in self._list_patch_pairs(first, second):
                distance_m = measure_distance_m(first_patch, second_patch, is_thorough)
                if distance_m is not None:
                    parallax = math.dist(first_patch.parallax, second_patch.parallax)
                    limit_m = _SAME_PERSON_M + _BODY_CENTER_HEIGHT_M * parallax
                    comparisons.append(
                        _PatchComparison(distance_m, min(limit_m, _MAX_SAME_PERSON_M))
                    )
            self._comparisons[key] = max(comparisons, default=None)
        return self._comparisons[key]

    def _has_texture(self, first: TrackRecord, second: TrackRecord) -> bool:
        return any(a.is_textured or b.is_textured for a, b in self._list_patch_pairs(first, second))

    def _list_patch_pairs(
        self, first: TrackRecord, second: TrackRecord
    ) -> list[tuple[GroundPatch, GroundPatch]]:
        """Return one pair for each camera that has a patch of both tracks."""
        patches, others = (self._patches.get_patches(track.key) for track in (first, second))
        return [(patches[camera], others[camera]) for camera in patches if camera in others]

    def _match_walker(self, index: int) -> Iterator[Match]:
        """Link a moving track to the later one that is nearest to its extrapolated path."""
        track = self._tracks[index]
        heading = math.radians(track.location.heading_deg or 0.0)
        gaps_s = self._first_s - track.last_s
        is_later = (self._recordings == track.order[0]) & (gaps_s > 0) & (gaps_s < _MAX_WALK_GAP_S)
        walked_m = (track.location.speed_m_s or 0.0) * (self._last_s - track.last_s)
        predicted_m = np.outer([math.sin(heading), math.cos(heading)], walked_m)
        residuals_m = np.hypot(*(self._compute_offsets_m(index) - predicted_m))
        gates_m = (
            np.hypot(self._errors_m, self._errors_m[index]) + _WALK_PREDICTION_ERROR * walked_m
        )
        is_candidate = is_later & (residuals_m <= gates_m)
        is_candidate &= self._scores >= COMPARABLE_SCORE_RATIO * track.score
        if is_candidate.any():
            best = int(np.where(is_candidate, residuals_m, np.inf).argmin())
            if track.changed or self._tracks[best].changed:
                yield Match(track.key, self._tracks[best].key, float(residuals_m[best]), False)


def _can_merge(first: TrackRecord, second: TrackRecord, distance_m: float, limit_m: float) -> bool:
    if first.location.path or second.location.path:  # two walkers on a trail pass the same point
        return False
    if first.is_clue != second.is_clue or (first.is_clue and first.color != second.color):
        return False
    return distance_m * min(_get_max_scale(first), _get_max_scale(second)) <= limit_m


def _get_max_scale(track: TrackRecord) -> float:
    """Return the factor by which an unknown height may have shrunk distances near `track`."""
    position = track.location.position
    assert position is not None
    relative_std = (position.height_std_m or 0.0) / max(position.range_m, 1.0)
    return 1 + LINEAR_95 * relative_std if relative_std > _MAX_TRUSTED_HEIGHT_STD else 1.0
