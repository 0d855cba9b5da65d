"""The subprocess of one search job.

Reads the arguments of `track` as one JSON line from stdin, and writes events as JSON lines to
stdout. End of file on stdin stops the search, so it also stops if the application dies.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

from pydantic import TypeAdapter

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.search.progress import Progress
from warmtrace.search.run import track

_PROGRESS_INTERVAL_S = 0.25


class _EventWriter(Progress):
    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._lock = threading.Lock()
        self._frame_count = 0
        self._reported_s = 0.0

    def write_event(self, **event: Any) -> None:
        with self._lock, suppress(OSError):  # the application may have died
            self._output.write(json.dumps(event).encode() + b"\n")

    def start(self, frames: int | None) -> None:
        self.write_event(total_frames=frames)

    def advance(self, frames: int) -> None:
        self._frame_count += frames
        if time.monotonic() - self._reported_s >= _PROGRESS_INTERVAL_S:
            self._reported_s = time.monotonic()
            self.write_event(frame_count=self._frame_count)

    def note(self, text: str) -> None:
        self.write_event(note=text)


def _detach_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Return private copies of stdin and stdout, which neither `print` nor a child process uses."""
    streams = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb", buffering=0)
    null_device = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_device, sys.stdin.fileno())
    os.dup2(null_device, sys.stdout.fileno())
    return streams


def main() -> None:
    commands, output = _detach_standard_streams()
    arguments = json.loads(commands.readline())
    arguments["settings"] = TypeAdapter(Settings).validate_python(arguments["settings"])
    events, stop = _EventWriter(output), threading.Event()

    def wait_for_cancellation() -> None:
        commands.read()
        stop.set()

    threading.Thread(target=wait_for_cancellation, daemon=True).start()
    try:
        search = track(**arguments, progress=events, stop=stop)
    except (InputError, OSError) as error:
        events.write_event(result={"errors": [str(error)], "has_failed": True})
    else:
        events.write_event(result={"errors": search.errors, "has_failed": False})


if __name__ == "__main__":
    main()
