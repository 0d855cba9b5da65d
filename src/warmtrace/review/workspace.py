"""Which search is open, and the list of recent ones."""

import json
import re
import threading
from contextlib import suppress
from datetime import date
from itertools import count
from pathlib import Path

import platformdirs

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.results.ingest.store import SearchStore
from warmtrace.review.instance import get_state_directory
from warmtrace.review.open_search import OpenSearch
from warmtrace.review.responses import Json
from warmtrace.storage.atomic_write import write_atomically

_MAX_RECENT_COUNT = 30
# What Windows, macOS or Linux refuses or misreads in a directory name.
_INVALID_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|^$')


class Workspace:
    """At most one search is open, so a reviewer on the network can reach no other."""

    def __init__(self) -> None:
        self.search: OpenSearch | None = None
        self._lock = threading.Lock()

    def open_search(self, directory: Path) -> None:
        with self._lock:
            previous = self.search
            if previous and previous.directory == directory.resolve():
                return
            self.require_idle()
            self.search = OpenSearch(directory)
        if previous:
            previous.close()

    def create_search(self, parent: Path, name: str) -> Path:
        if _INVALID_NAME.search(name):
            raise InputError('a name cannot start or end with a dot, or contain < > : " / \\ | ? *')
        if (directory := parent / name).exists():
            raise InputError(f"{directory} already exists: open it, or choose another name")
        self.require_idle()
        SearchStore.open(directory, Settings()).close()
        self.open_search(directory)
        return directory

    def close(self) -> None:
        if self.search:
            self.search.close()

    def require_idle(self) -> None:
        if self.search and self.search.jobs.is_busy:
            raise InputError("footage is still being searched: wait for it, or cancel it first")


def get_default_parent() -> Path:
    return platformdirs.user_documents_path() / "warmtrace searches"


def suggest_search_name() -> str:
    names = (f"Search {date.today()}{f' ({n})' if n > 1 else ''}" for n in count(1))
    return next(name for name in names if not (get_default_parent() / name).exists())


def list_recent_searches() -> list[Json]:
    """Return the most recently opened first, without those that are no longer there."""
    return [
        {"name": directory.name, "path": str(directory), "modified_at": path.stat().st_mtime}
        for directory in map(Path, _read_recent_paths())
        if (path := directory / DATABASE_FILE_NAME).is_file()
    ]


def add_recent_search(directory: Path) -> None:
    paths = list(dict.fromkeys([str(directory.resolve()), *_read_recent_paths()]))
    with suppress(OSError):  # a read-only home directory must not prevent a search
        write_atomically(_get_recent_list_path(), json.dumps(paths[:_MAX_RECENT_COUNT]).encode())


def _get_recent_list_path() -> Path:
    return get_state_directory() / "recent-searches.json"


def _read_recent_paths() -> list[str]:
    try:
        return json.loads(_get_recent_list_path().read_bytes())
    except OSError, ValueError:
        return []
