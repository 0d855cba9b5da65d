"""The `skipped_files` table: inputs that were not searched, or not in full."""

import json
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from warmtrace.storage.database import Database


class SkippedFileRow(NamedTuple):
    path: str
    message: str
    is_error: bool


def write_skipped_files(db: Database, rows: Collection[SkippedFileRow]) -> None:
    """Insert `rows`, replacing those with the same path."""
    delete_skipped_files(db, (row.path for row in rows))
    db.executemany(
        "REPLACE INTO skipped_files (path, message, is_error, recorded_at) VALUES (?, ?, ?, ?)",
        [(*row, time.time()) for row in rows],
    )


def delete_skipped_files(db: Database, paths: Iterable[str]) -> None:
    query = "DELETE FROM skipped_files WHERE path IN (SELECT value FROM json_each(?))"
    db.execute(query, (json.dumps(list(paths)),))


def list_skipped_files(db: Database) -> list[SkippedFileRow]:
    rows = db.execute("SELECT path, message, is_error FROM skipped_files ORDER BY path")
    return [SkippedFileRow(path, message, bool(is_error)) for path, message, is_error in rows]


def read_errors_since(db: Database, unix_time: float) -> list[str]:
    """Return the errors of files and of runs that occurred at or after `unix_time`."""
    query = """SELECT message FROM skipped_files WHERE is_error AND recorded_at >= ?1 UNION
               SELECT value FROM runs, json_each(facts, '$.errors')
               WHERE saved_at >= ?1 AND state != 'replaced'"""
    return [text for (text,) in db.execute(query, (unix_time,))]
