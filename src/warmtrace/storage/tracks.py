"""The `tracks` and `links` tables."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.frame import Camera
from warmtrace.storage.database import Database
from warmtrace.storage.keys import MANUAL_TRACK_FLAG, get_run_id, get_track_number
from warmtrace.storage.positions import Location, decode_location, encode_location

type Spans = list[list[float]]
"""The first and last second of each continuous interval in view, in time order."""


class TrackRow(NamedTuple):
    """A track's latest state, to be stored."""

    key: int
    score: float
    seen_by: tuple[Camera, ...]
    spans: Spans
    first_clock: str | None  # ISO 8601
    last_clock: str | None
    is_withdrawn: bool = False
    is_weak: bool = False
    is_clue: bool = False
    color: str | None = None
    peak_temperature_c: float | None = None
    background_temperature_c: float | None = None


@dataclass(frozen=True)
class TrackRecord:
    """A stored track: one subject, followed through part of one recording."""

    key: int
    person_id: int | None
    recording: str
    order: tuple[int, int]  # recording id, track number
    score: float
    seen_by: tuple[Camera, ...]
    spans: Spans
    first_clock: str | None
    last_clock: str | None
    location: Location
    changed: int  # the number of updates since it was last clustered
    is_weak: bool = False  # its score is below the threshold of the short list
    was_rejected: bool = False  # a reviewer merged it from a rejected entry into one that was not
    is_clue: bool = False
    color: str | None = None
    peak_temperature_c: float | None = None
    background_temperature_c: float | None = None

    @property
    def run_id(self) -> int:
        return get_run_id(self.key)

    @property
    def number(self) -> int | None:
        """Its label in the annotated video, or None if a reviewer added it."""
        return self.order[1] if self.order[1] < MANUAL_TRACK_FLAG else None

    @property
    def first_s(self) -> float:
        return self.spans[0][0]

    @property
    def last_s(self) -> float:
        return self.spans[-1][1]

    def is_concurrent_with(self, other: TrackRecord) -> bool:
        """Whether both were in view at the same time."""
        return self.recording == other.recording and any(
            start <= other_end and other_start <= end
            for start, end in self.spans
            for other_start, other_end in other.spans
        )

    def is_covisible_with(self, other: TrackRecord) -> bool:
        """Whether one camera saw both at the same time, which proves them distinct."""
        has_disjoint_cameras = (
            self.seen_by and other.seen_by and set(self.seen_by).isdisjoint(other.seen_by)
        )
        return not has_disjoint_cameras and self.is_concurrent_with(other)


def write_tracks(db: Database, rows: Iterable[TrackRow]) -> None:
    """Insert or update the tracks, and mark them for clustering."""
    db.executemany(
        """INSERT INTO tracks (id, run, score, seen_by, spans, first_clock, last_clock, overlay,
               is_weak, is_clue, color, peak_temperature_c, background_temperature_c)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
               score = excluded.score, seen_by = excluded.seen_by, spans = excluded.spans,
               first_clock = coalesce(first_clock, excluded.first_clock),
               last_clock = coalesce(excluded.last_clock, last_clock),
               overlay = excluded.overlay, is_weak = excluded.is_weak,
               color = coalesce(excluded.color, color),
               peak_temperature_c = coalesce(excluded.peak_temperature_c, peak_temperature_c),
               background_temperature_c
                   = coalesce(excluded.background_temperature_c, background_temperature_c),
               changed = changed + 1""",
        [
            (key, get_run_id(key), score, json.dumps(seen_by), json.dumps(spans), *columns)
            for key, score, seen_by, spans, *columns in rows
        ],
    )


def read_track_records(
    db: Database, person_ids: Collection[int] | None = None
) -> list[TrackRecord]:
    """Return the active tracks, all or those of `person_ids`, sorted by `order`."""
    query = """SELECT track.id, person, name, recording, score, seen_by, spans, first_clock,
               last_clock, ground, changed, is_weak, was_rejected, is_clue, color,
               peak_temperature_c, background_temperature_c
               FROM active_tracks AS track JOIN recordings ON recordings.id = recording"""
    if person_ids is None:
        rows = db.execute(query)
    else:
        query += " WHERE person IN (SELECT value FROM json_each(?))"
        rows = db.execute(query, (json.dumps(list(person_ids)),))
    records = []
    for key, person_id, name, recording_id, score, seen_by, spans, *columns in rows:
        first_clock, last_clock, location, changed, is_weak, was_rejected, is_clue, *rest = columns
        record = TrackRecord(
            key,
            person_id,
            name,
            (recording_id, get_track_number(key)),
            score,
            tuple(json.loads(seen_by)),
            json.loads(spans),
            first_clock,
            last_clock,
            decode_location(location),
            changed,
            bool(is_weak),
            bool(was_rejected),
            bool(is_clue),
            *rest,
        )
        records.append(record)
    return sorted(records, key=lambda record: record.order)


def read_spans(db: Database, key: int) -> Spans:
    return json.loads(db.fetch_value("SELECT spans FROM tracks WHERE id = ?", key) or "[]")


def has_changed_tracks(db: Database) -> bool:
    return bool(db.fetch_value("SELECT 1 FROM active_tracks WHERE changed"))


def get_person_id(db: Database, key: int) -> int | None:
    return db.fetch_value("SELECT person FROM tracks WHERE id = ?", key)


def read_person_ids(db: Database) -> dict[int, int | None]:
    """Return the person id of every track, by track key."""
    return dict(db.execute("SELECT id, person FROM tracks"))


def read_active_person_ids(db: Database, keys: Collection[int]) -> dict[int, int]:
    """Return the person id of those of `keys` that belong to an entry, by track key."""
    query = """SELECT id, person FROM active_tracks
               WHERE id IN (SELECT value FROM json_each(?)) AND person IS NOT NULL"""
    return dict(db.execute(query, (json.dumps(list(keys)),)))


def list_track_keys(db: Database, person_id: int) -> list[int]:
    """Return the keys of all of a person's tracks, including withdrawn ones."""
    return [key for (key,) in db.execute("SELECT id FROM tracks WHERE person = ?", (person_id,))]


def set_person_id(db: Database, key: int, person_id: int) -> None:
    db.execute("UPDATE tracks SET person = ? WHERE id = ?", (person_id, key))


def save_clustered_track(db: Database, track: TrackRecord, person_id: int) -> None:
    """Store the track's person and location, and delete the links that it proposed.

    It stays marked for clustering if it was updated after `track` was read.
    """
    db.execute(
        """UPDATE tracks SET person = ?, ground = ?,
           changed = CASE changed WHEN ? THEN 0 ELSE changed END WHERE id = ?""",
        (person_id, encode_location(track.location), track.changed, track.key),
    )
    db.execute("DELETE FROM links WHERE a = ?", (track.key,))


def insert_links(db: Database, key_pairs: Iterable[tuple[int, int]]) -> None:
    """Record pairs of tracks that may be the same person."""
    db.executemany("INSERT OR IGNORE INTO links (a, b) VALUES (?, ?)", key_pairs)


def read_linked_people(db: Database, person_ids: Collection[int]) -> dict[int, set[int]]:
    """Return the ids of the other people that each of `person_ids` is linked to, if any."""
    linked_ids: dict[int, set[int]] = {}
    for own_column, other_column in (("a", "b"), ("b", "a")):
        query = f"""SELECT own.person, other.person FROM tracks AS own
                    JOIN links ON {own_column} = own.id
                    JOIN tracks AS other ON other.id = {other_column}
                    WHERE own.person IN (SELECT value FROM json_each(?))
                    AND other.person != own.person"""
        for person_id, other_id in db.execute(query, (json.dumps(list(person_ids)),)):
            linked_ids.setdefault(person_id, set()).add(other_id)
    return linked_ids


def transfer_track(db: Database, old_key: int, new_key: int) -> None:
    """Replace a track by its successor from a later run, in its entry and in the review history.

    A rejection also covers the successor's score, unless that makes a possible entry likely.
    """
    keys = {"old": old_key, "new": new_key, "likely_score": LIKELY_SCORE}
    for statement in (
        """UPDATE tracks SET (person, was_rejected)
           = (SELECT person, was_rejected FROM tracks WHERE id = :old) WHERE id = :new""",
        """UPDATE verdicts SET score = successor.score FROM tracks AS successor
           WHERE successor.id = :new AND verdicts.person = successor.person
           AND verdicts.score < successor.score
           AND (verdicts.score >= :likely_score OR successor.score < :likely_score)""",
        "UPDATE review_changes SET row_id = :new WHERE row_id = :old AND field LIKE 'tracks.%'",
        "DELETE FROM tracks WHERE id = :old",
    ):
        db.execute(statement, keys)
