"""The per-frame pipeline: registration, ground measurement, then the chosen method."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from warmtrace.core.detections import Detections, Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, FramePair
from warmtrace.core.pose import Pose
from warmtrace.core.rig import Rig
from warmtrace.core.settings import Settings
from warmtrace.core.timer import StageTimer
from warmtrace.core.types import Array
from warmtrace.detection.custom import CustomDetector, wrap_custom_detector
from warmtrace.footage.arrays import PairBuilder
from warmtrace.locate.ground import Locator
from warmtrace.locate.terrain import Terrain
from warmtrace.locate.tracks import TrackLocator
from warmtrace.methods.base import DeferredScoring, Method
from warmtrace.motion.ground_estimator import GroundEstimator
from warmtrace.tracking.subject import SubjectMatcher

if TYPE_CHECKING:
    from warmtrace.registration.monitor import RigMonitor


class Pipeline:
    """Tracks the people in one continuous recording or stream.

    `detector` replaces the default method's networks. It receives a whole image on each key frame,
    and returns `Detections`, or boxes (left, top, right, bottom) and scores. One function serves
    both cameras; a mapping with the keys "thermal", "thermal_raw" or "visible" gives one each.
    `live` moves track verification to a worker thread, so results then depend on timing.
    `terrain` names elevation files for the positions that `update` returns.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        rig: Rig | str | Path | None = None,
        detector: CustomDetector | None = None,
        threads: int = 1,
        device: str = "cpu",
        *,
        live: bool = False,
        terrain: str | Path | Sequence[str | Path] | None = None,
    ) -> None:
        self.settings = settings or Settings()
        self.timer = StageTimer()
        self.rig = load_rig(rig)
        self.last_pair = FramePair(-math.inf)  # as the method received it
        self._pair_builder = PairBuilder(self.settings.footage.palette)
        self._track_locator = TrackLocator(Locator(Terrain.open(terrain) if terrain else None))
        self._subject_matcher = SubjectMatcher(self.settings.subject, self.timer)
        self._ground_estimator = GroundEstimator()
        self._rig_monitor: RigMonitor | None = None
        self._method = _create_method(self.settings, self.timer, detector, threads, device, live)

    def update(
        self,
        time_s: float,
        thermal: Array | None = None,
        visible: Array | None = None,
        pose: Pose | None = None,
    ) -> list[Track]:
        """Advance to `time_s`, and return the tracks in view and those whose score has changed.

        `thermal` is gray (8 bit, 16 bit or float) or false color; `visible` is 8-bit BGR or gray.
        `pose` is the thermal camera's if both are given. The arrays may be reused afterwards.
        """
        tracks = self.process_pair(self._pair_builder.build_pair(time_s, thermal, visible, pose))
        return self._track_locator.add_positions(self.last_pair, tracks)

    def process_pair(self, pair: FramePair) -> list[Track]:
        """As `update`, for decoded frames, and without ground positions."""
        last_s = self.last_pair.time_s
        if not (math.isfinite(pair.time_s) and pair.time_s >= last_s):
            raise InputError(f"time_s must not decrease, got {pair.time_s} after {last_s}")
        pair = self._attach_rig(pair)
        with self.timer.measure_stage("ground"):
            self.last_pair = self._ground_estimator.update(pair)
        return self._subject_matcher.update(self.last_pair, self._method.update(self.last_pair))

    def finish(self) -> list[Track]:
        """Return the final scores that no `update` has reported, as tracks without boxes."""
        tracks = self._method.finish() if isinstance(self._method, DeferredScoring) else []
        return self._subject_matcher.update(FramePair(self.last_pair.time_s), tracks)

    def detect_pair(self, pair: FramePair) -> dict[Camera, Detections]:
        """Detect the people in `pair` without tracking, in thermal pixels where possible."""
        return self._method.detect(self._attach_rig(pair))

    def warnings(self, live: bool = False) -> list[str]:
        """Return the faults so far; with `live`, also registration faults at the very start."""
        warnings = self._rig_monitor.get_warnings(live) if self._rig_monitor else []
        return warnings if live else warnings + self._subject_matcher.get_warnings()

    def _attach_rig(self, pair: FramePair) -> FramePair:
        """`self.rig` is the constant rig; the pair's is corrected for that pair's time offset."""
        if pair.rig:
            self.rig = pair.rig
        if pair.rig or not (pair.thermal and pair.visible):
            return replace(pair, rig=self.rig)
        if self._rig_monitor is None:
            from warmtrace.registration.monitor import RigMonitor  # only for two cameras

            self._rig_monitor = RigMonitor(self.rig)
        with self.timer.measure_stage("rig"):
            corrected_rig = self._rig_monitor.update(pair)
        self.rig = self._rig_monitor.rig
        return replace(pair, rig=corrected_rig)


def load_rig(rig: Rig | str | Path | None) -> Rig | None:
    if rig is None or isinstance(rig, Rig):
        return rig
    from warmtrace.registration.rig_file import read_rig  # imports pydantic

    return read_rig(Path(rig))


def _create_method(
    settings: Settings,
    timer: StageTimer,
    detector: CustomDetector | None,
    threads: int,
    device: str,
    is_live: bool,
) -> Method:
    """Import only the chosen method: the published ones load numba."""
    if detector is not None and settings.method != "fused":
        raise InputError(f"detector requires method 'fused', got {settings.method!r}")
    if settings.method == "kummerle":
        from warmtrace.methods.kummerle.method import Kummerle

        return Kummerle(settings.kummerle, timer)
    if settings.method == "heattrack":
        from warmtrace.methods.heattrack.method import HeatTrack

        return HeatTrack(settings.heattrack, timer)
    from warmtrace.methods.fused import FusedMethod

    return FusedMethod(
        settings.fused, timer, wrap_custom_detector(detector), threads, device, is_live
    )
