"""Publishes a live search's state as a heartbeat, and records its outages."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.results.live_status import (
    HEARTBEAT_TIMEOUT_S,
    LiveState,
    LiveStatus,
    delete_live_status,
    write_live_status,
)
from warmtrace.results.outages import record_dead_searches
from warmtrace.storage.database import Database
from warmtrace.storage.outages import Outage, save_outage

_HEARTBEAT_INTERVAL_S = 0.25
_CAMERA_TIMEOUT_S = 1.5
_STALL_TIMEOUT_S = 2.0


def classify_state(
    idle_s: Mapping[Camera, float], processing_s: float
) -> tuple[LiveState, float, list[str]]:
    """Return the state, the seconds since it began, and the cameras that are lost.

    `idle_s` is the time since each camera's last frame, infinite before any video arrives.
    `processing_s` is the time spent so far on the current frame.
    """
    lost_cameras: list[str] = [c for c, seconds in idle_s.items() if seconds > _CAMERA_TIMEOUT_S]
    min_idle_s, max_idle_s = min(idle_s.values()), max(idle_s.values())
    if math.isinf(min_idle_s):
        return "waiting", 0.0, []
    if min_idle_s > _CAMERA_TIMEOUT_S:
        return "stream_lost", min_idle_s, lost_cameras
    if processing_s > _STALL_TIMEOUT_S:
        return "stalled", processing_s, lost_cameras
    if lost_cameras:
        return "camera_lost", max_idle_s, lost_cameras
    return "searching", 0.0, []


class LiveMonitor:
    """Runs on its own thread, so that it also reports a frame loop that hangs."""

    def __init__(
        self, directory: Path, cameras: Sequence[Camera], note: Callable[[str], None]
    ) -> None:
        self._directory, self._cameras, self._note = directory, cameras, note
        # Returns the `time.monotonic` of a camera's last frame. Set once the feed is open.
        self.get_arrival_time: Callable[[Camera], float] = lambda _: -math.inf
        self._processing_since_s = math.inf
        self._first_arrival_s = math.inf
        now = time.time()
        self._status = LiveStatus(uuid.uuid4().hex, "waiting", now, now, list(cameras), [])
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        # A write may wait for another process's transaction, and the heartbeat must not.
        self._database_writer = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        with Database(self._directory) as db:
            record_dead_searches(db, time.time())
        write_live_status(self._directory, self._status)
        self._thread.start()
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        """After an error the heartbeat file is left to expire, so that the page raises an alarm."""
        self._stop.set()
        self._thread.join()
        self._submit_outage(self._status, time.time())
        self._database_writer.shutdown()
        has_failed = exception_type is not None and issubclass(exception_type, Exception)
        if not has_failed or self._status.state == "waiting":
            delete_live_status(self._directory, self._status.session)

    @contextmanager
    def watch_frame(self) -> Iterator[None]:
        """Wraps the processing of one frame."""
        self._processing_since_s = time.monotonic()
        yield
        self._processing_since_s = math.inf

    def _run(self) -> None:
        while not self._stop.wait(_HEARTBEAT_INTERVAL_S):
            self._update_status(time.time())
            write_live_status(self._directory, self._status)

    def _update_status(self, now: float) -> None:
        previous = self._status
        if now - previous.heartbeat_at > HEARTBEAT_TIMEOUT_S and previous.state == "searching":
            # The whole process was paused, as when the laptop sleeps.
            self._status = replace(previous, state="stalled", since=previous.heartbeat_at)
        state, age_s, lost_cameras = classify_state(
            self._measure_idle_times(), time.monotonic() - self._processing_since_s
        )
        if (state, lost_cameras) != (self._status.state, self._status.lost_cameras):
            # Detection lags by a timeout, so the start is backdated, but not into an outage.
            since = max(now - age_s, self._status.since) if previous.state == "searching" else now
            self._submit_outage(self._status, since)
            self._status = replace(previous, state=state, since=since, lost_cameras=lost_cameras)
            self._submit_outage(self._status, None)
        self._status = replace(self._status, heartbeat_at=now)

    def _measure_idle_times(self) -> dict[Camera, float]:
        """A camera that has sent nothing counts as idle since the other camera's first frame."""
        arrivals_s = {camera: self.get_arrival_time(camera) for camera in self._cameras}
        if math.isinf(self._first_arrival_s):
            if math.isinf(latest_s := max(arrivals_s.values())):
                return dict.fromkeys(self._cameras, math.inf)
            self._first_arrival_s = latest_s
        now_s = time.monotonic()
        return {c: now_s - max(time_s, self._first_arrival_s) for c, time_s in arrivals_s.items()}

    def _submit_outage(self, status: LiveStatus, ended_at: float | None) -> None:
        if status.state not in ("waiting", "searching"):
            camera = status.lost_cameras[0] if status.state == "camera_lost" else None
            outage = Outage(status.session, status.since, ended_at, status.state, camera)
            self._database_writer.submit(self._save_outage, outage)

    def _save_outage(self, outage: Outage) -> None:
        try:
            with Database(self._directory) as db, db.write_transaction():
                save_outage(db, outage)
        except InputError as error:
            self._note(f"an outage could not be recorded: {error}")
