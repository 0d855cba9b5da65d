"""The footprint of a sampled frame: the ground in view, its usable part, and its POD probes."""

import math
from typing import NamedTuple

import numpy as np

from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.core.types import Array
from warmtrace.imaging.body_renderer import PERSON_HEIGHT_M
from warmtrace.locate.ground import Locator
from warmtrace.locate.ground_model import select_ground_model
from warmtrace.locate.rays import get_camera_rotation
from warmtrace.results.ingest.pod_probe import PodProbe
from warmtrace.storage.footprints import Flaw, Footprint

_MIN_PERSON_PX = {"thermal": 6, "visible": 10}
_MAX_OFF_NADIR_DEG = 60.0  # beyond it, every bush occludes a long strip of ground

_PROBE_COUNT = 6
_PROBE_INTERVAL_S = 0.95
# The published methods process a whole frame for each round, so theirs are fewer and larger.
_FULL_FRAME_PROBE_COUNT = 12
_FULL_FRAME_ROUND_INTERVAL = 8
_CANDIDATE_CELLS = np.array([(x, y) for x in range(5) for y in range(4)])
_IMAGE_MARGIN = 0.04  # of each side


class FrameSample(NamedTuple):
    """What a footprint is computed from. It holds no image, so it is cheap to keep."""

    camera: Camera
    time_s: float
    pose: Pose
    size: tuple[int, int]
    is_usable: bool
    probes: Array | None  # (n, 3) x, y, 1 if detected; None if POD is not measured


class ProbeScheduler:
    """Decides when and where to composite people into one camera's frames."""

    def __init__(self, camera: Camera, locator: Locator, settings: Settings, device: str) -> None:
        self._camera, self._locator = camera, locator
        self._probe = PodProbe(camera, settings, device)
        self._is_full_frame = settings.method != "fused"
        self._rng = np.random.default_rng(0)
        self._last_round_s = -math.inf
        self._round_count = 0

    def run_if_due(self, frame: Frame, time_s: float) -> Array:
        """Return `FrameSample.probes` for a usable frame; empty between rounds."""
        no_probes = np.zeros((0, 3))
        if time_s - self._last_round_s < _PROBE_INTERVAL_S and not frame.is_still:
            return no_probes
        if self._is_full_frame and self._round_count % _FULL_FRAME_ROUND_INTERVAL:
            self._last_round_s, self._round_count = time_s, self._round_count + 1
            return no_probes
        cells = self._rng.permutation(_CANDIDATE_CELLS)
        fractions = (cells + self._rng.random(cells.shape)) / (cells.max(axis=0) + 1)
        points = (_IMAGE_MARGIN + (1 - 2 * _IMAGE_MARGIN) * fractions) * frame.size
        if (projected := self._locator.project(frame.pose, frame.size, points)) is None:
            return no_probes
        sizes_px, off_nadir_deg = PERSON_HEIGHT_M / projected[:, 2], projected[:, 3]
        is_in_range = (off_nadir_deg <= _MAX_OFF_NADIR_DEG) & (
            (sizes_px >= _MIN_PERSON_PX[self._camera]) & (sizes_px < min(frame.size))
        )
        count = _FULL_FRAME_PROBE_COUNT if self._is_full_frame else _PROBE_COUNT
        if not len(chosen := np.flatnonzero(is_in_range)[:count]):
            return no_probes
        self._last_round_s, self._round_count = time_s, self._round_count + 1
        depressions_deg = 90 - off_nadir_deg[chosen]
        hits = self._probe.probe_frame(frame, points[chosen], sizes_px[chosen], depressions_deg)
        return np.column_stack([points[chosen], hits])


def build_footprint(locator: Locator, sample: FrameSample, has_terrain: bool) -> Footprint:
    """`sample.pose` must have a latitude and a longitude."""
    camera, time_s, pose, size, is_usable, probes = sample
    assert pose.latitude is not None and pose.longitude is not None
    outline = locator.footprint(pose, size)
    if outline is None:
        max_distance_m, flaw = 0.0, ""
    elif not is_usable:
        max_distance_m, flaw = 0.0, Flaw.NO_DETAIL
    elif not has_terrain and _is_height_guessed(pose):
        max_distance_m, flaw = 0.0, Flaw.UNKNOWN_HEIGHT
    else:
        max_distance_m, flaw = _compute_distance_limit(locator, sample, outline)
    if probes is not None and len(probes):
        projected = locator.project(pose, size, probes[:, :2])
        assert projected is not None
        probes = np.column_stack([projected[:, :2], probes[:, 2]])[np.isfinite(projected[:, 0])]
    drone = float(pose.latitude), float(pose.longitude)
    return Footprint(camera, time_s, *drone, outline, max_distance_m, flaw, probes)


def _is_height_guessed(pose: Pose) -> bool:
    rotation = get_camera_rotation(pose)
    model = None if rotation is None else select_ground_model(pose, rotation, rotation[:, 0])
    return bool(model and model.is_guess)


def _compute_distance_limit(
    locator: Locator, sample: FrameSample, outline: Array
) -> tuple[float, str]:
    """Return the horizontal distance beyond which the geometry hides people, and the cause."""
    pose, (width, height) = sample.pose, sample.size
    points = np.array([[width / 2, height / 2], [width / 2, height], [width / 2, 0]])
    projected = locator.project(pose, sample.size, points)
    if projected is None or not len(projected := projected[np.isfinite(projected[:, 2])]):
        return 0.0, Flaw.OBLIQUE
    assert pose.lens is not None
    focal_px = pose.lens.focal_px(width, height)
    _, _, meters_per_px, off_nadir_deg = projected[0].tolist()
    depth_m = meters_per_px * focal_px * math.cos(math.radians(off_nadir_deg))
    max_range_m = PERSON_HEIGHT_M * focal_px / _MIN_PERSON_PX[sample.camera]
    distance_m, flaw = min(
        (math.sqrt(max(0.0, max_range_m**2 - depth_m**2)), Flaw.TOO_COARSE),
        (depth_m * math.tan(math.radians(_MAX_OFF_NADIR_DEG)), Flaw.OBLIQUE),
    )
    unoccluded_m = locator.compute_unoccluded_range_m(pose, sample.size, outline)
    if unoccluded_m < math.inf:
        return min(distance_m, unoccluded_m), Flaw.OCCLUDED
    return distance_m, flaw
