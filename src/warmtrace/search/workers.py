"""Running search jobs on this machine's cores. A job that fails does not stop the others."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from warmtrace.core.errors import InputError
from warmtrace.search.job import SearchJob
from warmtrace.search.offline import search_recording

if TYPE_CHECKING:
    from multiprocessing.queues import SimpleQueue

    from loky import ProcessPoolExecutor

_MIN_FRAMES_PER_WORKER = 200  # starting a worker takes about as long as searching this many
_POLL_INTERVAL_S = 0.2
_logger = logging.getLogger(__name__)
_progress_queue: SimpleQueue[int]  # in a worker process: receives the counts of searched frames


class JobFailure(NamedTuple):
    job: SearchJob
    error: Exception


def run_jobs(
    jobs: Sequence[SearchJob], thread_count: int, advance: Callable[[int], None]
) -> list[JobFailure]:
    frame_count = sum(job.recording.frame_count or _MIN_FRAMES_PER_WORKER for job in jobs)
    worker_count = min(thread_count, len(jobs), frame_count // _MIN_FRAMES_PER_WORKER)
    if worker_count <= 1 or jobs[0].detector:  # a custom detector may not be picklable
        return _run_sequentially(jobs, partial(search_recording, advance=advance))
    jobs = [replace(job, thread_count=thread_count // worker_count) for job in jobs]
    return _run_concurrently(jobs, worker_count, advance)


def _run_sequentially(
    jobs: Iterable[SearchJob], run_job: Callable[[SearchJob], None]
) -> list[JobFailure]:
    failures = []
    for job in jobs:
        try:
            run_job(job)
        except Exception as error:
            _logger.debug("%s failed", job.recording.path, exc_info=True)
            failures.append(JobFailure(job, error.with_traceback(None)))  # releases its frames
    return failures


def _run_concurrently(
    jobs: Sequence[SearchJob], worker_count: int, advance: Callable[[int], None]
) -> list[JobFailure]:
    """This process is one of the workers, so the search begins while the others start."""
    from loky.backend import get_context

    progress_queue = get_context().SimpleQueue()
    processes = [_WorkerProcess(progress_queue) for _ in range(worker_count - 1)]
    pending = deque(sorted(jobs, key=lambda job: -(job.recording.frame_count or 0)))

    def iterate_pending() -> Iterator[SearchJob]:
        with suppress(IndexError):
            while True:
                yield pending.popleft()

    def report_progress(frame_count: int) -> None:
        while not progress_queue.empty():
            frame_count += progress_queue.get()
        advance(frame_count)

    with ThreadPoolExecutor(len(processes)) as threads:
        try:
            futures = [
                threads.submit(_run_sequentially, iterate_pending(), process.run_job)
                for process in processes
            ]
            run_here = partial(search_recording, advance=report_progress)
            failures = _run_sequentially(iterate_pending(), run_here)
            while wait(futures, _POLL_INTERVAL_S).not_done:
                report_progress(0)
            report_progress(0)
        finally:
            pending.clear()
            for process in processes:
                process.kill()  # this loses nothing, since a run commits as it goes
    return failures + [failure for future in futures for failure in future.result()]


class _WorkerProcess:
    """One process, replaced if it dies, so that a crash fails only the job that caused it."""

    def __init__(self, progress_queue: SimpleQueue[int]) -> None:
        self._progress_queue = progress_queue
        self._lock = threading.Lock()
        self._is_killed = False
        self._executor = self._create_executor()

    def run_job(self, job: SearchJob) -> None:
        from loky import BrokenProcessPool

        try:
            self._executor.submit(_run_worker_job, job).result()
        except BrokenProcessPool as error:
            with self._lock:
                if not self._is_killed:
                    self._executor = self._create_executor()
            raise InputError(
                "its worker process died, perhaps for lack of memory; try fewer --threads"
            ) from error

    def kill(self) -> None:
        with self._lock:
            self._is_killed = True
            self._executor.shutdown(kill_workers=True)

    def _create_executor(self) -> ProcessPoolExecutor:
        # Unlike multiprocessing, loky does not import the user's script again in each worker.
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(self._progress_queue, os.getpid()),
            env={"OPENBLAS_NUM_THREADS": "1"},
        )


def _initialize_worker(progress_queue: SimpleQueue[int], parent_pid: int) -> None:
    global _progress_queue
    _progress_queue = progress_queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_POLL_INTERVAL_S)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_worker_job(job: SearchJob) -> None:
    search_recording(job, _progress_queue.put)
