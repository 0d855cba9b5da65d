"""Queries on the `outages` table."""

from typing import NamedTuple

from warmtrace.storage.database import Database


class Outage(NamedTuple):
    session: str
    started_at: float  # Unix time
    ended_at: float | None
    kind: str
    camera: str | None


def save_outage(db: Database, outage: Outage) -> None:
    """Insert `outage`, or replace the row that has its `session` and `started_at`."""
    query = """INSERT OR REPLACE INTO outages (session, started_at, ended_at, kind, camera)
               VALUES (?, ?, ?, ?, ?)"""
    db.execute(query, outage)


def list_outages(db: Database) -> list[Outage]:
    query = "SELECT session, started_at, ended_at, kind, camera FROM outages"
    return [Outage(*row) for row in db.execute(query)]
