"""Running search jobs on a Dask cluster."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.results.ingest.store import SearchStore
from warmtrace.search.job import SearchJob
from warmtrace.search.offline import search_recording
from warmtrace.search.workers import JobFailure

_CONNECT_TIMEOUT_S = 10


def run_jobs_on_cluster(
    jobs: Sequence[SearchJob], store: SearchStore, scheduler: str, advance: Callable[[int], None]
) -> list[JobFailure]:
    """Workers must see the footage at the same paths. Dask reassigns a dead worker's job.

    Each job returns a database of its own, since SQLite is unsafe on network file systems.
    """
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install warmtrace's `cluster` extra") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers ({error})") from error
    failures = []
    with client:
        pending = {
            client.submit(_run_cluster_job, replace(job, thread_count=1), pure=False): job
            for job in jobs
        }
        for future in as_completed(list(pending), loop=client.loop):
            job = pending.pop(future)
            try:
                database = future.result()
            except Exception as error:
                failures.append(JobFailure(job, error))
            else:
                with tempfile.TemporaryDirectory() as directory:
                    Path(directory, DATABASE_FILE_NAME).write_bytes(database)
                    store.import_runs(directory)
            future.release()
            advance(job.recording.frame_count or 0)
    return failures


def _run_cluster_job(job: SearchJob) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        SearchStore.open(directory, job.settings).close()
        search_recording(replace(job, output_directory=Path(directory)))
        return Path(directory, DATABASE_FILE_NAME).read_bytes()
