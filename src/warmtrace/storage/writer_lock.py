"""A lock that lets one search of files at a time write to a results directory."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.footage.files import DATABASE_FILE_NAME

_LOCK_FILE_NAME = f"{DATABASE_FILE_NAME}.lock"
_POLL_INTERVAL_S = 0.2


@contextmanager
def hold_writer_lock(directory: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Block until the lock is free, calling `on_wait` periodically; it may raise to give up.

    The lock is a transaction on an empty database. SQLite implements that on every platform,
    between threads too, and the operating system releases it when its process dies.
    """
    path = directory / _LOCK_FILE_NAME
    with closing(sqlite3.connect(path, timeout=_POLL_INTERVAL_S, isolation_level=None)) as lock:
        while True:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN IMMEDIATE")
                break
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise InputError(f"{path}: {error}") from error
            on_wait()
        yield
