"""Searches live streams until stopped."""

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field

import cv2

from warmtrace.alerts.dispatcher import AlertDispatcher
from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import FramePair
from warmtrace.export.outputs import write_outputs
from warmtrace.export.refresher import OutputRefresher
from warmtrace.footage.streams.source import LiveFeed, StreamSource
from warmtrace.pipeline import Pipeline
from warmtrace.results.ingest.recorder import Recorder
from warmtrace.results.ingest.store import SearchStore
from warmtrace.results.search import Search
from warmtrace.search.job import SearchJob
from warmtrace.search.live_monitor import LiveMonitor
from warmtrace.search.live_preview import LivePreview
from warmtrace.search.options import PathLike
from warmtrace.search.progress import Progress
from warmtrace.telemetry.missing_fields import list_missing_fields

_PREVIEW_INTERVAL_S = 0.25
_TELEMETRY_GRACE_S = 3.0
_NO_TELEMETRY = "no position is arriving: give MAVLink with --telemetry udp://0.0.0.0:14550"


@dataclass(frozen=True)
class LiveOptions:
    alerts: PathLike | None = None  # a file to append JSON lines to, or "-" for stdout
    cot: str | None = None  # the destination URL for Cursor on Target
    stop: threading.Event = field(default_factory=threading.Event)
    # Called with each pair, its tracks, and the latency in seconds since its frame arrived.
    on_tracks: Callable[[FramePair, list[Track], float], None] | None = None


def track_live(job: SearchJob, progress: Progress, options: LiveOptions) -> Search:
    """Return normally on SIGINT, SIGTERM or `options.stop`. A wrong URL raises InputError."""
    cv2.setNumThreads(job.thread_count)
    directory = job.output_directory
    sources = {c: s for c, s in job.recording.sources.items() if isinstance(s, StreamSource)}
    # Opened before waiting for video, so that refusals come at once and a review server can start.
    SearchStore.open(directory, job.settings).close()
    with ExitStack() as stack:
        stack.enter_context(_stop_on_signals(options.stop))
        alerts = AlertDispatcher(options.alerts, options.cot, progress.note)
        stack.callback(alerts.close)
        with LiveMonitor(directory, list(sources), progress.note) as monitor:
            pipeline = Pipeline(
                job.settings, job.rig, threads=job.thread_count, device=job.device, live=True
            )
            feed = stack.enter_context(LiveFeed(sources, progress.note))
            monitor.get_arrival_time = lambda camera: feed.receivers[camera].last_arrival_s
            while (first_pair := feed.read_pair()) is None:
                if options.stop.is_set():
                    labels = ", ".join(source.label for source in sources.values())
                    raise InputError(f"{labels}: stopped before any video came")
            with SearchStore.open(directory) as store:
                recorder = store.begin_run(
                    job.recording, job.key, job.terrain, job.write_video, job.settings
                )
            recorder.coverage.enable_pod(job.settings, job.device)
            progress.start(None)
            session = _LiveSession(
                job, pipeline, feed, recorder, alerts, monitor, progress, options
            )
            try:
                with closing(OutputRefresher(directory, progress.note)):
                    session.run(first_pair)
            except BaseException:
                with suppress(InputError, OSError):  # a full disk must not hide the first error
                    write_outputs(directory)
                raise
    return write_outputs(directory)


@dataclass
class _LiveSession:
    job: SearchJob
    pipeline: Pipeline
    feed: LiveFeed
    recorder: Recorder
    alerts: AlertDispatcher
    monitor: LiveMonitor
    progress: Progress
    options: LiveOptions

    def __post_init__(self) -> None:
        job = self.job
        self._preview = LivePreview(
            job.output_directory, self.recorder.run_id, job.recording.sources
        )
        self._last_preview_s = -math.inf
        self._latencies_ms: Counter[int] = Counter()
        self._missing_fields = [_NO_TELEMETRY]  # of the most complete pose so far
        self._has_reported_telemetry = False

    def run(self, first_pair: FramePair) -> None:
        start_s, errors = time.perf_counter(), []
        try:
            self._process_stream(first_pair)
            last_time_s = self.pipeline.last_pair.time_s
            self.recorder.add_frame(FramePair(last_time_s), self.pipeline.finish())
        except Exception as error:
            errors.append(f"{self.job.recording.name}: {error}")
            raise
        finally:
            self._preview.close()
            seconds = {**self.pipeline.timer.seconds, "total": time.perf_counter() - start_s}
            warnings = self._list_warnings()
            self.recorder.finish_run(not errors, warnings, errors, seconds, self.pipeline.rig)
        latencies_ms = sorted(self._latencies_ms.elements())
        self.progress.note(
            f"searched {len(latencies_ms)} frames, 95% within "
            f"{latencies_ms[len(latencies_ms) * 95 // 100]} ms of their arrival"
        )

    def _process_stream(self, pair: FramePair | None) -> None:
        while True:
            if pair is not None:
                with self.monitor.watch_frame():
                    self._process_pair(pair)
            if self.options.stop.is_set():
                return
            previous_pair, pair = pair, self.feed.read_pair()
            if previous_pair is not None and pair is None:
                self.recorder.flush()  # the recorder commits by itself only as frames arrive

    def _process_pair(self, pair: FramePair) -> None:
        tracks = self.pipeline.process_pair(pair)
        latency_s = time.monotonic() - self.feed.arrival_time_s
        self._latencies_ms[math.ceil(latency_s * 1000)] += 1
        if self.options.on_tracks:
            self.options.on_tracks(pair, tracks, latency_s)
        with self.pipeline.timer.measure_stage("record"):
            self.recorder.add_frame(self.pipeline.last_pair, tracks)
            self.alerts.process_tracks(self.job.output_directory, self.recorder, pair, tracks)
            if pair.time_s - self._last_preview_s >= _PREVIEW_INTERVAL_S:
                self._last_preview_s = pair.time_s
                self._preview.write_image(pair, tracks)
                self._check_telemetry(pair)
        self.progress.advance(1)

    def _check_telemetry(self, pair: FramePair) -> None:
        """Report missing pose fields once, early enough for the crew to correct them."""
        for frame in pair.frames.values():
            if frame.pose and frame.pose.latitude is not None:
                missing, best = list_missing_fields(frame.pose), self._missing_fields
                if _NO_TELEMETRY in best or len(missing) < len(best):
                    self._missing_fields = missing
        if pair.time_s > _TELEMETRY_GRACE_S and not self._has_reported_telemetry:
            self._has_reported_telemetry = True
            for text in self._missing_fields:
                self.progress.note(f"people will have no positions: {text}")

    def _list_warnings(self) -> list[str]:
        warnings = [*self._missing_fields, *self.pipeline.warnings(live=True)]
        for camera, receiver in self.feed.receivers.items():
            if receiver.received_count == 0:
                warnings.append(f"the {camera} stream sent no video")
            if receiver.dropped_count:
                warnings.append(
                    f"{receiver.dropped_count} of {receiver.received_count} {camera} frames "
                    "were dropped, to keep up with the stream"
                )
            if count := receiver.disconnect_count:
                times = "once" if count == 1 else f"{count} times"
                warnings.append(
                    f"the {camera} stream broke off {times}: nothing was searched meanwhile"
                )
        return warnings


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first SIGINT or SIGTERM sets `stop`. A second one reaches the previous handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def request_stop(*_: object) -> None:
        stop.set()
        restore_handlers()

    previous_handlers = {n: signal.signal(n, request_stop) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        restore_handlers()
