"""Redetection of each track by a BING filter learned online (Kümmerle et al., section 3.2)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from warmtrace.core import boxes
from warmtrace.core.rig import Rig
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.methods.common.hog import extract_patches
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle.bing import WINDOW_CELLS, compute_normed_gradients, propose_windows
from warmtrace.methods.kummerle.passive_aggressive import train_on_frame
from warmtrace.tracking.kalman import Index

BING_MODEL = "kummerle_bing.npz"
CANDIDATE_COUNT = 5
_FIFO_LENGTH = 5
_NEGATIVE_COUNT = 3
_MIN_PEAK_GRADIENT = 8  # gray levels; limits the gain on flat ground
_MIN_PATCH_STD = 1.0  # gray levels; a flatter stored patch matches nothing
_NEIGHBOR_DISTANCE_RATIO = 2  # a candidate this much closer to another track is left to that track


@dataclass(frozen=True, eq=False)
class BingInput:
    """One time step. Boxes are always in thermal pixels."""

    thermal: ImageArray
    visible: tuple[ImageArray, Rig] | None = None  # gray; adds the visible camera's objectness


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The search areas of one frame, in cells of an eighth of each track's box."""

    areas: Array  # (n, height, width) thermal gray levels
    gradients: Array  # (n, cameras, height, width), thermal first
    cells: Array  # (n, CANDIDATE_COUNT, 2): each candidate's top left cell, best first
    centers: Array  # (n, CANDIDATE_COUNT, 2), in pixels


def compute_window_gradients(gray: ImageArray, windows: Boxes, gains: Array) -> Array:
    """Return BING's features, (n, 8, 8), of each window."""
    return compute_normed_gradients(gray, windows, gains, WINDOW_CELLS, WINDOW_CELLS)


def compute_gains(gray: ImageArray, windows: Boxes) -> Array:
    """Return gains that bring each window's peak gradient to 255.

    BING's four bit planes drop gradients under 16, which would erase a low-contrast person.
    """
    peaks = compute_window_gradients(gray, windows, np.ones(len(windows))).max(axis=(1, 2))
    return 255 / np.maximum(peaks, _MIN_PEAK_GRADIENT)


class AdaptiveBing:
    """The filters, appearance FIFOs and confidences of all tracks, one row each."""

    def __init__(self, generic: LinearSvm, settings: KummerleSettings) -> None:
        self._settings = settings
        self._generic = np.append(generic.weights, generic.bias).astype(float)
        # As a training sample, the generic filter is scaled to lie on its own margin, so it
        # incurs a loss as soon as a filter's projection onto it falls below the initial value.
        sample = np.append(generic.weights, 0.0)
        self._generic_sample = sample / max(sample @ sample, 1e-9)
        radius_y = round(WINDOW_CELLS * settings.search_heights)
        self._radius_cells = (2 * radius_y, radius_y)  # cells are about twice as tall as wide
        self._thresholds = (
            float(settings.loose_threshold),
            float(settings.tight_threshold),
            float(settings.threshold_decay),
        )
        self._rng = np.random.default_rng(0)
        self.weights: Array = np.zeros((0, 2, len(self._generic)))  # per camera; bias last
        self._gains: Array = np.zeros((2, 0))  # 0 while a camera has not seen the track
        self._fifos: Array = np.zeros((0, _FIFO_LENGTH, WINDOW_CELLS, WINDOW_CELLS), np.uint8)
        self.confidence: Array = np.zeros(0)  # approaches 1 with consecutive identifications

    def add_tracks(self, images: BingInput, detected: Boxes) -> None:
        count = len(detected)
        self.weights = np.concatenate([self.weights, np.tile(self._generic, (count, 2, 1))])
        self._gains = np.hstack([self._gains, np.zeros((2, count))])
        self._fifos = np.pad(self._fifos, [(0, count), (0, 0), (0, 0), (0, 0)])
        self.confidence = np.concatenate([self.confidence, np.zeros(count)])
        self.update_gains(np.arange(-count, 0), images, detected)
        self.reset_fifos(np.arange(-count, 0), images, detected)

    def reset_fifos(self, index: Array, images: BingInput, detected: Boxes) -> None:
        """Restart the appearance models of these tracks from their detections."""
        patches = extract_patches(images.thermal, detected, (WINDOW_CELLS, WINDOW_CELLS))
        self._fifos[index] = patches[:, None]

    def keep_tracks(self, index: Index) -> None:
        self.weights, self._gains = self.weights[index], self._gains[:, index].copy()
        self._fifos, self.confidence = self._fifos[index], self.confidence[index]

    def update_gains(self, index: Array, images: BingInput, detected: Boxes) -> None:
        self._gains[0, index] = compute_gains(images.thermal, detected)
        if images.visible:
            gray, rig = images.visible
            mapped = rig.boxes_to_visible(detected)
            is_inside = boxes.is_center_inside(mapped, gray.shape[1], gray.shape[0])
            self._gains[1, index] = compute_gains(gray, mapped) * is_inside

    def propose_candidates(self, images: BingInput, predicted: Boxes) -> SearchResult:
        radius_x, radius_y = self._radius_cells
        size = (WINDOW_CELLS + 2 * radius_x, WINDOW_CELLS + 2 * radius_y)
        regions = _scale_boxes(predicted, size[0] / WINDOW_CELLS, size[1] / WINDOW_CELLS)
        areas = extract_patches(images.thermal, regions, size)
        gradients = compute_normed_gradients(images.thermal, regions, self._gains[0], *size)
        gradients = gradients.reshape(len(regions), 1, *size[::-1])
        if images.visible:
            gray, rig = images.visible
            mapped = rig.boxes_to_visible(regions)
            visible = compute_normed_gradients(gray, mapped, self._gains[1], *size)
            gradients = np.concatenate([gradients, visible[:, None]], axis=1)
        cells = propose_windows(gradients, self.weights, CANDIDATE_COUNT)
        centers = _cells_to_centers(cells, predicted, radius_x, radius_y)
        return SearchResult(areas, gradients, cells, centers)

    def identify_candidates(self, search: SearchResult, predicted: Array) -> tuple[Array, Array]:
        """Return each track's chosen rank and its count of matching candidates (0: none chosen).

        `predicted` holds the tracks' centers. Updates the FIFOs and `confidence`.
        """
        candidates = search.areas, search.cells, search.centers
        return _identify_candidates(
            *candidates, predicted, self._fifos, self.confidence, *self._thresholds
        )

    def update_filters(self, search: SearchResult, ranks: Array, match_counts: Array) -> None:
        _train_filters(
            self.weights,
            search.gradients,
            search.cells,
            ranks,
            match_counts,
            self._rng.random((len(ranks), _NEGATIVE_COUNT)),
            self._generic_sample,
            float(self._settings.learning_rate),
        )


# These are compiled because, with one track, numpy's call overhead would dominate the search.
@njit(cache=True, nogil=True)
def _scale_boxes(source: Boxes, scale_x: float, scale_y: float) -> Boxes:
    out = np.empty((len(source), 4))
    for n in range(len(source)):
        for axis, scale in enumerate((scale_x, scale_y)):
            padding = (source[n, axis + 2] - source[n, axis]) * (scale - 1) / 2
            out[n, axis] = source[n, axis] - padding
            out[n, axis + 2] = source[n, axis + 2] + padding
    return out


@njit(cache=True, nogil=True)
def _cells_to_centers(cells: Array, predicted: Boxes, radius_x: int, radius_y: int) -> Array:
    centers = np.empty(cells.shape)
    for n in range(len(cells)):
        for axis, radius in enumerate((radius_x, radius_y)):
            start = predicted[n, axis]
            cell_px = (predicted[n, axis + 2] - start) / WINDOW_CELLS
            for rank in range(cells.shape[1]):
                offset_cells = cells[n, rank, axis] - radius + WINDOW_CELLS / 2
                centers[n, rank, axis] = start + offset_cells * cell_px
    return centers


@njit(cache=True, nogil=True, fastmath=True)
def _identify_candidates(
    areas: Array,
    cells: Array,
    centers: Array,
    predicted: Array,
    fifos: Array,
    confidence: Array,
    loose_threshold: float,
    tight_threshold: float,
    decay: float,
) -> tuple[Array, Array]:
    ranks, match_counts = np.zeros(len(areas), np.int64), np.zeros(len(areas), np.int64)
    for n in range(len(areas)):
        threshold = loose_threshold + (tight_threshold - loose_threshold) * confidence[n]
        min_distance = 1e30
        for rank in range(cells.shape[1]):
            x, y = cells[n, rank, 0], cells[n, rank, 1]
            patch = areas[n, y : y + WINDOW_CELLS, x : x + WINDOW_CELLS]
            if _compute_appearance_distance(patch, fifos[n]) >= threshold:
                continue
            distance = _compute_squared_distance(centers[n, rank], predicted[n])
            # At this resolution people look alike, so appearance cannot separate neighbors.
            is_neighbor = False
            for other in range(len(predicted)):
                other_distance = _compute_squared_distance(centers[n, rank], predicted[other])
                is_neighbor |= _NEIGHBOR_DISTANCE_RATIO**2 * other_distance < distance
            if not is_neighbor:
                match_counts[n] += 1
                if distance < min_distance:
                    ranks[n], min_distance = rank, distance
        confidence[n] = 1 - (1 - confidence[n]) * decay if match_counts[n] else 0.0
        if match_counts[n]:
            x, y = cells[n, ranks[n], 0], cells[n, ranks[n], 1]
            for i in range(WINDOW_CELLS):
                for j in range(WINDOW_CELLS):
                    for slot in range(_FIFO_LENGTH - 1, 0, -1):
                        fifos[n, slot, i, j] = fifos[n, slot - 1, i, j]
                    fifos[n, 0, i, j] = areas[n, y + i, x + j]
    return ranks, match_counts


@njit(inline="always")
def _compute_squared_distance(a: Array, b: Array) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


@njit(cache=True, nogil=True, fastmath=True)
def _compute_appearance_distance(patch: Array, fifo: Array) -> float:
    """Return the minimum RMS difference to a stored patch, divided by that patch's std."""
    min_distance = 1e30
    for slot in range(len(fifo)):
        squared_error = total = squared_total = np.int64(0)
        for i in range(WINDOW_CELLS):
            for j in range(WINDOW_CELLS):
                value = np.int64(fifo[slot, i, j])
                squared_error += (value - np.int64(patch[i, j])) ** 2
                total += value
                squared_total += value * value
        squared_deviation = squared_total - total * total / WINDOW_CELLS**2
        if squared_deviation >= (WINDOW_CELLS * _MIN_PATCH_STD) ** 2:
            min_distance = min(min_distance, np.sqrt(squared_error / squared_deviation))
    return min_distance


@njit(cache=True, nogil=True)
def _train_filters(
    weights: Array,
    gradients: Array,
    cells: Array,
    ranks: Array,
    match_counts: Array,
    uniform_draws: Array,
    generic: Array,
    learning_rate: float,
) -> None:
    rows, columns = gradients.shape[2] - WINDOW_CELLS + 1, gradients.shape[3] - WINDOW_CELLS + 1
    samples = np.ones((1 + _NEGATIVE_COUNT, weights.shape[2]))  # the positive, then the negatives
    negative_cells = np.empty(rows * columns, np.int64)
    for n in range(len(weights)):
        if match_counts[n] == 0:
            continue
        left, top = cells[n, ranks[n], 0], cells[n, ranks[n], 1]
        count = 0
        for y in range(rows):
            for x in range(columns):
                width, height = WINDOW_CELLS - abs(x - left), WINDOW_CELLS - abs(y - top)
                negative_cells[count] = y * columns + x
                count += 3 * max(width, 0) * max(height, 0) < 2 * WINDOW_CELLS**2  # IoU < 0.5
        for camera in range(gradients.shape[1]):
            for sample in range(len(samples)):
                y, x = top, left
                if sample:
                    cell = negative_cells[int(uniform_draws[n, sample - 1] * count)]
                    y, x = divmod(cell, columns)
                for i in range(WINDOW_CELLS):
                    for j in range(WINDOW_CELLS):
                        gradient = gradients[n, camera, y + i, x + j]
                        samples[sample, i * WINDOW_CELLS + j] = gradient * (1 / 255)
            max_step = learning_rate / match_counts[n]
            train_on_frame(weights[n, camera], samples[0], samples[1:], generic, max_step)
