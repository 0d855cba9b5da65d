"""The probability of detection (POD) on a grid, per camera, accumulated over passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array

_CELLS_PER_FOOTPRINT_SIDE = 14
_MIN_CELL_M = 1.0
_MAX_CELL_COUNT = 2_000_000
_MARGIN_CELLS = 2

# A footprint's POD is a kernel regression on the probes of nearby rounds.
_ROUND_RADIUS = 5
_KERNEL_STD = 0.35  # in footprint sides
_MIN_KERNEL_WEIGHT = 0.15

_PASS_GAP_S = 20.0  # a cell that is out of view for longer begins a new pass
# What hid a person on one pass often does on the next, so all but the best count this much.
_REPEAT_PASS_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class LocalFootprint:
    """A footprint in meters east and north of its site's origin."""

    camera: Camera
    time_s: float
    nadir_m: Array
    outline_m: Array
    max_distance_m: float
    flaw: str
    probes: Array | None  # (n, 3) east, north, 1 if detected

    @cached_property
    def is_clipped(self) -> bool:
        return bool(abs((self.outline_m - self.nadir_m) @ (1, 1j)).max() > self.max_distance_m)

    @cached_property
    def full_shape(self) -> Any:
        import shapely

        shape = shapely.polygons(self.outline_m)
        return shape if shape.is_valid else shapely.make_valid(shape, method="structure")

    @cached_property
    def shape(self) -> Any:
        """The part within `max_distance_m`, which may be empty."""
        import shapely

        if not self.is_clipped:
            return self.full_shape
        return self.full_shape & shapely.Point(self.nadir_m).buffer(self.max_distance_m, 8)

    @cached_property
    def bounds_m(self) -> Array:
        """The lower and the upper corner of `shape`."""
        return np.reshape(self.shape.bounds, (2, 2))

    @cached_property
    def side_m(self) -> float:
        return math.sqrt(self.shape.area)


class _CameraAccumulator:
    """The frames of one pass are not independent, so a pass counts once, with their mean POD."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._pass_sums, self._pass_counts = np.zeros((2, *shape), np.float32)
        self._seen_s = np.zeros(shape, np.float32)
        self._best_pods = np.zeros(shape, np.float32)
        self._miss_products = np.ones(shape, np.float32)

    def add_view(self, cells: tuple[Array, Array], pods: Array, time_s: float) -> None:
        has_ended = time_s - self._seen_s[cells] > _PASS_GAP_S
        self.close_passes((cells[0][has_ended], cells[1][has_ended]))
        self._pass_sums[cells] += pods
        self._pass_counts[cells] += 1
        self._seen_s[cells] = time_s

    def close_passes(self, cells: Any = ...) -> None:
        pods = self._pass_sums[cells] / np.maximum(self._pass_counts[cells], 1)
        self._best_pods[cells] = np.maximum(self._best_pods[cells], pods)
        self._miss_products[cells] *= 1 - _REPEAT_PASS_WEIGHT * pods
        self._pass_sums[cells] = self._pass_counts[cells] = 0

    def compute_pods(self) -> Array:
        other_misses = self._miss_products / (1 - _REPEAT_PASS_WEIGHT * self._best_pods)
        return (1 - (1 - self._best_pods) * other_misses).astype(float).clip(0, 1).round(4)


class PodGrid:
    """Rows run north, columns east. `runs` hold non-empty probed footprints, in time order."""

    def __init__(self, runs: Sequence[Sequence[LocalFootprint]]) -> None:
        footprints = [footprint for run in runs for footprint in run]
        corners_m = np.vstack([footprint.bounds_m for footprint in footprints])
        extent_m = np.ptp(corners_m, axis=0)
        self.cell_m = max(
            float(np.median([f.side_m for f in footprints])) / _CELLS_PER_FOOTPRINT_SIDE,
            math.sqrt(extent_m.prod() / _MAX_CELL_COUNT),
            _MIN_CELL_M,
        )
        self._corner_m = corners_m.min(axis=0) - (_MARGIN_CELLS + 1) * self.cell_m
        columns, rows = (extent_m // self.cell_m).astype(int) + 2 * _MARGIN_CELLS + 4
        self.is_seen: Array = np.zeros((rows, columns), bool)
        self.pods_by_camera = {
            camera: self._accumulate_camera(
                [[f for f in run if f.camera == camera] for run in runs]
            )
            for camera in sorted({footprint.camera for footprint in footprints})
        }
        self._extend_into_margin()
        # The cameras miss the same hidden people, so the better one counts and not both.
        self.pods: Array = np.maximum.reduce(list(self.pods_by_camera.values()))

    def polygonize(self, mask: Array) -> Any:
        """Return the cells of `mask` as a shapely geometry."""
        import shapely

        edges = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
        (rows, starts), (_, stops) = np.nonzero(edges > 0), np.nonzero(edges < 0)
        cells = shapely.union_all(shapely.box(starts, rows, stops, rows + 1)).simplify(0.75)
        return shapely.transform(cells.buffer(0), lambda xy: xy * self.cell_m + self._corner_m)

    def _accumulate_camera(self, runs: list[list[LocalFootprint]]) -> Array:
        accumulator = _CameraAccumulator(self.is_seen.shape)
        for run in runs:
            rounds = [f for f in run if f.probes is not None and len(f.probes)]
            round_times_s = [footprint.time_s for footprint in rounds]
            round_probes: list[Any] = [footprint.probes for footprint in rounds]
            for footprint in run:
                cells = self._rasterize_footprint(footprint)
                self.is_seen[cells] = True
                if rounds:
                    index = int(np.searchsorted(round_times_s, footprint.time_s))
                    nearby = round_probes[max(index - _ROUND_RADIUS, 0) : index + _ROUND_RADIUS + 1]
                    pods = self._estimate_pods(cells, np.vstack(nearby), footprint.side_m)
                    accumulator.add_view(cells, pods, footprint.time_s)
            accumulator.close_passes()
        return accumulator.compute_pods()

    def _rasterize_footprint(self, footprint: LocalFootprint) -> tuple[Array, Array]:
        """Return the cells whose centers are inside it, or else the one under its center."""
        import shapely

        low, high = ((footprint.bounds_m - self._corner_m) // self.cell_m).astype(int)
        rows, columns = np.indices(high[::-1] - low[::-1] + 1).reshape(2, -1) + low[::-1, None]
        centers_m = self._get_centers_m(rows, columns)
        is_inside = shapely.contains_xy(footprint.shape, centers_m.real, centers_m.imag)
        is_inside[len(rows) // 2] |= not is_inside.any()
        return rows[is_inside], columns[is_inside]

    def _extend_into_margin(self) -> None:
        """Give cells at the edge a neighbor's POD, since polygons are clipped to the exact edge."""
        kernel = np.ones((3, 3), np.uint8)
        for _ in range(_MARGIN_CELLS):
            for pods in self.pods_by_camera.values():
                pods[~self.is_seen] = cv2.dilate(pods, kernel)[~self.is_seen]
            self.is_seen = cv2.dilate(self.is_seen.astype(np.uint8), kernel) > 0

    def _estimate_pods(self, cells: tuple[Array, Array], probes: Array, side_m: float) -> Array:
        offsets_m = self._get_centers_m(*cells)[:, None] - probes[:, :2] @ (1, 1j)
        variance_m2 = (_KERNEL_STD * max(side_m, self.cell_m)) ** 2
        squares = (offsets_m.real**2 + offsets_m.imag**2).astype(np.float32)
        weights = np.exp(squares * np.float32(-0.5 / variance_m2)) + _MIN_KERNEL_WEIGHT
        return weights @ probes[:, 2] / weights.sum(axis=1)

    def _get_centers_m(self, rows: Array, columns: Array) -> Array:
        """Return east + i * north."""
        return (columns + 0.5 + 1j * (rows + 0.5)) * self.cell_m + self._corner_m @ (1, 1j)
