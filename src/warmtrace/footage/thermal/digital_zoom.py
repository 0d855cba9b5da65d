"""Measuring how far a radiometric JPEG is zoomed in on its raw counts."""

from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

_EDGE_MAP_SIZE = (80, 64)
_MAX_ZOOM = 16.0
_COARSE_STEP, _FINE_STEP = 1.03, 1.005  # ratios between the zoom factors that are tried
_MIN_CORRELATION = 0.5
_MIN_ZOOM = 1.02  # a smaller estimate counts as no zoom


class DigitalZoom(NamedTuple):
    factor: float
    # Of the shown image's center from the counts' center, in diagonals of the counts.
    offset_x: float = 0.0
    offset_y: float = 0.0


def estimate_digital_zoom(counts_gray: ImageArray, shown_gray: ImageArray) -> DigitalZoom | None:
    """Return the part of `counts_gray` that `shown_gray` enlarges; None if no edges match."""
    shown_edges = _compute_edge_map(shown_gray, 1.0)

    def match_edges(factor: float) -> tuple[float, DigitalZoom]:
        edges = _compute_edge_map(counts_gray, factor)
        correlations = cv2.matchTemplate(edges, shown_edges, cv2.TM_CCOEFF_NORMED)
        _, correlation, _, corner = cv2.minMaxLoc(correlations)
        offset = (corner + np.array(_EDGE_MAP_SIZE) / 2) / edges.shape[::-1] - 0.5
        offset *= np.array(counts_gray.shape[::-1]) / np.hypot(*counts_gray.shape)
        return correlation, DigitalZoom(factor, *offset.tolist())

    if match_edges(1.0)[0] > max(_MIN_CORRELATION, match_edges(_COARSE_STEP)[0]):
        return DigitalZoom(1.0)
    coarse = max(map(match_edges, _list_factors(1.0, _MAX_ZOOM, _COARSE_STEP)))[1].factor
    fine_factors = _list_factors(max(coarse / _COARSE_STEP, 1.0), coarse * _COARSE_STEP, _FINE_STEP)
    correlation, zoom = max(map(match_edges, fine_factors))
    if correlation <= _MIN_CORRELATION:
        return None
    return zoom if zoom.factor >= _MIN_ZOOM else DigitalZoom(1.0)


def _list_factors(start: float, stop: float, ratio: float) -> list[float]:
    return np.exp(np.arange(np.log(start), np.log(stop), np.log(ratio))).tolist()


def _compute_edge_map(gray: ImageArray, factor: float) -> Array:
    """Gradient magnitude does not depend on the palette's polarity."""
    size = [round(side * factor) for side in _EDGE_MAP_SIZE]
    small = cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
    gradients = (cv2.Sobel(small, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    return np.sqrt(cv2.magnitude(*gradients))
