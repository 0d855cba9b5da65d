"""The 31-dimensional HOG features of Felzenszwalb et al., used by the DPM.

They differ from Dalal and Triggs' descriptor in `common.hog`: signed orientations are kept, and
a cell's four normalizations are summed, not concatenated.
"""

import numpy as np
from numba import njit

from warmtrace.core.types import Array, ImageArray

FEATURE_COUNT = 31
FINE_CELL_PX = 4  # for the parts; the root's cells are twice as large
_CLIP = 0.2
_TEXTURE_GAIN = 0.2357  # 1 / sqrt(18)
_ENERGY_EPSILON = 1e-4
_FLOAT = np.float32
_SIGNED, _FOLDED = np.arange(18), np.arange(9)
MIRROR_PERMUTATION = np.concatenate([(9 - _SIGNED) % 18, 18 + (9 - _FOLDED) % 9, [28, 27, 30, 29]])
"""The permutation of the features when the image is mirrored."""


def compute_features(bgr: ImageArray) -> tuple[Array, Array]:
    """Return coarse and fine features, (rows, columns, 31). Image sides must be multiples of 8."""
    coarse, fine = _compute_histograms(np.ascontiguousarray(bgr.transpose(2, 0, 1)))
    return _normalize_cells(coarse), _normalize_cells(fine)


@njit(cache=True, nogil=True, fastmath=True)
def _compute_histograms(planes: Array) -> tuple[Array, Array]:
    """Return coarse and fine histograms, each padded by one cell for the interpolation."""
    _, height, width = planes.shape
    coarse = np.zeros((height // 8 + 2, width // 8 + 2, 18), _FLOAT)
    fine = np.zeros((height // 4 + 2, width // 4 + 2, 18), _FLOAT)
    count = width - 2
    dx, dy, magnitudes, max_projection = (
        np.empty(count, _FLOAT),
        np.empty(count, _FLOAT),
        np.empty(count, _FLOAT),
        np.empty(count, _FLOAT),
    )
    direction = np.empty(count, np.uint32)
    for y in range(1, height - 1):
        magnitudes[:] = -1
        for plane in planes:
            left, right, above, below = plane[y], plane[y, 2:], plane[y - 1, 1:], plane[y + 1, 1:]
            for x in range(count):
                gx, gy = _FLOAT(right[x]) - _FLOAT(left[x]), _FLOAT(below[x]) - _FLOAT(above[x])
                squared = gx * gx + gy * gy
                is_stronger = squared > magnitudes[x]
                dx[x], dy[x] = gx if is_stronger else dx[x], gy if is_stronger else dy[x]
                magnitudes[x] = max(squared, magnitudes[x])
        # A vertical gradient lies midway between two orientations. Alternating the tie-break
        # makes the features of a mirrored image exactly the mirrored features.
        for x in range(count):
            dx[x], max_projection[x] = dx[x] + _FLOAT(0.002) * _FLOAT(x & 1) - _FLOAT(0.001), -1
        for orientation in range(9):
            cos, sin = (
                _FLOAT(np.cos(orientation * np.pi / 9)),
                _FLOAT(np.sin(orientation * np.pi / 9)),
            )
            for x in range(count):
                projection = cos * dx[x] + sin * dy[x]
                nearest = np.uint32(orientation) if projection >= 0 else np.uint32(orientation + 9)
                direction[x] = nearest if abs(projection) > max_projection[x] else direction[x]
                max_projection[x] = max(abs(projection), max_projection[x])
        for x in range(count):
            magnitudes[x] = np.sqrt(magnitudes[x])
        _accumulate_row(coarse, 3, y, magnitudes, direction)
        _accumulate_row(fine, 2, y, magnitudes, direction)
    return coarse, fine


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate_row(cells: Array, bits: int, y: int, magnitudes: Array, direction: Array) -> None:
    """Interpolate one row of gradients into the four nearest cells, whose side is 2 ** bits."""
    side, step = 1 << bits, _FLOAT(1 / (1 << bits))
    row = y + side // 2
    upper, lower = cells[row >> bits], cells[(row >> bits) + 1]
    lower_weight = (_FLOAT(row & (side - 1)) + _FLOAT(0.5)) * step
    for x in range(len(magnitudes)):
        position = x + 1 + side // 2
        first, second = np.uint32(position >> bits), np.uint32((position >> bits) + 1)
        right = magnitudes[x] * (_FLOAT(position & (side - 1)) + _FLOAT(0.5)) * step
        left, orientation = magnitudes[x] - right, direction[x]
        upper[first, orientation] += left - left * lower_weight
        upper[second, orientation] += right - right * lower_weight
        lower[first, orientation] += left * lower_weight
        lower[second, orientation] += right * lower_weight


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalize_cells(cells: Array) -> Array:
    rows, columns = cells.shape[0] - 2, cells.shape[1] - 2
    energy = np.zeros((rows + 2, columns + 2), _FLOAT)
    for y in range(rows + 2):
        for x in range(columns + 2):
            for orientation in range(9):
                energy[y, x] += (cells[y, x, orientation] + cells[y, x, orientation + 9]) ** 2
    blocks = energy[:-1, :-1] + energy[1:, :-1] + energy[:-1, 1:] + energy[1:, 1:]
    gains = _FLOAT(1) / np.sqrt(blocks + _FLOAT(_ENERGY_EPSILON))
    out = np.zeros((rows, columns, FEATURE_COUNT), _FLOAT)
    for y in range(rows):
        for x in range(columns):
            for block in range(4):
                gain, texture = gains[y + (block >> 1), x + (block & 1)], _FLOAT(0)
                for orientation in range(18):
                    clipped = min(cells[y + 1, x + 1, orientation] * gain, _FLOAT(_CLIP))
                    out[y, x, orientation] += _FLOAT(0.5) * clipped
                    texture += clipped
                for orientation in range(9):
                    folded = cells[y + 1, x + 1, orientation] + cells[y + 1, x + 1, orientation + 9]
                    out[y, x, 18 + orientation] += _FLOAT(0.5) * min(folded * gain, _FLOAT(_CLIP))
                out[y, x, 27 + block] = _FLOAT(_TEXTURE_GAIN) * texture
    return out
