"""The URL of this user's running application, so that a second launch can reopen it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil


def get_state_directory() -> Path:
    return platformdirs.user_state_path("warmtrace", appauthor=False)


def find_running_url() -> str | None:
    with suppress(OSError, ValueError, psutil.Error):
        process_id, start_time, url = json.loads(_get_path().read_bytes())
        if psutil.Process(process_id).create_time() == start_time:  # process ids are reused
            return url
    return None


@contextmanager
def publish_url(url: str) -> Iterator[None]:
    """Only this user can read the file, since `url` holds the token."""
    path = _get_path()
    with suppress(OSError):  # a read-only home directory must not prevent a search
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(json.dumps([os.getpid(), psutil.Process().create_time(), url]), "ascii")
    try:
        yield
    finally:
        if find_running_url() == url:
            path.unlink()


def _get_path() -> Path:
    return get_state_directory() / "running-app.json"
