"""Schema migrations, keyed on SQLite's `user_version`.

`migrations/format_<N>/` holds the steps from format N - 1 to format N, one file per topic, applied
in name order: an SQL script, or a module with a function `apply_migration(db)`. An empty file is
format 0, so new and migrated databases have the same schema.
"""

import importlib
import sqlite3
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from warmtrace.core.errors import InputError
from warmtrace.storage.meta import set_meta

if TYPE_CHECKING:
    from warmtrace.storage.database import Database

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"Warm")
_MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")


def migrate_database(db: Database) -> None:
    """Bring `db` to `FORMAT_VERSION` in one transaction, so that a failure changes nothing."""
    with db.read_transaction():
        version = _read_version(db)
    if version == FORMAT_VERSION:
        return
    if version == 0:
        _enable_write_ahead_log(db)
    with db.write_transaction():
        version = _read_version(db)  # another process may have migrated it meanwhile
        for next_version in range(version + 1, FORMAT_VERSION + 1):
            _apply_format(db, f"format_{next_version}")
        if version == 0:
            set_meta(db, "uuid", str(uuid.uuid4()))
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def execute_script(db: Database, script: str) -> None:
    """Run `script` inside the open transaction, which `executescript` would commit."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            db.execute(statement)
            statement = ""


def _read_version(db: Database) -> int:
    if not db.fetch_value("SELECT count(*) FROM sqlite_master"):
        return 0
    if db.fetch_value("PRAGMA application_id") != _APPLICATION_ID:
        raise InputError(f"{db.path}: not a warmtrace database")
    version: int = db.fetch_value("PRAGMA user_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{db.path}: has format {version}, and this release reads up to format "
            f"{FORMAT_VERSION}, so it needs a newer warmtrace"
        )
    return version


def _enable_write_ahead_log(db: Database) -> None:
    """With a write-ahead log, readers never block the search."""
    try:
        db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # This statement ignores the busy timeout. The lock's holder is making the same change.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise


def _apply_format(db: Database, name: str) -> None:
    for path in sorted((_MIGRATIONS_DIRECTORY / name).glob("[a-z]*")):
        if path.suffix == ".sql":
            execute_script(db, path.read_text("utf-8"))
        elif path.suffix == ".py":
            module = importlib.import_module(f"{__package__}.migrations.{name}.{path.stem}")
            module.apply_migration(db)
