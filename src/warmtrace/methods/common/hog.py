"""Histograms of oriented gradients (Dalal and Triggs) of many small patches at once.

The descriptor equals OpenCV's `HOGDescriptor` without gamma correction, in the same order, so
weights serve either. For speed, a block's Gaussian and bilinear weights are applied separably,
and each inner loop runs across patches, where it vectorizes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from warmtrace.core.types import Array, Boxes, ImageArray

_LANES = 32  # patches processed together
_L2_HYS_CLIP = 0.2
_MAX_SAMPLES_PER_PIXEL = 8  # along one axis, when a box is downscaled
_FLOAT = np.float32


@dataclass(frozen=True)
class Hog:
    """Blocks and cells are square; every length is in patch pixels. Gradients are unsigned."""

    patch_size: tuple[int, int] = (16, 32)  # width, height
    block_size: int = 8
    block_stride: int = 2
    cell_size: int = 4
    bin_count: int = 9

    def __post_init__(self) -> None:
        slack = [side - self.block_size for side in self.patch_size]
        if self.block_size % self.cell_size or any(s < 0 or s % self.block_stride for s in slack):
            raise ValueError(f"cells must tile the block, and blocks must tile the patch: {self}")

    @property
    def descriptor_length(self) -> int:
        blocks_x, blocks_y = (
            (side - self.block_size) // self.block_stride + 1 for side in self.patch_size
        )
        return blocks_x * blocks_y * (self.block_size // self.cell_size) ** 2 * self.bin_count

    @cached_property
    def _taps(self) -> Array:
        """(cells, pixels): the weight of each pixel of a block in each cell, along one axis."""
        pixel = np.arange(self.block_size)
        gaussian = np.exp(-0.5 * ((pixel - self.block_size / 2) / (self.block_size / 4)) ** 2)
        distance = (
            (pixel + 0.5) / self.cell_size
            - 0.5
            - np.arange(self.block_size // self.cell_size)[:, None]
        )
        return (np.maximum(1 - np.abs(distance), 0) * gaussian).astype(_FLOAT)

    def describe_patches(self, patches: Array) -> Array:
        """(n, height, width) uint8 to (n, length) float32. A flat patch gives zeros."""
        if patches.shape[1:] != self.patch_size[::-1]:
            raise ValueError(
                f"patch shape must be {self.patch_size[::-1]}, got {patches.shape[1:]}"
            )
        out = np.empty((-(-len(patches) // _LANES), self.descriptor_length, _LANES), _FLOAT)
        _compute_descriptors(
            np.ascontiguousarray(patches), self._taps, self.block_stride, self.bin_count, out
        )
        return out.transpose(0, 2, 1).reshape(-1, self.descriptor_length)[: len(patches)]

    def describe_boxes(self, gray: ImageArray, boxes: Boxes) -> Array:
        return self.describe_patches(extract_patches(gray, boxes, self.patch_size))

    def score_boxes(self, gray: ImageArray, boxes: Boxes, weights: Array) -> Array:
        """Return `describe_boxes(gray, boxes) @ weights`, without storing the descriptors."""
        patches = extract_patches(gray, boxes, self.patch_size)
        return _score_patches(
            patches,
            self._taps,
            self.block_stride,
            self.bin_count,
            weights.astype(_FLOAT, copy=False),
        )


def extract_patches(gray: ImageArray, boxes: Boxes, size: tuple[int, int]) -> Array:
    """Resample each box to `size` (width, height), as (n, height, width) uint8.

    The border is replicated. Downscaling averages, to avoid aliasing.
    """
    out = np.empty((len(boxes), size[1], size[0]), np.uint8)
    resample_boxes(np.ascontiguousarray(gray), np.ascontiguousarray(boxes, float), out)
    return out


@njit(cache=True, nogil=True)
def _compute_axis_samples(
    start: float, stop: float, count: int, limit: int
) -> tuple[Array, Array, Array]:
    """Return each bilinear sample's two pixel indices, and the weight of the second."""
    low, high = np.empty(count, np.uint32), np.empty(count, np.uint32)
    fraction = np.empty(count, _FLOAT)
    for i in range(count):
        position = start + (i + 0.5) * (stop - start) / count - 0.5
        position = min(position, limit - 1.0) if position > 0 else 0.0  # also clamps NaN
        low[i], high[i], fraction[i] = (
            int(position),
            min(int(position) + 1, limit - 1),
            position - int(position),
        )
    return low, high, fraction


@njit(cache=True, nogil=True)
def resample_boxes(gray: ImageArray, boxes: Boxes, out: Array) -> None:
    _, height, width = out.shape
    total = np.empty(width, _FLOAT)
    for n in range(len(boxes)):
        left, top, right, bottom = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        nx = min(max(int((right - left) / width + 0.5), 1), _MAX_SAMPLES_PER_PIXEL)
        ny = min(max(int((bottom - top) / height + 0.5), 1), _MAX_SAMPLES_PER_PIXEL)
        x0, x1, fx = _compute_axis_samples(left, right, width * nx, gray.shape[1])
        y0, y1, fy = _compute_axis_samples(top, bottom, height * ny, gray.shape[0])
        first_row = np.int64(min(y0[0], y0[-1]))
        # Each image row is resampled once, however many patch rows use it.
        rows = np.zeros((np.int64(max(y1[0], y1[-1])) - first_row + 1, width), _FLOAT)
        for y in range(len(rows)):
            for j in range(nx):
                for x in range(width):
                    sample = np.uint32(x * nx + j)
                    a, b = (
                        _FLOAT(gray[first_row + y, x0[sample]]),
                        _FLOAT(gray[first_row + y, x1[sample]]),
                    )
                    rows[y, x] += a + (b - a) * fx[sample]
        scale = _FLOAT(1 / (nx * ny))
        for y in range(height):
            for x in range(width):
                total[x] = 0
            for i in range(y * ny, (y + 1) * ny):
                above, below, fraction = y0[i] - first_row, y1[i] - first_row, fy[i]
                for x in range(width):
                    total[x] += rows[above, x] + (rows[below, x] - rows[above, x]) * fraction
            for x in range(width):
                out[n, y, x] = np.uint8(np.int32(total[x] * scale + _FLOAT(0.5)))


@njit(cache=True, nogil=True)
def _score_patches(patches: Array, taps: Array, stride: int, bins: int, weights: Array) -> Array:
    products = np.zeros(len(patches) + _LANES, _FLOAT)
    out = np.empty((1, len(weights), _LANES), _FLOAT)
    for start in range(0, len(patches), _LANES):
        _compute_descriptors(patches[start : start + _LANES], taps, stride, bins, out)
        total = products[start : start + _LANES]
        for d in range(len(weights)):
            weight = weights[d]
            for n in range(len(total)):
                total[n] += weight * out[0, d, n]
    return products[: len(patches)]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_descriptors(patches: Array, taps: Array, stride: int, bins: int, out: Array) -> None:
    count, height, width = patches.shape
    cells, block = taps.shape
    blocks_x, blocks_y = (width - block) // stride + 1, (height - block) // stride + 1
    lanes = out.shape[2]  # with the constant, LLVM unrolls the loops instead of vectorizing
    row_length = bins * lanes  # one histogram of every lane
    pixels = np.zeros((height, width, lanes), _FLOAT)
    votes = np.empty((width, row_length), _FLOAT)
    rows = np.empty((height, blocks_x * cells, row_length), _FLOAT)
    sums = np.empty((cells * cells, row_length), _FLOAT)
    for group in range(len(out)):
        for n in range(min(_LANES, count - group * _LANES)):
            for y in range(height):
                for x in range(width):
                    pixels[y, x, n] = patches[group * _LANES + n, y, x]
        for y in range(height):
            _bin_gradients(pixels, y, bins, votes)
            for column in range(blocks_x * cells):
                for k in range(row_length):
                    rows[y, column, k] = 0
                for i in range(block):
                    tap, pixel_x = taps[column % cells, i], np.uint32(column // cells * stride + i)
                    if tap > 0:
                        for k in range(row_length):
                            rows[y, column, k] += tap * votes[pixel_x, k]
        for index in range(blocks_x * blocks_y):
            for cell in range(cells * cells):
                source = np.uint32(index // blocks_y * cells + cell // cells)
                for k in range(row_length):
                    sums[cell, k] = 0
                for i in range(block):
                    tap, row = taps[cell % cells, i], np.uint32(index % blocks_y * stride + i)
                    if tap > 0:
                        for k in range(row_length):
                            sums[cell, k] += tap * rows[row, source, k]
            length = cells * cells * bins
            _normalize_block(sums.reshape(length, lanes), out[group, index * length :])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _bin_gradients(pixels: Array, y: int, bins: int, votes: Array) -> None:
    """Interpolate each gradient of row `y` between its two nearest orientation bins."""
    height, width, lanes = pixels.shape
    magnitude, bin_position = np.empty(_LANES, _FLOAT), np.empty(_LANES, _FLOAT)
    above, below = (y - 1, y + 1) if 0 < y < height - 1 else (y, y)
    for x in range(width):
        left, right = (x - 1, x + 1) if 0 < x < width - 1 else (x, x)
        for n in range(lanes):
            dx = pixels[y, np.uint32(right), n] - pixels[y, np.uint32(left), n]
            dy = pixels[np.uint32(below), x, n] - pixels[np.uint32(above), x, n]
            # A polynomial arctangent (error under 0.001 rad), since libm's does not vectorize.
            t = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + _FLOAT(1e-9))
            angle = t * (_FLOAT(0.995354) + t * t * (_FLOAT(-0.288679) + _FLOAT(0.079331) * t * t))
            angle = _FLOAT(math.pi / 2) - angle if abs(dy) > abs(dx) else angle
            angle = _FLOAT(math.pi) - angle if dx * dy < 0 else angle
            magnitude[n], bin_position[n] = (
                np.sqrt(dx * dx + dy * dy),
                angle * _FLOAT(bins / math.pi),
            )
        for b in range(bins):
            for n in range(lanes):
                distance = abs(bin_position[n] - _FLOAT(b + 0.5))
                fraction = max(_FLOAT(1) - min(distance, _FLOAT(bins) - distance), _FLOAT(0))
                votes[x, np.uint32(b * lanes) + np.uint64(n)] = magnitude[n] * fraction


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalize_block(block: Array, out: Array) -> None:
    """L2-Hys: normalize, clip, and normalize again."""
    lanes = block.shape[1]
    first_scale, second_scale = np.zeros(_LANES, _FLOAT), np.zeros(_LANES, _FLOAT)
    for d in range(len(block)):
        for n in range(lanes):
            first_scale[n] += block[d, n] * block[d, n]
    for n in range(lanes):
        first_scale[n] = _FLOAT(1) / (np.sqrt(first_scale[n]) + _FLOAT(0.1 * len(block)))
    for d in range(len(block)):
        for n in range(lanes):
            block[d, n] = min(block[d, n] * first_scale[n], _FLOAT(_L2_HYS_CLIP))
            second_scale[n] += block[d, n] * block[d, n]
    for n in range(lanes):
        second_scale[n] = _FLOAT(1) / (np.sqrt(second_scale[n]) + _FLOAT(1e-3))
    for d in range(len(block)):
        for n in range(lanes):
            out[d, n] = block[d, n] * second_scale[n]
