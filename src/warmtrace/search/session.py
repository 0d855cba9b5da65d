"""`warmtrace.SearchSession`: a caller's own frames and poses in, a results directory out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from warmtrace.alerts.dispatcher import AlertDispatcher
from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.pose import Pose
from warmtrace.core.rig import Rig
from warmtrace.core.settings import Settings
from warmtrace.core.types import Array
from warmtrace.detection.custom import CustomDetector
from warmtrace.export.outputs import write_outputs
from warmtrace.export.refresher import OutputRefresher
from warmtrace.footage.source import Recording
from warmtrace.locate.terrain import list_terrain_files
from warmtrace.pipeline import Pipeline
from warmtrace.results.ingest.recorder import Recorder
from warmtrace.results.ingest.store import SearchStore
from warmtrace.results.search import Search
from warmtrace.search.options import PathLike, resolve_settings
from warmtrace.search.progress import Progress
from warmtrace.telemetry.missing_fields import list_missing_fields


@dataclass
class _CallerSource:
    """Describes one of the caller's cameras to the store. Its frames cannot be read again."""

    label: str
    is_live: bool = True
    has_stills: bool = False
    frame_count: int | None = None
    duration_s: float | None = None

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        return iter(())

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        return []

    def compute_fingerprint(self) -> str:
        return self.label


class SearchSession:
    """One recording, added to whatever `out` already holds. Use it as a context manager.

    `cameras` defaults to those in the first `update`. Recorded times count from that call. The
    other arguments are those of `track` and `Pipeline`.
    """

    def __init__(
        self,
        out: PathLike,
        *,
        name: str = "session",
        cameras: Sequence[Camera] = (),
        settings: Settings | PathLike | None = None,
        rig: Rig | PathLike | None = None,
        terrain: PathLike | None = None,
        detector: CustomDetector | None = None,
        threads: int = 1,
        device: str = "cpu",
        live: bool = False,
        alerts: PathLike | None = None,
        cot: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        if not set(cameras) <= set(get_args(Camera)):
            raise InputError(f"cameras must be a list of 'thermal' and 'visible', got {cameras!r}")
        self._directory, self._name, self._cameras = Path(out), name, set(cameras)
        self._terrain = list_terrain_files(terrain or ())
        self._pipeline = Pipeline(
            resolve_settings(settings), rig, detector, threads, device, live=live, terrain=terrain
        )
        self._has_custom_detector = detector is not None
        self._progress = progress or Progress()
        self._recorder: Recorder | None = None
        self._first_time_s: float | None = None
        self._missing_fields = list_missing_fields(None)
        self._start_s = time.perf_counter()
        self._search: Search | None = None
        self._is_closed = False
        SearchStore.open(self._directory, self._pipeline.settings).close()
        self._resources = ExitStack()
        dispatcher = AlertDispatcher(alerts, cot, self._progress.note)
        self._alerts = self._resources.enter_context(closing(dispatcher))
        self._resources.enter_context(
            closing(OutputRefresher(self._directory, self._progress.note))
        )

    def update(
        self,
        time_s: float,
        thermal: Array | None = None,
        visible: Array | None = None,
        pose: Pose | None = None,
    ) -> list[Track]:
        """As `Pipeline.update`; also records the result and sends the alerts that are due."""
        if self._is_closed:
            raise InputError(f"the session {self._name!r} is closed")
        images: dict[Camera, Array | None] = {"thermal": thermal, "visible": visible}
        given = {camera for camera, image in images.items() if image is not None}
        if self._cameras and (undeclared := given - self._cameras):
            raise InputError(
                f"the session has no {undeclared.pop()} camera: pass cameras=['thermal', 'visible']"
            )
        first_time_s = time_s if self._first_time_s is None else self._first_time_s
        tracks = self._pipeline.update(time_s - first_time_s, thermal, visible, pose)
        self._first_time_s, self._cameras = first_time_s, self._cameras or given
        if self._missing_fields and pose is not None and pose.latitude is not None:
            self._missing_fields = list_missing_fields(pose)
        self._recorder = self._recorder or self._begin_run(pose)
        with self._pipeline.timer.measure_stage("record"):
            self._record_pair(self._recorder, self._pipeline.last_pair, tracks)
        self._progress.advance(1)
        return tracks

    def close(self) -> Search:
        """End the recording, write the output files, and return the whole directory's results."""
        return self._close([])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self._close([f"{self._name}: {error}"] if isinstance(error, Exception) else [])

    def _begin_run(self, first_pose: Pose | None) -> Recorder:
        sources = {camera: _CallerSource(f"{self._name} {camera}") for camera in self._cameras}
        recording = Recording(
            self._name, sources.get("thermal"), sources.get("visible"), first_pose=first_pose
        )
        with SearchStore.open(self._directory) as store:
            recorder = store.begin_run(recording, "session", self._terrain)
        if not self._has_custom_detector:
            recorder.coverage.enable_pod(self._pipeline.settings)
        return recorder

    def _record_pair(self, recorder: Recorder, pair: FramePair, tracks: list[Track]) -> None:
        recorder.add_frame(pair, tracks)
        self._alerts.process_tracks(self._directory, recorder, pair, tracks)

    def _close(self, errors: list[str]) -> Search:
        if not self._is_closed:
            self._is_closed, pipeline = True, self._pipeline
            with self._resources:
                if self._recorder:
                    last_pair = FramePair(pipeline.last_pair.time_s)
                    self._record_pair(self._recorder, last_pair, pipeline.finish())
                    seconds = {
                        **pipeline.timer.seconds,
                        "total": time.perf_counter() - self._start_s,
                    }
                    warnings = [*self._missing_fields, *pipeline.warnings(live=True)]
                    self._recorder.finish_run(not errors, warnings, errors, seconds, pipeline.rig)
        self._search = self._search or write_outputs(self._directory)
        return self._search
