"""The `people` table: one row per entry, kept when the entry is merged or withdrawn."""

import json
from collections.abc import Collection
from typing import Literal, NamedTuple

from warmtrace.storage.database import Database

Verdict = Literal["confirmed", "rejected", "unsure"]


class PersonRow(NamedTuple):
    id: int
    verdict: Verdict | None
    is_touched: bool  # a reviewer has acted on it


class Absence(NamedTuple):
    """Why an id has no entry."""

    merged_into: int | None  # None if all its tracks were withdrawn


def insert_person(db: Database, merged_into: int | None = None) -> int:
    return db.insert_row("INSERT INTO people (merged_into) VALUES (?)", merged_into)


def read_person_rows(db: Database, person_ids: Collection[int] | None = None) -> list[PersonRow]:
    query = "SELECT id, verdict, touched FROM people"
    if person_ids is None:
        rows = db.execute(query)
    else:
        query += " WHERE id IN (SELECT value FROM json_each(?))"
        rows = db.execute(query, (json.dumps(list(person_ids)),))
    return [PersonRow(person_id, verdict, bool(touched)) for person_id, verdict, touched in rows]


def list_person_ids(db: Database, include_weak: bool = False) -> list[int]:
    """Return the ids of the entries on the short list or, with `include_weak`, of all entries."""
    source = "active_tracks" if include_weak else "listed_people"
    query = f"SELECT DISTINCT person FROM {source} WHERE person IS NOT NULL"
    return [person_id for (person_id,) in db.execute(query)]


def count_people(db: Database) -> int:
    return db.fetch_value("SELECT count(DISTINCT person) FROM active_tracks")


def count_weak_people(db: Database) -> int:
    return count_people(db) - db.fetch_value("SELECT count(*) FROM listed_people")


def resolve_person_id(db: Database, person_id: int) -> int:
    """Return the id of the entry that `person_id` is now part of, following all merges."""
    while merged_into := db.fetch_value("SELECT merged_into FROM people WHERE id = ?", person_id):
        person_id = merged_into
    return person_id


def get_absence(db: Database, person_id: int) -> Absence | None:
    """Return why `person_id` has no entry, or None if it has one, weak or not."""
    if db.fetch_value("SELECT 1 FROM active_tracks WHERE person = ?", person_id):
        return None
    surviving_id = resolve_person_id(db, person_id)
    return Absence(None if surviving_id == person_id else surviving_id)


def merge_unreviewed_person(db: Database, person_id: int, into_id: int) -> None:
    """Move all tracks of `person_id`, which has no verdict or note, to `into_id`."""
    db.execute("UPDATE people SET merged_into = ? WHERE id = ?", (into_id, person_id))
    db.execute("UPDATE tracks SET person = ? WHERE person = ?", (into_id, person_id))


def set_reviewed_verdict(db: Database, person_id: int, verdict: Verdict | None) -> None:
    """Store the verdict that is in force, and mark the entry as touched."""
    db.execute("UPDATE people SET verdict = ?, touched = 1 WHERE id = ?", (verdict, person_id))


def read_scores(db: Database, person_ids: Collection[int]) -> dict[int, float]:
    """Return the score of each of `person_ids` that has an entry, by id."""
    query = """SELECT person, max(score) FROM active_tracks
               WHERE person IN (SELECT value FROM json_each(?)) GROUP BY person"""
    return dict(db.execute(query, (json.dumps(list(person_ids)),)))
