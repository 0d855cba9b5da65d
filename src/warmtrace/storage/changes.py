"""The change feed: which entries have changed since a revision. Triggers maintain it."""

from warmtrace.storage.database import Database


def get_revision(db: Database) -> int:
    """Return a number that increases whenever any process changes an entry."""
    return db.fetch_value("SELECT max(revision) FROM person_changes") or 0


def list_changed_people(db: Database, since: int) -> set[int]:
    """Return the ids of the entries added, changed or removed after revision `since`."""
    query = "SELECT person FROM person_changes WHERE revision > ?"
    return {person_id for (person_id,) in db.execute(query, (since,))}
