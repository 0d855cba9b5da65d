"""Entries: one per person, built from their tracks and the reviewers' input."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from warmtrace.core.detections import Tier, get_tier
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.locate.position import Position
from warmtrace.results.person_location import locate_person
from warmtrace.results.thresholds import COMPARABLE_SCORE_RATIO, LOW_SCORE
from warmtrace.results.verdicts import Opinion, resolve_verdicts
from warmtrace.storage.annotations import Note, read_manual_positions, read_notes, read_verdicts
from warmtrace.storage.database import Database
from warmtrace.storage.images import TrackView, read_views
from warmtrace.storage.people import Verdict, get_absence, list_person_ids, read_person_rows
from warmtrace.storage.positions import Location
from warmtrace.storage.tracks import TrackRecord, read_linked_people, read_track_records

_MAX_LINK_COUNT = 6


@dataclass(frozen=True)
class Person:
    """An entry. Times in seconds refer to `recording`; clock times span all recordings."""

    id: int  # stable as recordings are added
    tracks: tuple[TrackRecord, ...]  # highest score first
    location: Location
    views: tuple[TrackView, ...] = ()  # the best per camera; a camera that detected it comes first
    is_weak: bool = False  # not on the short list
    verdict: Verdict | None = None
    verdict_by: str | None = None
    conflict: tuple[Opinion, ...] = ()  # each reviewer's last verdict, if they differ
    is_reopened: bool = False  # it was rejected, and its score has risen since
    notes: tuple[Note, ...] = ()
    placed_by: str | None = None  # the reviewer who set the position by hand
    linked: tuple[int, ...] = ()  # the ids of entries that may be the same person

    @property
    def score(self) -> float:
        """The best track's score. Repeated passes over a warm rock must not accumulate."""
        return self.tracks[0].score

    @property
    def tier(self) -> Tier:
        return "likely" if self.verdict == "confirmed" else get_tier(self.score)

    @property
    def status(self) -> str:
        return self.verdict or self.tier

    @property
    def kind(self) -> Literal["person", "clue"]:
        return "clue" if all(track.is_clue for track in self.tracks) else "person"

    @property
    def color(self) -> str | None:
        return next((track.color for track in self.tracks if track.color), None)

    @property
    def peak_temperature_c(self) -> float | None:
        return self._get_temperature_track().peak_temperature_c

    @property
    def background_temperature_c(self) -> float | None:
        return self._get_temperature_track().background_temperature_c

    @property
    def recording(self) -> str:
        """The name of the recording that has the best track."""
        return self.tracks[0].recording

    @property
    def file_name(self) -> str:
        """The photo or video that has the best view."""
        return self.views[0].file_name if self.views else ""

    @property
    def first_seen_s(self) -> float:
        return min(track.first_s for track in self.tracks if track.recording == self.recording)

    @property
    def last_seen_s(self) -> float:
        return max(track.last_s for track in self.tracks if track.recording == self.recording)

    @property
    def first_seen_at(self) -> str | None:
        """ISO 8601. Without a time zone it is the drone's local time."""
        return min((track.first_clock for track in self.tracks if track.first_clock), default=None)

    @property
    def last_seen_at(self) -> str | None:
        return max((track.last_clock for track in self.tracks if track.last_clock), default=None)

    @property
    def seen_by(self) -> tuple[Camera, ...]:
        return tuple(sorted({camera for track in self.tracks for camera in track.seen_by}))

    @property
    def note(self) -> str:
        """All notes, one per line, each prefixed with its reviewer's name if there is one."""
        return "\n".join(": ".join(filter(None, (note.reviewer, note.text))) for note in self.notes)

    @property
    def position(self) -> Position | None:
        return self.location.position

    @property
    def latitude(self) -> float | None:
        return self.position.latitude if self.position else None

    @property
    def longitude(self) -> float | None:
        return self.position.longitude if self.position else None

    @property
    def error_m(self) -> float | None:
        """The 95% radius."""
        return self.position.error_m if self.position else None

    def _get_temperature_track(self) -> TrackRecord:
        measured = (track for track in self.tracks if track.peak_temperature_c is not None)
        return next(measured, self.tracks[0])


def read_people(
    db: Database, ids: Collection[int] | None = None, include_weak: bool = False
) -> list[Person]:
    """Return entries: confirmed first, then by score, then rejected.

    These are the short list, all entries with `include_weak`, or those of `ids`, weak or not.
    Tracks belong to entries only after `cluster_tracks`.
    """
    ids = list_person_ids(db, include_weak) if ids is None else ids
    linked_ids = read_linked_people(db, ids)
    tracks_by_person: dict[int | None, list[TrackRecord]] = defaultdict(list)
    for track in read_track_records(db, set(ids).union(*linked_ids.values())):
        tracks_by_person[track.person_id].append(track)
    rows = [row for row in read_person_rows(db, ids) if row.id in tracks_by_person]
    views = read_views(db, [track.key for row in rows for track in tracks_by_person[row.id]])
    touched_ids = [row.id for row in rows if row.is_touched]
    verdicts, notes = read_verdicts(db, touched_ids), read_notes(db, touched_ids)
    manual_positions = read_manual_positions(db, touched_ids)

    people = []
    for row in rows:
        tracks = tracks_by_person[row.id]
        ranked_tracks = tuple(sorted(tracks, key=lambda track: -track.score))
        resolution = resolve_verdicts(verdicts.get(row.id, ()))
        manual = manual_positions[row.id][-1] if row.id in manual_positions else None
        candidates = {other: tracks_by_person[other] for other in linked_ids.get(row.id, ())}
        person = Person(
            row.id,
            ranked_tracks,
            locate_person(tracks, manual),
            _select_best_views(ranked_tracks, views),
            is_weak=not row.is_touched and all(track.is_weak for track in tracks),
            verdict=resolution.verdict,
            verdict_by=resolution.reviewer,
            conflict=resolution.conflict,
            is_reopened=resolution.is_reopened,
            notes=tuple(notes.get(row.id, ())),
            placed_by=manual.reviewer if manual else None,
            linked=_select_links(ranked_tracks, candidates),
        )
        people.append(person)
    return sorted(people, key=get_rank)


def get_person(db: Database, person_id: int) -> Person:
    """Return one entry, or raise InputError that says why `person_id` has none."""
    if people := read_people(db, [person_id]):
        return people[0]
    if (absence := get_absence(db, person_id)) and absence.merged_into:
        raise InputError(f"person {person_id} is now part of person {absence.merged_into}")
    if read_person_rows(db, [person_id]):
        raise InputError(f"person {person_id} was withdrawn from the list")
    raise InputError(f"there is no person {person_id}")


def get_rank(person: Person) -> tuple[int, float, int]:
    """Return the sort key of the list."""
    return {"confirmed": 0, "rejected": 2}.get(person.status, 1), -person.score, person.id


def has_covisible_tracks(first: Iterable[TrackRecord], second: Collection[TrackRecord]) -> bool:
    return any(track.is_covisible_with(other) for track in first for other in second)


def sort_detected_first(views: Iterable[TrackView], seen_by: Collection[Camera]) -> list[TrackView]:
    return sorted(views, key=lambda view: (view.camera not in seen_by, view.camera))


def _select_best_views(
    ranked_tracks: Sequence[TrackRecord], views: dict[int, list[TrackView]]
) -> tuple[TrackView, ...]:
    best_views: dict[Camera, TrackView] = {}
    for track in ranked_tracks:
        for view in views[track.key]:
            best_views.setdefault(view.camera, view)
    return tuple(sort_detected_first(best_views.values(), ranked_tracks[0].seen_by))


def _select_links(
    ranked_tracks: Sequence[TrackRecord], candidates: dict[int, list[TrackRecord]]
) -> tuple[int, ...]:
    """Return the ids of the best `candidates` that are not weak, clutter or provably distinct."""
    min_score = min(LOW_SCORE, COMPARABLE_SCORE_RATIO * ranked_tracks[0].score)
    ranked_ids = sorted(
        (-score, person_id)
        for person_id, tracks in candidates.items()
        if not all(track.is_weak for track in tracks)
        if not has_covisible_tracks(ranked_tracks, tracks)
        if (score := max(track.score for track in tracks)) >= min_score
    )
    return tuple(person_id for _, person_id in ranked_ids[:_MAX_LINK_COUNT])
