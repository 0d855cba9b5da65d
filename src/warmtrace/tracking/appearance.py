"""The appearance descriptor: the mean color of four horizontal bands of a person's box."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from warmtrace.core.detections import Detections
from warmtrace.core.types import Array, ImageArray

_MIN_LENGTH_PX = 14  # a smaller box holds more background than person
_MIN_SCORE = 0.15
_PATCH_PX, _BAND_COUNT = 16, 4
_DESCRIPTOR_LENGTH = 3 * _BAND_COUNT
_SIDE_MARGIN = 0.3  # of the box width, on each side
_BACKGROUND_COLUMNS = [0, 1, -2, -1]
_COLUMN_WEIGHTS = np.exp(-0.5 * ((np.arange(_PATCH_PX) - 7.5) / 2.6) ** 2)

# Color space: log luminance, because shade is multiplicative, and compressed chrominance.
_LUMINANCE_OFFSET, _LUMINANCE_GAIN, _CHROMA_GAIN = 12, 4, 1.5
_FOREGROUND_SQUARED_DISTANCE, _MIN_PIXEL_WEIGHT = 6, 0.02

# From RMS descriptor distance to cost, in logits.
_NEUTRAL_DISTANCE, _COST_SLOPE, _COST_RANGE = 1.1, 4, (-2.5, 4)
_AVERAGE_WINDOW = 7.0  # views


@dataclass
class AppearanceModel:
    """The running mean of one tracklet's descriptors; NaN until the first valid one."""

    descriptor: Array = field(default_factory=lambda: np.full(_DESCRIPTOR_LENGTH, np.nan))
    view_count: float = 0.0

    def add_descriptor(self, descriptor: Array, weight: float) -> None:
        if np.isfinite(descriptor[0]):
            self.view_count += weight
            gain = weight / min(self.view_count, _AVERAGE_WINDOW)
            self.descriptor = gain * descriptor + (1 - gain) * np.nan_to_num(self.descriptor)


def compute_descriptors(bgr: ImageArray, detections: Detections) -> Array:
    """Return one descriptor per detection; NaN for a small box or a low score."""
    descriptors = np.full((len(detections), _DESCRIPTOR_LENGTH), np.nan)
    patches = {}
    for index in np.flatnonzero(detections.scores >= _MIN_SCORE).tolist():
        left, top, right, bottom = detections.boxes[index].tolist()
        margin = _SIDE_MARGIN * (right - left)
        start_x, stop_x = (max(int(x), 0) for x in (left - margin, right + margin + 1))
        region = bgr[max(int(top), 0) : max(int(bottom) + 1, 0), start_x:stop_x]
        if region.size and max(right - left, bottom - top) >= _MIN_LENGTH_PX:
            stride = max(min(region.shape[:2]) // (2 * _PATCH_PX), 1)
            region = region[::stride, ::stride]
            patches[index] = cv2.resize(region, (_PATCH_PX,) * 2, interpolation=cv2.INTER_AREA)
    if patches:
        descriptors[list(patches)] = _compute_band_colors(np.vstack(list(patches.values())))
    return descriptors


def _compute_band_colors(stacked_patches: ImageArray) -> Array:
    """Average each band, with low weight on pixels that resemble the background in their row."""
    color = cv2.cvtColor(stacked_patches, cv2.COLOR_BGR2YCrCb).astype(np.float32)
    luminance = color[..., :1] + _LUMINANCE_OFFSET
    chroma = (color[..., 1:] - 128) * _CHROMA_GAIN / np.sqrt(luminance)
    color = np.dstack([_LUMINANCE_GAIN * np.log(luminance), chroma])
    differences = color[:, :, None] - color[:, None, _BACKGROUND_COLUMNS]
    squared_distance = np.einsum("rcbk,rcbk->rcb", differences, differences).min(2)
    foreground = np.minimum(squared_distance / _FOREGROUND_SQUARED_DISTANCE, 1)
    weights = (foreground + _MIN_PIXEL_WEIGHT) * _COLUMN_WEIGHTS
    weights = weights.reshape(-1, _PATCH_PX * _PATCH_PX // _BAND_COUNT, 1)
    means = (color.reshape(len(weights), -1, 3) * weights).sum(1) / weights.sum(1)
    means[:, 1:] = _CHROMA_GAIN * np.arcsinh(means[:, 1:])  # saturation varies with illumination
    return means.reshape(-1, _DESCRIPTOR_LENGTH)


def compute_appearance_cost(row_descriptors: ArrayLike, column_descriptors: ArrayLike) -> Array:
    """Return the negative logit that each pair is one person; 0 where a descriptor is NaN."""
    rows, columns = (
        np.reshape(d, (-1, _DESCRIPTOR_LENGTH)) for d in (row_descriptors, column_descriptors)
    )
    # Expanded, so that a photo with thousands of people needs no three-dimensional array.
    squared = (rows**2).sum(1)[:, None] + (columns**2).sum(1) - 2 * rows @ columns.T
    distance = np.sqrt(np.maximum(squared, 0) / _DESCRIPTOR_LENGTH)
    return np.nan_to_num(np.clip(_COST_SLOPE * (distance - _NEUTRAL_DISTANCE), *_COST_RANGE))
