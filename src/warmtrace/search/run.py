"""`warmtrace.track`: searching footage into a results directory."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.rig import Rig
from warmtrace.core.settings import MethodName, Settings
from warmtrace.detection.custom import CustomDetector, wrap_custom_detector
from warmtrace.detection.runtime import get_provider
from warmtrace.export.outputs import write_outputs
from warmtrace.footage.discovery.result import SkippedFile
from warmtrace.footage.failures import describe_failure
from warmtrace.locate.terrain import Terrain, list_terrain_files
from warmtrace.pipeline import load_rig
from warmtrace.results.ingest.store import SearchStore
from warmtrace.results.search import Search
from warmtrace.search.inputs import resolve_inputs
from warmtrace.search.job import SearchJob
from warmtrace.search.options import PathLike, resolve_settings, resolve_thread_count
from warmtrace.search.planning import SearchPlan, SearchPlanner
from warmtrace.search.progress import Progress
from warmtrace.search.workers import run_jobs
from warmtrace.storage.writer_lock import hold_writer_lock


class _StopRequested(KeyboardInterrupt):
    """Unwinds a search as Ctrl-C does, when the caller's `stop` event is set."""


def track(
    cards: PathLike | Sequence[PathLike] = (),
    *,
    out: PathLike,
    thermal: PathLike | None = None,
    visible: PathLike | None = None,
    telemetry: PathLike | None = None,
    terrain: PathLike | Sequence[PathLike] | None = None,
    segments: PathLike | None = None,
    rig: Rig | PathLike | None = None,
    method: MethodName | None = None,
    settings: Settings | PathLike | None = None,
    color: str | Sequence[str] = (),
    temperature: tuple[float, float] | None = None,
    detector: CustomDetector | None = None,
    threads: int | None = None,
    video: bool = False,
    device: str = "cpu",
    scheduler: str | None = None,
    progress: Progress | None = None,
    alerts: PathLike | None = None,
    cot: str | None = None,
    stop: threading.Event | None = None,
) -> Search:
    """Search footage, adding to whatever `out` already holds.

    Raises InputError if nothing can be searched. A file that is damaged, or that causes an
    exception, is named in the result's `errors`, and the rest is searched. Whatever ends the
    search, Ctrl-C included, the outputs are written first. Setting `stop` ends it without raising.

    A stream is searched until Ctrl-C or `stop`. Its detections are printed as they come, appended
    as JSON lines to the file `alerts` ("-" for stdout), and sent as Cursor on Target to `cot`.
    """
    out, progress, stop = Path(out), progress or Progress(), stop or threading.Event()
    settings = resolve_settings(settings, method, color, temperature)
    rig, thread_count = load_rig(rig), resolve_thread_count(threads)
    get_provider(device)
    wrap_custom_detector(detector)
    if scheduler and (video or detector):
        raise InputError(f"{'--video' if video else 'detector'} cannot be used with --scheduler")
    if terrain_files := list_terrain_files(terrain or ()):
        Terrain.open(terrain_files)
    card_paths = [Path(card) for card in ([cards] if isinstance(cards, str | Path) else cards)]
    discover = partial(resolve_inputs, card_paths, thermal, visible, telemetry)
    inputs = discover(settings)
    if segments:
        _save_segments(segments, out, settings)
    template = SearchJob(
        inputs.recordings[0],
        "live",
        out,
        settings,
        rig,
        terrain_files,
        video,
        thread_count,
        device,
        detector,
    )
    if template.recording.is_live:
        from warmtrace.search.live import LiveOptions, track_live

        if scheduler:
            raise InputError("a stream cannot be searched with --scheduler")
        return track_live(template, progress, LiveOptions(alerts, cot, stop))
    if alerts or cot:
        raise InputError("--alerts and --cot are for streams: for files, use `warmtrace export`")

    def advance(frame_count: int) -> None:
        if frame_count:
            progress.advance(frame_count)
        if stop.is_set():
            raise _StopRequested

    notify_once = cache(progress.note)

    def wait_for_lock() -> None:
        notify_once(f"{out}: waiting for another search that is writing here")
        advance(0)

    plan = SearchPlan()
    with SearchStore.open(out, settings) as store:
        try:
            with hold_writer_lock(out, wait_for_lock):
                plan = SearchPlanner(store, inputs, template, discover).create_plan()
                _report_plan(plan, progress, {"--video": video, "--rig": rig})
                _run_plan(plan, store, thread_count, scheduler, advance)
        except _StopRequested:
            pass
        except BaseException:
            with suppress(InputError, OSError):  # a full disk must not hide the first error
                write_outputs(out)
            raise
    search = write_outputs(out, store.opened_at, thread_count)
    return replace(search, errors=list(dict.fromkeys([*search.errors, *plan.errors])))


def _save_segments(path: PathLike, out: Path, settings: Settings) -> None:
    from warmtrace.results.segments.reader import read_segment_file
    from warmtrace.storage.segments import write_segments

    segments = read_segment_file(path)
    with SearchStore.open(out, settings) as store, store.db.write_transaction():
        write_segments(store.db, segments)


def _report_plan(plan: SearchPlan, progress: Progress, options: Mapping[str, object]) -> None:
    """`options` have no effect on footage that has been searched."""
    unused = " and ".join(name for name, value in options.items() if value)
    advice = unused and f"; to redo it with {unused}, use another folder"
    for name in plan.searched_names:
        progress.note(f"{name}: already searched, so skipped{advice}")
    for text in plan.notes:
        progress.note(text)
    frame_counts = [job.recording.frame_count or 0 for job in plan.jobs]
    progress.start(sum(frame_counts) if all(frame_counts) else None)


def _run_plan(
    plan: SearchPlan,
    store: SearchStore,
    thread_count: int,
    scheduler: str | None,
    advance: Callable[[int], None],
) -> None:
    if scheduler:
        from warmtrace.search.cluster import run_jobs_on_cluster

        failures = run_jobs_on_cluster(plan.jobs, store, scheduler, advance)
    else:
        failures = run_jobs(plan.jobs, thread_count, advance)
    files = [
        SkippedFile(job.recording.path, describe_failure(job.recording.path, error), is_error=True)
        for job, error in failures
    ]
    is_expected = all(isinstance(error, InputError | OSError) for _, error in failures)
    if failures and len(failures) == len(plan.jobs) and is_expected:
        # Such as a missing model or a full disk: nothing could be searched.
        with suppress(InputError):
            store.record_skipped_files(files)
        raise failures[0].error
    store.record_skipped_files(files)
