"""The server's state for the search that it has open."""

import hashlib
import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.export.outputs import write_outputs
from warmtrace.export.refresher import OutputRefresher
from warmtrace.results.live_status import is_live_search_running
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.review.entry_cache import EntryCache
from warmtrace.review.image_index import ImageIndex
from warmtrace.review.jobs import JobRunner
from warmtrace.review.map_service import MapService
from warmtrace.review.status import StatusService
from warmtrace.storage.database import Database

_CLUSTER_INTERVAL_S = 0.5
_MAX_CLUSTER_DUTY_CYCLE = 0.25
_logger = logging.getLogger(__name__)


class OpenSearch:
    """Background threads turn a running search's tracks into entries, and refresh its files."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self._idle_connections = queue.LifoQueue[Database]()
        self.entries = EntryCache()
        with self.connect() as db:
            # A copied directory has the same UUID, so the key also depends on the path.
            identity = db.uid.encode() + os.fsencode(self.directory)
            self.key = hashlib.sha256(identity).hexdigest()[:16]
            cluster_tracks(db)
            self.entries.encode_changes(db, -1, include_weak=False)  # fills the cache
        self.images = ImageIndex()
        self.map = MapService(self.images)
        self.jobs = JobRunner()
        self.status = StatusService(self.jobs)
        # A live search refreshes the files itself.
        self._refresher = OutputRefresher(
            self.directory, _log_warning, lambda: is_live_search_running(self.directory)
        )
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._cluster_continuously, daemon=True)
        self._thread.start()

    @contextmanager
    def connect(self) -> Iterator[Database]:
        """Borrow a pooled connection. Opening one costs more than most requests."""
        try:
            db = self._idle_connections.get_nowait()
        except queue.Empty:
            db = Database(self.directory)
        try:
            yield db
        finally:
            self._idle_connections.put(db)

    def invalidate_outputs(self) -> None:
        self._refresher.invalidate()

    def close(self) -> None:
        """Stop its jobs, and write the latest verdicts to its files."""
        self.jobs.close()
        self._stop.set()
        self._thread.join()
        self._refresher.close()
        while not self._idle_connections.empty():
            self._idle_connections.get().close()
        if self._refresher.is_stale():
            write_outputs(self.directory)

    def _cluster_continuously(self) -> None:
        last_error, delay_s = "", _CLUSTER_INTERVAL_S
        while not self._stop.wait(delay_s):
            start_s = time.thread_time()
            try:
                with self.connect() as db:
                    cluster_tracks(db)
            except (InputError, OSError) as error:
                if str(error) != last_error:
                    _log_warning(last_error := str(error))
            cpu_time_s = time.thread_time() - start_s
            delay_s = max(_CLUSTER_INTERVAL_S, cpu_time_s / _MAX_CLUSTER_DUTY_CYCLE)


def _log_warning(text: str) -> None:
    _logger.warning("warning: %s", text)
