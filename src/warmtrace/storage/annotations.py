"""What reviewers attach to entries: the `verdicts`, `notes` and `manual_positions` tables.

Rows are inserted inactive. A review action activates them, and undoing it deactivates them.
"""

import json
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from warmtrace.storage.database import Database
from warmtrace.storage.people import Verdict


class VerdictRow(NamedTuple):
    id: int
    reviewer: str | None  # None if the program reopened a rejected entry
    verdict: Verdict | None  # None resets the entry to unreviewed
    seen_verdict: Verdict | None  # the verdict that was displayed to the reviewer
    score: float  # the score that was displayed to the reviewer


class Note(NamedTuple):
    id: int
    reviewer: str
    text: str
    created_at: float | None  # Unix time


class ManualPosition(NamedTuple):
    id: int
    reviewer: str
    latitude: float
    longitude: float
    error_m: float


def insert_verdict(
    db: Database,
    person_id: int,
    reviewer: str | None,
    verdict: Verdict | None,
    seen_verdict: Verdict | None,
    score: float,
) -> int:
    query = """INSERT INTO verdicts (person, reviewer, verdict, seen_verdict, score)
               VALUES (?, ?, ?, ?, ?)"""
    return db.insert_row(query, person_id, reviewer, verdict, seen_verdict, score)


def insert_note(db: Database, person_id: int, reviewer: str, text: str) -> int:
    query = "INSERT INTO notes (person, reviewer, text, created_at) VALUES (?, ?, ?, ?)"
    return db.insert_row(query, person_id, reviewer, text, time.time())


def insert_manual_position(
    db: Database, person_id: int, reviewer: str, latitude: float, longitude: float, error_m: float
) -> int:
    query = """INSERT INTO manual_positions (person, reviewer, latitude, longitude, error_m)
               VALUES (?, ?, ?, ?, ?)"""
    return db.insert_row(query, person_id, reviewer, latitude, longitude, error_m)


def read_verdicts(db: Database, person_ids: Collection[int]) -> dict[int, list[VerdictRow]]:
    columns = "id, reviewer, verdict, seen_verdict, score"
    return _read_active_rows(db, "verdicts", columns, VerdictRow._make, person_ids)


def read_notes(db: Database, person_ids: Collection[int]) -> dict[int, list[Note]]:
    return _read_active_rows(db, "notes", "id, reviewer, text, created_at", Note._make, person_ids)


def read_manual_positions(
    db: Database, person_ids: Collection[int]
) -> dict[int, list[ManualPosition]]:
    columns = "id, reviewer, latitude, longitude, error_m"
    return _read_active_rows(db, "manual_positions", columns, ManualPosition._make, person_ids)


def _read_active_rows[T](
    db: Database,
    table: str,
    columns: str,
    make_row: Callable[[list[Any]], T],
    person_ids: Collection[int],
) -> dict[int, list[T]]:
    """Return the rows by person id, oldest first. People without any are left out."""
    query = f"""SELECT person, {columns} FROM {table}
                WHERE is_active AND person IN (SELECT value FROM json_each(?)) ORDER BY id"""
    rows: dict[int, list[T]] = {}
    for person_id, *values in db.execute(query, (json.dumps(list(person_ids)),)):
        rows.setdefault(person_id, []).append(make_row(values))
    return rows
