"""Recording of what ground a run's frames show, and revision of it once the ground is measured."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from warmtrace.core.frame import Camera, Frame
from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.settings import Settings
from warmtrace.core.types import Array
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.imaging.scene_statistics import is_unusable
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.ground_model import MAX_PLANE_GAP_S
from warmtrace.results.ingest.footprint_sampler import (
    FrameSample,
    ProbeScheduler,
    build_footprint,
)
from warmtrace.results.ingest.geolocation import Geolocator
from warmtrace.results.ingest.unusable_spans import UnusableSpans
from warmtrace.storage.database import Database
from warmtrace.storage.footprints import Flaw, Footprint, write_footprints

_SAMPLE_INTERVAL_S = 0.5
_OVERVIEW_INTERVAL_S = 5.0  # without a footprint to tell when the ground is new
_OVERVIEW_DISPLACEMENT = 0.35  # in footprint diagonals
_CONVERGENCE_S = 1.4  # the first planes have a short baseline, so they are revised as well
_LATE_FIX_S = 5.0  # the recorder writes a track's last fix up to this long after its frame

_UNKNOWN_HEIGHT_WARNING = (
    "the drone flew lower than take-off and the footage did not show its height above the ground, "
    "so some positions are rough: give --terrain, or set flight.ground_below_takeoff_m"
)


@dataclass
class _UnmeasuredInterval:
    """Consecutive samples that were located before the ground had been measured."""

    start_s: float
    end_s: float
    samples: list[FrameSample] = field(default_factory=list)
    plane: GroundPlane | None = None  # the latest one
    first_plane_s: float = math.inf


class CoverageRecorder:
    def __init__(self, geolocator: Geolocator, cameras: list[Camera]) -> None:
        self._geolocator, self._cameras = geolocator, cameras
        self._schedulers: dict[Camera, ProbeScheduler] | None = None
        self._pending: list[Footprint] = []
        self._sampled_s: dict[Camera, float] = {}
        self._skipped: dict[Camera, tuple[Frame, float]] = {}  # the latest frame, if not sampled
        self._overviews: dict[Camera, tuple[float, Array | None]] = {}
        self._unusable_spans: dict[Camera, UnusableSpans] = {}
        self._unmeasured: _UnmeasuredInterval | None = None
        self._revisions: list[_UnmeasuredInterval] = []
        self._drone_positions: list[tuple[float, float]] = []
        self._unknown_height_times_s: set[float] = set()
        self._time_s = 0.0

    def enable_pod(self, settings: Settings, device: str = "cpu") -> None:
        """Measure the POD of `settings.method`. A caller's own detector is never probed."""
        cameras = self._cameras
        if settings.method != "fused" and "thermal" in cameras:  # these rely on thermal detections
            cameras = ["thermal"]
        locator = self._geolocator.locator
        self._schedulers = {c: ProbeScheduler(c, locator, settings, device) for c in cameras}

    def record_frame(self, camera: Camera, frame: Frame, time_s: float) -> bool:
        """Record a searched frame. Return whether it shows enough new ground to be stored."""
        self._time_s = time_s
        elapsed_s = time_s - self._sampled_s.get(camera, -math.inf)
        if elapsed_s < _SAMPLE_INTERVAL_S and not frame.is_still:
            self._skipped[camera] = frame, time_s
            return False
        self._skipped.pop(camera, None)
        outline = self._sample_frame(camera, frame, time_s)
        overview_s, overview_outline = self._overviews.get(camera, (-math.inf, None))
        if outline is None or overview_outline is None:
            is_new = time_s - overview_s >= _OVERVIEW_INTERVAL_S
        else:
            is_new = _compute_displacement(overview_outline, outline) > _OVERVIEW_DISPLACEMENT
        if is_new:
            self._overviews[camera] = time_s, outline
        return is_new or frame.is_still

    def finish_run(self) -> list[str]:
        """Sample each camera's last frame, and return the run's coverage warnings."""
        while self._skipped:
            camera, (frame, time_s) = self._skipped.popitem()
            self._sample_frame(camera, frame, time_s)
        self._close_unmeasured_interval()
        warnings = [spans.get_warning() for spans in self._unusable_spans.values()]
        if self._unknown_height_times_s:
            warnings.append(_UNKNOWN_HEIGHT_WARNING)
        if (terrain := self._geolocator.terrain) and self._drone_positions:
            warnings.append(terrain.get_coverage_warning(np.array(self._drone_positions)))
        return [warning for warning in warnings if warning]

    def write_pending(self, db: Database, run_id: int) -> None:
        """Write inside the recorder's transaction, after its fixes and images."""
        write_footprints(db, run_id, self._pending)
        for interval in self._revisions:
            assert interval.plane is not None
            self._geolocator.relocate_interval(
                db, run_id, interval.start_s, interval.end_s, interval.plane
            )

    def clear_pending(self) -> None:
        self._pending = []
        self._revisions = [r for r in self._revisions if self._time_s - r.end_s < _LATE_FIX_S]

    def _sample_frame(self, camera: Camera, frame: Frame, time_s: float) -> Array | None:
        self._sampled_s[camera] = time_s
        is_usable = not is_unusable(camera, ImagePyramid(frame.grey))
        self._unusable_spans.setdefault(camera, UnusableSpans(camera)).add_sample(frame, is_usable)
        pose = frame.pose
        if pose is None or pose.latitude is None or pose.longitude is None:
            return None
        self._drone_positions.append((pose.latitude, pose.longitude))
        probes = None if self._schedulers is None else np.zeros((0, 3))
        if is_usable and self._schedulers and camera in self._schedulers:
            probes = self._schedulers[camera].run_if_due(frame, time_s)
        sample = FrameSample(camera, time_s, pose, frame.size, is_usable, probes)
        outline = self._add_footprint(sample)
        self._update_unmeasured_interval(sample, frame.is_still)
        return outline

    def _add_footprint(self, sample: FrameSample) -> Array | None:
        has_terrain = self._geolocator.terrain is not None
        footprint = build_footprint(self._geolocator.locator, sample, has_terrain)
        self._pending.append(footprint)
        if footprint.flaw == Flaw.UNKNOWN_HEIGHT:
            self._unknown_height_times_s.add(sample.time_s)
        else:
            self._unknown_height_times_s.discard(sample.time_s)
        return footprint.outline

    def _update_unmeasured_interval(self, sample: FrameSample, is_still: bool) -> None:
        if self._unmeasured and sample.time_s - self._unmeasured.end_s > MAX_PLANE_GAP_S:
            self._close_unmeasured_interval()
        if self._unmeasured is None:
            if sample.pose.ground:
                return
            start_s = sample.time_s - (0 if is_still else _SAMPLE_INTERVAL_S)
            self._unmeasured = _UnmeasuredInterval(start_s, sample.time_s)
        interval = self._unmeasured
        interval.samples.append(sample)
        interval.end_s = sample.time_s
        if sample.pose.ground:
            interval.plane = sample.pose.ground
            interval.first_plane_s = min(interval.first_plane_s, sample.time_s)
            # A photo's plane comes from one pair, so later ones are no better here.
            if is_still or sample.time_s - interval.first_plane_s >= _CONVERGENCE_S:
                self._close_unmeasured_interval()

    def _close_unmeasured_interval(self) -> None:
        interval, self._unmeasured = self._unmeasured, None
        if interval is None or interval.plane is None:
            return
        for sample in interval.samples:
            self._add_footprint(sample._replace(pose=replace(sample.pose, ground=interval.plane)))
        self._revisions.append(interval)


def _compute_displacement(first: Array, second: Array) -> float:
    """Return the distance between two outlines' centers, in diagonals of the smaller."""
    outlines_m = [
        np.array(degrees_to_meters(first[0, 1], first[0, 0], outline[:, 1], outline[:, 0]))
        for outline in (first, second)
    ]
    diagonal_m = min(math.hypot(*np.ptp(outline_m, axis=1)) for outline_m in outlines_m)
    centers_m = (np.median(outline_m, axis=1) for outline_m in outlines_m)
    return math.dist(*centers_m) / max(diagonal_m, 1.0)
