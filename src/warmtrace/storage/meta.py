"""The `meta` table: text values that apply to the whole search."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warmtrace.storage.database import Database


def get_meta(db: Database, key: str) -> str | None:
    return db.fetch_value("SELECT value FROM meta WHERE key = ?", key)


def set_meta(db: Database, key: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta (key, value) VALUES (?, ?)", (key, value))


def read_settings(db: Database) -> dict[str, Any]:
    """Return the search's settings, under the keys of the settings file."""
    return json.loads(get_meta(db, "settings") or "{}")


def write_settings(db: Database, settings: dict[str, Any]) -> None:
    set_meta(db, "settings", json.dumps(settings, default=str))
