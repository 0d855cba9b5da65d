"""The heartbeat files of live searches, which other processes read.

They are files, not database rows, so that a long transaction cannot delay a heartbeat.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from warmtrace.storage.atomic_write import write_atomically

# In order of severity.
LiveState = Literal["searching", "waiting", "camera_lost", "stream_lost", "stalled", "search_dead"]

HEARTBEAT_TIMEOUT_S = 2.0
_FILE_NAME = ".live-{session}.json"


@dataclass(frozen=True)
class LiveStatus:
    session: str
    state: LiveState
    since: float  # Unix time
    heartbeat_at: float  # Unix time
    cameras: list[str]
    lost_cameras: list[str]


def write_live_status(directory: Path, status: LiveStatus) -> None:
    path = directory / _FILE_NAME.format(session=status.session)
    with suppress(OSError):  # Windows refuses while a reader has the file open
        write_atomically(path, json.dumps(asdict(status)).encode())


def delete_live_status(directory: Path, session: str) -> None:
    (directory / _FILE_NAME.format(session=session)).unlink(missing_ok=True)


def read_live_statuses(directory: Path) -> list[LiveStatus]:
    """Return each live search's status, most severe first. An expired one is `search_dead`."""
    statuses = []
    for path in directory.glob(_FILE_NAME.format(session="*")):
        # The file may have just been deleted, or left empty by a power failure.
        with suppress(OSError, ValueError, TypeError):
            status = LiveStatus(**json.loads(path.read_bytes()))
            if time.time() - status.heartbeat_at > HEARTBEAT_TIMEOUT_S:
                status = replace(status, state="search_dead", since=status.heartbeat_at)
            if path.name == _FILE_NAME.format(session=status.session):
                statuses.append(status)
    return sorted(statuses, key=lambda status: -get_args(LiveState).index(status.state))


def is_live_search_running(directory: Path) -> bool:
    return any(status.state != "search_dead" for status in read_live_statuses(directory))
