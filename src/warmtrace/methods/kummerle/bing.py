"""BING (Cheng et al.): a linear filter on 8x8 normed gradients, applied with bit operations."""

from typing import Any

import numpy as np
from numba import int64, njit, uint64
from numba.extending import intrinsic

from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.methods.common.hog import resample_boxes

WINDOW_CELLS = 8  # per side of a window, whatever its size in pixels
_BASIS_COUNT = 2  # binary vectors that approximate the filter
_BIT_PLANE_COUNT = 4  # most significant bits of each gradient that are used
_NMS_RADIUS_CELLS = 2


def _generate_popcount(_context: Any, _word: Any) -> Any:
    return int64(uint64), lambda _context, builder, _types, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_generate_popcount)


@njit(cache=True, nogil=True)
def compute_normed_gradients(
    gray: ImageArray, regions: Boxes, gains: Array, width: int, height: int
) -> Array:
    """Return min(|gx| + |gy|, 255) in each region, resized and scaled by its gain.

    The gradients are computed before resizing, as in section 3.2 of Kümmerle et al.
    The result is (n, height, width) uint8.
    """
    rows, columns = gray.shape
    out = np.empty((len(regions), height, width), np.uint8)
    local = np.empty((1, 4))
    for n in range(len(regions)):
        left = min(max(int(regions[n, 0]) - 1, 0), columns - 1)
        top = min(max(int(regions[n, 1]) - 1, 0), rows - 1)
        right = min(max(int(regions[n, 2]) + 2, left + 1), columns)
        bottom = min(max(int(regions[n, 3]) + 2, top + 1), rows)
        field = np.empty((bottom - top, right - left), np.uint8)
        for y in range(top, bottom):
            above, row, below = gray[max(y - 1, 0)], gray[y], gray[min(y + 1, rows - 1)]
            for x in range(left, right):
                before, after = np.uint32(max(x - 1, 0)), np.uint32(min(x + 1, columns - 1))
                gx = np.int32(row[after]) - np.int32(row[before])
                gy = np.int32(below[np.uint32(x)]) - np.int32(above[np.uint32(x)])
                field[np.uint32(y - top), np.uint32(x - left)] = min(abs(gx) + abs(gy), 255)
        for corner in range(4):
            local[0, corner] = regions[n, corner] - (top if corner % 2 else left)
        resample_boxes(field, local, out[n : n + 1])
        gain = np.float32(gains[n])
        for y in range(height):
            for x in range(width):
                out[n, y, x] = min(int(out[n, y, x] * gain), 255)
    return out


@njit(cache=True, nogil=True)
def binarize_filter(weights: Array) -> tuple[Array, Array]:
    """Approximate the filter by a sum of ±1 vectors: return their bit masks and coefficients.

    The window's first cell is the mask's most significant bit.
    """
    masks, coefficients = np.zeros(_BASIS_COUNT, np.uint64), np.zeros(_BASIS_COUNT)
    residual = weights[: WINDOW_CELLS**2].copy()
    for j in range(_BASIS_COUNT):
        for value in residual:
            coefficients[j] += abs(value) / len(residual)
        for i in range(len(residual)):
            masks[j] = masks[j] << uint64(1) | uint64(residual[i] >= 0)
            residual[i] -= coefficients[j] if residual[i] >= 0 else -coefficients[j]
    return masks, coefficients


@njit(cache=True, nogil=True)
def score_windows(gradients: Array, weights: Array) -> Array:
    """Score every window of one search area. The result is indexed by top left cell."""
    masks, coefficients = binarize_filter(weights)
    height, width = gradients.shape
    scores = np.zeros((height - WINDOW_CELLS + 1, width - WINDOW_CELLS + 1))
    for plane in range(8 - _BIT_PLANE_COUNT, 8):
        windows = np.zeros(width, np.uint64)  # the 64 bits of the window that ends at each column
        for y in range(height):
            row = uint64(0)
            for x in range(width):
                row = (row << uint64(1) | uint64(gradients[y, x] >> plane & 1)) & uint64(255)
                windows[x] = windows[x] << uint64(8) | row
            if y >= WINDOW_CELLS - 1:
                for x in range(width - WINDOW_CELLS + 1):
                    window, total = windows[x + WINDOW_CELLS - 1], 0.0
                    for j in range(_BASIS_COUNT):
                        dot = 2 * _popcount(masks[j] & window) - _popcount(window)
                        total += coefficients[j] * dot
                    scores[uint64(y - WINDOW_CELLS + 1), x] += total * (1 << plane)
    return scores


@njit(cache=True, nogil=True)
def propose_windows(gradients: Array, weights: Array, count: int) -> Array:
    """Return the x, y cells of each track's best windows, best first: (n, count, 2).

    `gradients` is (n, cameras, height, width) and `weights` is (n, at least cameras, 65).
    The cameras' scores are summed.
    """
    best = np.zeros((len(gradients), count, 2), np.int64)
    for n in range(len(gradients)):
        scores = score_windows(gradients[n, 0], weights[n, 0])
        for camera in range(1, gradients.shape[1]):
            scores += score_windows(gradients[n, camera], weights[n, camera])
        rows, columns = scores.shape
        for rank in range(count):
            top, left = divmod(scores.argmax(), columns)
            best[n, rank, 0], best[n, rank, 1] = left, top
            radius = _NMS_RADIUS_CELLS
            for y in range(max(top - radius, 0), min(top + radius + 1, rows)):
                for x in range(max(left - radius, 0), min(left + radius + 1, columns)):
                    scores[y, x] = -np.inf
    return best
