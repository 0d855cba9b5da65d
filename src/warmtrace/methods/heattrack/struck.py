"""Struck: Hare, Saffari and Torr, "Structured Output Tracking with Kernels" (2011)."""

import cv2
import numpy as np
from numba import njit

from warmtrace.core import boxes
from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.methods.heattrack.structured_svm import StructuredSvm

SEARCH_RADIUS_PX = 30
_RADIUS_COUNT, _ANGLE_COUNT = 5, 16
_MIN_SIDE_PX = 4
_TIE_BREAK_PER_PX = 1e-6  # prefers the prediction among equal scores, as on a flat image

# Each Haar type is a list of rectangles in the unit square: left, top, right, bottom, weight.
_THIRD = 1 / 3
_HAAR_TYPES = (
    [(0, 0, 1, 0.5, 1), (0, 0.5, 1, 1, -1)],
    [(0, 0, 0.5, 1, 1), (0.5, 0, 1, 1, -1)],
    [(0, 0, _THIRD, 1, 1), (_THIRD, 0, 2 * _THIRD, 1, -2), (2 * _THIRD, 0, 1, 1, 1)],
    [(0, 0, 1, _THIRD, 1), (0, _THIRD, 1, 2 * _THIRD, -2), (0, 2 * _THIRD, 1, 1, 1)],
    [(0, 0, 0.5, 0.5, 1), (0.5, 0.5, 1, 1, 1), (0, 0.5, 0.5, 1, -1), (0.5, 0, 1, 0.5, -1)],
    [(0, 0, 1, 1, 1), (0.25, 0.25, 0.75, 0.75, -4)],
)
_GRID = (0.2, 0.4, 0.6, 0.8)
_RECTANGLES = np.array(
    [
        (*(np.array(rectangle[:4]) * side + np.tile((x - side / 2, y - side / 2), 2)), rectangle[4])
        for x in _GRID
        for y in _GRID
        for side in (0.2, 0.4)
        for haar_type in _HAAR_TYPES
        for rectangle in haar_type
    ]
)
_FEATURE_INDICES = np.repeat(np.arange(192), [len(haar_type) for haar_type in _HAAR_TYPES] * 32)
_SEARCH_OFFSETS = (
    np.indices((2 * SEARCH_RADIUS_PX + 1,) * 2)[::-1].reshape(2, -1).T - SEARCH_RADIUS_PX
)
_DISTANCES = np.hypot(*_SEARCH_OFFSETS.T)
_SAMPLE_OFFSETS = np.array(
    [(0, 0)]
    + [
        (radius * np.cos(angle), radius * np.sin(angle))
        for radius in np.arange(1, _RADIUS_COUNT + 1) * 2 * SEARCH_RADIUS_PX / _RADIUS_COUNT
        for angle in np.arange(_ANGLE_COUNT) * 2 * np.pi / _ANGLE_COUNT
    ]
).round()


class Struck:
    """Boxes are in image pixels; features are computed at `scale` times the image's size."""

    def __init__(self, gray: ImageArray, box: Array, scale: float = 1.0) -> None:
        self._scale, self._size = scale, boxes.get_sizes(box)
        self._scaled_size = np.maximum(np.round(self._size * scale), _MIN_SIDE_PX).astype(int)
        self._corners, self._weights = compute_haar_rectangles(self._scaled_size)
        samples = boxes.from_centers(_SAMPLE_OFFSETS, self._scaled_size)
        self._svm = StructuredSvm(1 - boxes.compute_iou(samples, samples[:1])[:, 0])
        self.update_model(gray, box)

    def locate_target(self, gray: ImageArray, predicted: Array) -> Array | None:
        """Return the best box within the search radius, or None if that is outside the image."""
        centers = boxes.get_centers(predicted) + _SEARCH_OFFSETS / self._scale
        is_inside = ((centers >= 0) & (centers < gray.shape[::-1])).all(axis=1)
        if not (is_allowed := is_inside & (_DISTANCES <= SEARCH_RADIUS_PX)).any():
            return None
        integral = self._compute_integral(gray, predicted, SEARCH_RADIUS_PX)
        features = _compute_dense_features(
            integral, self._corners, self._weights, _FEATURE_INDICES, 2 * SEARCH_RADIUS_PX + 1
        )
        scores = self._svm.compute_scores(features) - _TIE_BREAK_PER_PX * _DISTANCES
        return boxes.from_centers(
            centers[np.where(is_allowed, scores, -np.inf).argmax()], self._size
        )

    def update_model(self, gray: ImageArray, box: Array) -> None:
        """Train with `box` as the positive, and a polar grid around it as negatives."""
        integral = self._compute_integral(gray, box, 2 * SEARCH_RADIUS_PX)
        positions = (_SAMPLE_OFFSETS + 2 * SEARCH_RADIUS_PX).astype(int)
        self._svm.add_pattern(
            _compute_sparse_features(
                integral, self._corners, self._weights, _FEATURE_INDICES, positions
            )
        )

    def _compute_integral(self, gray: ImageArray, box: Array, radius: int) -> Array:
        """Return the integral image of the scaled neighborhood of `box`."""
        size = self._scaled_size + 2 * radius
        corner = boxes.get_centers(box) - size / 2 / self._scale
        low = np.clip(corner, 0, np.array(gray.shape[::-1]) - 1).astype(int)
        high = np.maximum(corner + size / self._scale + 2, low + 1).astype(int)
        pyramid = ImagePyramid(gray[low[1] : high[1], low[0] : high[0]])
        return cv2.integral(pyramid.extract_region(self._scale, *(corner - low), *size))


def compute_haar_rectangles(box_size: Array) -> tuple[Array, Array]:
    """Return integer corners, and weights that give each feature zero mean and a range of ±1.

    The weights are normalized after rounding, which would otherwise bias small boxes.
    """
    corners = np.round(_RECTANGLES[:, :4] * np.tile(box_size, 2)).astype(np.int64)
    corners[:, :2] = np.minimum(corners[:, :2], box_size - 1)
    corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2] + 1)
    weights = _RECTANGLES[:, 4]
    groups = 2 * _FEATURE_INDICES + (weights > 0)
    totals = np.bincount(groups, np.abs(weights) * boxes.compute_areas(corners))
    return corners, (weights / totals[groups] / 255).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _compute_dense_features(
    integral: Array, corners: Array, weights: Array, feature_indices: Array, side: int
) -> Array:
    """Return (192, side * side) features, for every shift in a square."""
    out = np.zeros((feature_indices[-1] + 1, side, side), np.float32)
    flat, stride = integral.ravel(), integral.shape[1]
    row_buffer = np.empty(
        (side - 1) * stride + side, np.float32
    )  # whole rows, for long vector loops
    for r in range(len(corners)):
        if r == 0 or feature_indices[r] != feature_indices[r - 1]:
            row_buffer[:] = 0
        left, top, right, bottom = corners[r]
        a, b = flat[top * stride + left :], flat[top * stride + right :]
        c, d = flat[bottom * stride + left :], flat[bottom * stride + right :]
        weight = weights[r]
        for i in range(len(row_buffer)):
            row_buffer[i] += weight * np.float32(np.int32(a[i] - b[i] - c[i] + d[i]))
        if r == len(corners) - 1 or feature_indices[r] != feature_indices[r + 1]:
            for y in range(side):
                source, target = row_buffer[y * stride :], out[feature_indices[r], y]
                for x in range(side):
                    target[x] = source[x]
    return out.reshape(len(out), -1)


@njit(cache=True, nogil=True, fastmath=True)
def _compute_sparse_features(
    integral: Array, corners: Array, weights: Array, feature_indices: Array, positions: Array
) -> Array:
    """Return (positions, 192) features."""
    out = np.zeros((len(positions), feature_indices[-1] + 1), np.float32)
    for n in range(len(positions)):
        window = integral[positions[n, 1] :, positions[n, 0] :]
        for r in range(len(corners)):
            left, top, right, bottom = corners[r, 0], corners[r, 1], corners[r, 2], corners[r, 3]
            total = (
                window[top, left]
                - window[top, right]
                - window[bottom, left]
                + window[bottom, right]
            )
            out[n, feature_indices[r]] += weights[r] * total
    return out
