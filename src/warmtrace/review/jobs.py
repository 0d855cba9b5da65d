"""Runs searches one after another, each in a subprocess (see `job_worker`)."""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, Literal

from warmtrace.core.errors import InputError

type JobState = Literal["queued", "running", "stopping", "finished", "cancelled", "failed"]

_WORKER_COMMAND = [sys.executable, "-P", "-m", "warmtrace.review.job_worker"]
_MAX_NOTE_COUNT = 5
_STOP_TIMEOUT_S = 60.0


@dataclass
class Job:
    id: int
    label: str
    is_live: bool
    arguments: dict[str, Any] = field(repr=False)  # of `track`; stream URLs may hold passwords
    state: JobState = "queued"
    frame_count: int = 0
    total_frames: int | None = None
    started_s: float = 0.0  # `time.monotonic` at the first frame
    notes: deque[str] = field(default_factory=lambda: deque(maxlen=_MAX_NOTE_COUNT))
    errors: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    @property
    def is_pending(self) -> bool:
        return self.state in ("queued", "running", "stopping")

    def to_json(self) -> dict[str, Any]:
        remaining_s = None
        if self.state == "running" and self.total_frames and self.frame_count:
            frame_time_s = (time.monotonic() - self.started_s) / self.frame_count
            remaining_s = round(max(self.total_frames - self.frame_count, 0) * frame_time_s)
        return {
            "id": self.id,
            "label": self.label,
            "is_live": self.is_live,
            "state": self.state,
            "frame_count": self.frame_count,
            "total_frames": self.total_frames,
            "remaining_s": remaining_s,
            "notes": list(self.notes),
            "errors": self.errors,
        }


class JobRunner:
    """Cards queue up. A stream has a queue of its own, since live video cannot wait."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self._ids = itertools.count(1)
        self._lock = threading.Lock()  # guards state transitions
        self._card_queue, self._stream_queue = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    @property
    def is_busy(self) -> bool:
        return any(job.is_pending for job in self.jobs)

    def submit_job(self, label: str, is_live: bool, arguments: dict[str, Any]) -> Job:
        with self._lock:
            if is_live and any(job.is_live and job.is_pending for job in self.jobs):
                raise InputError("a stream is already being searched; stop it first")
            job = Job(next(self._ids), label, is_live, arguments)
            self.jobs.append(job)
        (self._stream_queue if is_live else self._card_queue).submit(self._run_job, job)
        return job

    def cancel_job(self, job_id: int) -> None:
        with self._lock:
            job = next((job for job in self.jobs if job.id == job_id), None)
            if job is None:
                raise InputError(f"there is no job {job_id}")
            if job.state == "queued":
                job.state = "cancelled"
            elif job.state == "running" and job.process and job.process.stdin:
                job.state = "stopping"
                job.process.stdin.close()
                watchdog = threading.Timer(_STOP_TIMEOUT_S, job.process.kill)
                watchdog.daemon = True
                watchdog.start()

    def close(self) -> None:
        """Cancel every job, and wait until the running ones have written their outputs."""
        for job in reversed(self.jobs):
            self.cancel_job(job.id)
        self._card_queue.shutdown()
        self._stream_queue.shutdown()

    def _run_job(self, job: Job) -> None:
        try:
            with tempfile.TemporaryFile() as stderr:
                if process := self._start_process(job, stderr):
                    self._follow_process(job, process, stderr)
        except OSError as error:
            job.errors, job.state = [str(error)], "failed"

    def _start_process(self, job: Job, stderr: IO[bytes]) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if job.state != "queued":
                return None
            job.process = process = subprocess.Popen(
                _WORKER_COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,  # the terminal's Ctrl-C reaches it through `close`
            )
            assert process.stdin is not None
            # Sent on stdin, since other users of this machine can read command lines.
            process.stdin.write(json.dumps(job.arguments).encode() + b"\n")
            process.stdin.flush()
            job.state = "running"
        return process

    def _follow_process(
        self, job: Job, process: subprocess.Popen[bytes], stderr: IO[bytes]
    ) -> None:
        assert process.stdout is not None
        result = None
        with process:
            for line in process.stdout:
                with suppress(ValueError):  # a killed worker may leave half a line
                    result = _apply_event(job, json.loads(line)) or result
        if result is None:
            stderr.seek(0)
            cause = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = cause or f"exit status {process.returncode}"
            result = {"errors": [f"the search stopped unexpectedly: {cause}"], "has_failed": True}
        with self._lock:
            # Stopping is the normal end of a stream that has sent video.
            is_cancelled = job.state == "stopping" and not (job.is_live and job.frame_count)
            job.errors = [] if is_cancelled else result["errors"]  # the summary has them too
            job.state = (
                "cancelled" if is_cancelled else "failed" if result["has_failed"] else "finished"
            )


def _apply_event(job: Job, event: dict[str, Any]) -> dict[str, Any] | None:
    """Update `job` from one of the worker's events. Returns the result, if it is the last event."""
    match event:
        case {"total_frames": total_frames}:
            job.total_frames, job.started_s = total_frames, time.monotonic()
        case {"frame_count": frame_count}:
            job.frame_count = frame_count
        case {"note": text}:
            job.notes.append(text)
    return event.get("result")
