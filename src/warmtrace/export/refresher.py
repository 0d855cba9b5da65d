"""Keeps a results directory's files up to date while its database changes.

Usage as a subprocess: python -m warmtrace.export.refresher DIRECTORY
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.storage.changes import get_revision
from warmtrace.storage.database import Database
from warmtrace.storage.runs import get_last_unfinished_save_time

_POLL_INTERVAL_S = 3.0
_COVERAGE_INTERVAL_S = 60.0  # between writes while a search runs and finds nobody
_MAX_DUTY_CYCLE = 0.1


class OutputRefresher:
    """Writes in a subprocess: a thread would hold the GIL against frames and requests."""

    def __init__(
        self,
        directory: Path,
        report_error: Callable[[str], None],
        is_paused: Callable[[], bool] = lambda: False,
    ) -> None:
        self._directory, self._report_error, self._is_paused = directory, report_error, is_paused
        self._written_version: object = None  # a crash may have left the files out of date
        self._invalidation_count = 0
        self._last_error = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Wait for a write in progress, which must not overwrite a later one."""
        self._stop.set()
        self._thread.join()

    def is_stale(self) -> bool:
        return self._read_version() != self._written_version

    def invalidate(self) -> None:
        """Request a write after a change that affects no entry."""
        self._invalidation_count += 1

    def _read_version(self) -> object:
        with Database(self._directory) as db:
            saved_at = get_last_unfinished_save_time(db) or 0
            return get_revision(db), saved_at // _COVERAGE_INTERVAL_S, self._invalidation_count

    def _run(self) -> None:
        delay_s = _POLL_INTERVAL_S
        while not self._stop.wait(delay_s):
            start_s = time.monotonic()
            try:
                if not self._is_paused():
                    self._write_if_stale()
            except (InputError, OSError) as error:
                if str(error) != self._last_error:
                    self._report_error(str(error))
                self._last_error = str(error)
            delay_s = max(_POLL_INTERVAL_S, (time.monotonic() - start_s) / _MAX_DUTY_CYCLE)

    def _write_if_stale(self) -> None:
        if (version := self._read_version()) == self._written_version:
            return
        # A new session keeps the terminal's Ctrl-C from interrupting the write.
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, self._directory],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            start_new_session=True,
        )
        if process.returncode:
            raise OSError(process.stderr.strip())
        self._written_version = version


def main() -> None:
    from warmtrace.export.outputs import write_outputs

    try:
        write_outputs(sys.argv[1])
    except (InputError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
