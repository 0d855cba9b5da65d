"""A boosted cascade of stumps on multi-block local binary patterns (Flynn, section 3.3.2).

Codes and stumps are those of OpenCV's `CascadeClassifier`. Unlike there, the score accumulates
across stages (a soft cascade).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np
from numba import njit
from numba.np.unsafe.ndarray import to_fixed_tuple

from warmtrace.core.types import Array, ImageArray

WINDOW_SIZE = (18, 24)  # width and height
PERSON_HEIGHT_PX = 18  # centered in the window
_DENSE_BATCH, _SPARSE_BATCH = 1024, 224  # windows per batch: in place, and gathered
_LANES = 32  # batches are rounded up to this, since loop remainders do not vectorize
_COPY_COST = 250  # of gathering one window, in stump evaluations
_INTEGRAL_YS, _INTEGRAL_XS = np.indices((WINDOW_SIZE[1] + 1, WINDOW_SIZE[0] + 1)).reshape(2, -1)


@dataclass(frozen=True, eq=False)
class Cascade:
    FIELDS_BY_KEY: ClassVar[Mapping[str, str]] = {
        "blocks": "blocks",
        "subsets": "subsets",
        "leaves": "leaves",
        "ends": "stage_ends",
        "thresholds": "stage_thresholds",
        "aspect": "aspect",
        "odds": "logit_coefficients",
    }

    blocks: Array  # (stumps, 4): left, top, width and height of the first of 3 x 3 blocks
    subsets: Array  # (stumps, 32) uint8: one bit for each code, set where it takes the first leaf
    leaves: Array  # (stumps, 2)
    stage_ends: Array  # (stages,): one past each stage's last stump
    stage_thresholds: Array  # (stages,)
    aspect: Array  # (): a person's width over their height
    logit_coefficients: Array  # (2,): slope and offset, on a group's raw score

    def __post_init__(self) -> None:
        """Validate the arrays: the compiled scan has no bounds checks."""
        count = len(self.blocks)
        shapes = [
            a.shape
            for a in (self.blocks, self.subsets, self.leaves, self.aspect, self.logit_coefficients)
        ]
        stage_lengths = np.diff(self.stage_ends.astype(int), prepend=0)
        if (
            shapes != [(count, 4), (count, 32), (count, 2), (), (2,)]
            or not self.blocks.dtype == self.subsets.dtype == np.uint8
            or (self.blocks[:, :2] + 3 * self.blocks[:, 2:].astype(int) > WINDOW_SIZE).any()
            or self.stage_thresholds.shape != stage_lengths.shape
            or (stage_lengths <= 0).any()
            or not 0 < stage_lengths.sum() == count
        ):
            raise ValueError("the cascade's arrays have inconsistent shapes, types or ranges")

    @cached_property
    def votes(self) -> Array:
        """(stumps, 256): each stump's output for each code."""
        is_left = np.unpackbits(self.subsets, axis=1, bitorder="little")
        return np.where(is_left, self.leaves[:, :1], self.leaves[:, 1:]).astype(np.float32)

    @cached_property
    def _grids(self) -> Array:
        return compute_corner_offsets(self.blocks)

    def scan_image(self, gray: ImageArray) -> tuple[Array, Array]:
        """Scan at stride 2. Return the accepted windows' top left corners and margins."""
        height, width = gray.shape
        rows, columns = (height - WINDOW_SIZE[1]) // 2 + 1, (width - WINDOW_SIZE[0]) // 2 + 1
        if rows < 1 or columns < 1:
            return np.zeros((0, 2), int), np.zeros(0)
        # With odd and even rows and columns separated, consecutive windows are contiguous.
        sums, stride = _deinterleave(cv2.integral(gray)), width // 2 + 1
        plane = _INTEGRAL_YS % 2 * 2 + _INTEGRAL_XS % 2
        positions, margins = _evaluate_cascade(
            sums,
            (rows - 1) * stride + columns,
            ((plane * (height // 2 + 1) + _INTEGRAL_YS // 2) * stride + _INTEGRAL_XS // 2).astype(
                np.uint32
            ),
            self._grids,
            self.votes,
            self.stage_ends.astype(np.int64),
            self.stage_thresholds.astype(np.float32),
        )
        row, column = np.divmod(positions, stride)
        is_inside = column < columns
        return np.column_stack([column, row])[is_inside] * 2, margins[is_inside]


def compute_corner_offsets(blocks: Array) -> Array:
    """Return (n, 16) indices of each feature's block corners in a window's flat integral image."""
    grid_y, grid_x = np.divmod(np.arange(16), 4)
    left, top, width, height = blocks.astype(int).T[..., None]
    return ((top + grid_y * height) * (WINDOW_SIZE[0] + 1) + left + grid_x * width).astype(
        np.uint32
    )


@njit(cache=True, nogil=True)
def _deinterleave(integral: Array) -> Array:
    """Split into four int16 planes. The integral wraps around, but no block's sum overflows."""
    height, width = integral.shape
    shape = (2, 2, (height + 1) // 2, (width + 1) // 2)
    sums = np.zeros(4 * shape[2] * shape[3] + _LANES, np.int16)
    planes = sums[:-_LANES].reshape(shape)
    for y in range(height):
        row, even, odd = integral[y], planes[y % 2, 0, y // 2], planes[y % 2, 1, y // 2]
        for x in range(width // 2):
            even[x], odd[x] = row[2 * x], row[2 * x + 1]
        even[(width - 1) // 2] = row[(width - 1) // 2 * 2]
    return sums


@njit(cache=True, nogil=True)
def compute_codes(sums: Array, start: int, offsets: Array, codes: Array) -> None:
    """Fill `codes` with one feature's codes, for windows that are contiguous in `sums`.

    The tuple and the unsigned, 16-bit arithmetic let the loop vectorize.
    """
    grid: Any = to_fixed_tuple(offsets, 16)  # type: ignore[call-arg]

    def sum_block(position: np.uint64, k: int) -> np.int16:
        top = sums[position + grid[k]] - sums[position + grid[k + 1]]
        bottom = sums[position + grid[k + 4]] - sums[position + grid[k + 5]]
        return np.int16(top - bottom)

    for i in range(len(codes)):
        position = np.uint64(start + i)
        center_sum = sum_block(position, 5)
        # Clockwise from the top left.
        codes[i] = (
            128 * (sum_block(position, 0) >= center_sum)
            | 64 * (sum_block(position, 1) >= center_sum)
            | 32 * (sum_block(position, 2) >= center_sum)
            | 16 * (sum_block(position, 6) >= center_sum)
            | 8 * (sum_block(position, 10) >= center_sum)
            | 4 * (sum_block(position, 9) >= center_sum)
            | 2 * (sum_block(position, 8) >= center_sum)
            | 1 * (sum_block(position, 4) >= center_sum)
        )


@njit(cache=True, nogil=True, fastmath=True)
def _add_votes(
    sums: Array, start: int, offsets: Array, votes: Array, codes: Array, totals: Array
) -> None:
    """Add the votes to `totals`, four stumps per pass to reduce stores."""
    count = len(totals)
    padded_count = -(-count // _LANES) * _LANES
    for first in range(0, len(votes), 4):
        group_size = min(4, len(votes) - first)
        for k in range(group_size):
            compute_codes(sums, start, offsets[first + k], codes[k, :padded_count])
        if group_size == 4:
            a, b, c, d = votes[first], votes[first + 1], votes[first + 2], votes[first + 3]
            for i in range(count):
                totals[i] += a[codes[0, i]] + b[codes[1, i]] + c[codes[2, i]] + d[codes[3, i]]
        else:
            for k in range(group_size):
                for i in range(count):
                    totals[i] += votes[first + k, codes[k, i]]


@njit(cache=True, nogil=True)
def _evaluate_cascade(
    sums: Array,
    count: int,
    window: Array,
    grids: Array,
    votes: Array,
    stage_ends: Array,
    stage_thresholds: Array,
) -> tuple[Array, Array]:
    """`window` holds the first window's indices into `sums`; `grids` holds indices into `window`.

    While many windows survive, all are evaluated in place. After that, the survivors are gathered
    into contiguous batches, so that the loops still vectorize.
    """
    positions, totals = np.arange(count), np.zeros(count, np.float32)
    dense_offsets, sparse_offsets = (
        window[grids.ravel()].reshape(grids.shape),
        grids * np.uint32(_SPARSE_BATCH),
    )
    codes, batch = (
        np.empty((4, _DENSE_BATCH), np.uint16),
        np.zeros((len(window), _SPARSE_BATCH), np.int16),
    )
    is_dense, alive_count = True, count
    for stage in range(len(stage_ends)):
        stage_slice = slice(stage_ends[stage - 1] if stage else 0, stage_ends[stage])
        stump_count = len(votes[stage_slice])
        if is_dense and alive_count * (_COPY_COST + stump_count) < count * stump_count:
            is_dense, totals = False, totals[positions[:alive_count]]
        if is_dense:
            for start in range(0, count, _DENSE_BATCH):
                _add_votes(
                    sums,
                    start,
                    dense_offsets[stage_slice],
                    votes[stage_slice],
                    codes,
                    totals[start : start + _DENSE_BATCH],
                )
        else:
            for start in range(0, alive_count, _SPARSE_BATCH):
                batch_slice = slice(start, min(start + _SPARSE_BATCH, alive_count))
                _gather_windows(sums, positions[batch_slice], window, batch)
                _add_votes(
                    batch.ravel(),
                    0,
                    sparse_offsets[stage_slice],
                    votes[stage_slice],
                    codes,
                    totals[batch_slice],
                )
        kept_count = 0
        for i in range(alive_count):
            total = totals[positions[i] if is_dense else i]
            positions[kept_count] = positions[i]
            if not is_dense:
                totals[kept_count] = total
            kept_count += total >= stage_thresholds[stage]
        alive_count = kept_count
    passed = totals[positions[:alive_count]] if is_dense else totals[:alive_count]
    return positions[:alive_count], passed - stage_thresholds[-1]


@njit(cache=True, nogil=True)
def _gather_windows(sums: Array, positions: Array, window: Array, batch: Array) -> None:
    for corner in range(len(window)):
        source, target = sums[window[corner] :], batch[corner]
        for i in range(len(positions)):
            target[i] = source[np.uint64(positions[i])]
