"""A connection to search.sqlite, which several processes may write concurrently."""

import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from warmtrace.core.errors import InputError
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.storage.meta import get_meta
from warmtrace.storage.migration import migrate_database

_BUSY_TIMEOUT_S = 120
_STREAMING_CACHE_KIB = 512
_VIEWS_PATH = Path(__file__).with_name("views.sql")


class Database:
    """One connection, for one thread at a time. Opening migrates the file to the current format.

    With `allow_read_only`, a directory that cannot be written is read through a temporary copy of
    its database, so whatever is written to the connection is discarded.
    """

    def __init__(
        self, directory: str | Path, create: bool = False, allow_read_only: bool = False
    ) -> None:
        self.directory = Path(directory)
        self.path = self.directory / DATABASE_FILE_NAME
        if create:
            self.directory.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise InputError(f"{directory}: not a results directory (it has no {self.path.name})")
        is_writable = all(
            os.access(path, os.W_OK) for path in (self.directory, self.path) if path.exists()
        )
        if not (is_writable or allow_read_only):
            raise InputError(
                f"{directory}: is read-only; use a copy on a writable disk, or export with --out"
            )
        needs_copy = allow_read_only and not (is_writable and _can_create_file(self.directory))

        with ExitStack() as resources, self._translate_errors():
            path = self._copy_to_temporary_directory(resources) if needs_copy else self.path
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            resources.callback(self._connection.close)
            self.execute = self._connection.execute
            self.executemany = self._connection.executemany
            migrate_database(self)
            self.execute("PRAGMA foreign_keys = ON")
            self._connection.executescript(_VIEWS_PATH.read_text("utf-8"))
            self._resources = resources.pop_all()

    @property
    def uid(self) -> str:
        """The UUID that identifies this search."""
        uid = get_meta(self, "uuid")
        assert uid is not None
        return uid

    def fetch_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        row = self.execute(query, parameters).fetchone()
        return None if row is None else row[0]

    def insert_row(self, query: str, *parameters: object) -> int:
        """Run an INSERT statement and return the id of the new row."""
        row_id = self.execute(query, parameters).lastrowid
        assert row_id is not None
        return row_id

    def write_transaction(self) -> AbstractContextManager[None]:
        """Commit all statements in the block, or none of them."""
        return self._run_transaction("BEGIN IMMEDIATE")

    def read_transaction(self) -> AbstractContextManager[None]:
        """Read one consistent snapshot, regardless of concurrent writers."""
        return self._run_transaction("BEGIN")

    @contextmanager
    def trial_transaction(self) -> Iterator[None]:
        """Run the block, then roll back its changes. It must not be nested in a transaction."""
        assert not self._connection.in_transaction
        with self.write_transaction():
            yield
            self._connection.rollback()

    def set_streaming_mode(self, is_streaming: bool) -> None:
        """While streaming, commits survive a process crash but do not wait for the disk."""
        self.execute(f"PRAGMA synchronous = {'NORMAL' if is_streaming else 'FULL'}")
        if is_streaming:
            self.execute(f"PRAGMA cache_size = -{_STREAMING_CACHE_KIB}")

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _copy_to_temporary_directory(self, resources: ExitStack) -> Path:
        # SQLite's immutable mode would ignore the write-ahead log, and could not be migrated.
        directory = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        for name in (self.path.name, f"{self.path.name}-wal"):
            if (self.directory / name).exists():
                shutil.copyfile(self.directory / name, directory / name)
        return directory / self.path.name

    @contextmanager
    def _run_transaction(self, begin_statement: str) -> Iterator[None]:
        if self._connection.in_transaction:  # the enclosing block commits or rolls back
            yield
            return
        with self._translate_errors(), self._connection:
            self.execute(begin_statement)
            yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Raise InputError for a damaged file or a disk failure."""
        try:
            yield
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise  # a bug in this program
        except sqlite3.DatabaseError as error:
            hint = " (is the disk full?)" if "I/O" in str(error) else ""
            raise InputError(f"{self.path}: {error}{hint}") from error


def _can_create_file(directory: Path) -> bool:
    """Probe by writing, since on Windows `os.access` reports every directory as writable."""
    try:
        (path := directory / f".{uuid.uuid4().hex}.probe").touch()
        path.unlink()
    except OSError:
        return False
    return True
