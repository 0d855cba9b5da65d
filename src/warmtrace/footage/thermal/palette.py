"""Inverting a false-color palette, estimated from the image because vendors do not publish theirs.

A palette is a curve in color space. If luma is monotonic along it (ironbow, tints), luma is the
intensity. Otherwise (rainbows) the curve is fitted, and intensity is arc length along it.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

# Color statistics, in 8-bit levels
MAX_NEUTRAL_CHROMA = 6  # compression noise on a grayscale image
_MIN_LUMA = 24  # darker pixels are neutral in every palette
_LUMA_WEIGHTS = np.array([0.114, 0.587, 0.299])

# Sample sizes, in pixels
_INLIER_SAMPLE, _COLOR_SAMPLE, _CLASSIFIER_SAMPLE, _HISTOGRAM_SAMPLE = 600, 5000, 40_000, 300_000

# Thermal or visible classification, by median chroma and its residual given luma
_MAX_GRAY_CHROMA, _MAX_GRAY_RESIDUAL, _GRAY_QUANTILE = 3, 1, 0.8
_MIN_TINT_CHROMA, _MAX_TINT_RESIDUAL, _TINT_QUANTILE = 12, 7, 0.95
_MIN_FALSE_COLOR_CHROMA = 45
_MAX_THERMAL_ASPECT_RATIO = 1.4

# Curve fitting; distances are Euclidean in BGR
MIN_INLIER_FRACTION = 0.7
_INLIER_DISTANCE = 30.0  # compression moves colors up to this far from their curve
_NODE_SPACING = 44.0
_MIN_BIN_COUNT = 3
_NODE_COUNT_SCALE = 4  # pixels; a node's weight is the squared logarithm of its count over this
_MIN_NODE_FRACTION = 0.001  # of the pixels, for a node to count as background
_MAX_LUMA_DROP = 24.0  # along a curve that still counts as monotonic
_MIN_IRONBOW_RED_LUMA = 80.0
_REDNESS_WEIGHTS = (-1.0, 0.3, 1.0)
_MIN_WHITE_LEVEL = 170

# Lookup table
_BINS_PER_CHANNEL = 32
_GRAY_OFFSET, _GRAY_RANGE = 20, 225  # leaves room for colors beyond both ends of the curve
_MIN_OUTLIER_DISTANCE = 1.5  # in units of `_INLIER_DISTANCE`
_EUCLIDEAN_METRIC = np.eye(3, dtype=np.float32)
# Codecs subsample chroma but not luma, so luma has double weight when a color is projected.
_LUMA_WEIGHTED_METRIC = (
    _EUCLIDEAN_METRIC + np.outer(_LUMA_WEIGHTS, _LUMA_WEIGHTS) / (_LUMA_WEIGHTS @ _LUMA_WEIGHTS)
).astype(np.float32)


def subsample_image(image: Array, pixel_count: int) -> Array:
    stride = max(1, int((image.shape[0] * image.shape[1] / pixel_count) ** 0.5))
    return image[::stride, ::stride]


def sample_bright_colors(bgr: ImageArray) -> Array:
    """Return an (n, 3) YCrCb sample of the pixels brighter than `_MIN_LUMA`."""
    sample = np.ascontiguousarray(subsample_image(bgr, _COLOR_SAMPLE))
    ycrcb = cv2.cvtColor(sample, cv2.COLOR_BGR2YCrCb).reshape(-1, 3)
    return ycrcb[ycrcb[:, 0] > _MIN_LUMA]


def compute_gray_fraction(ycrcb: Array) -> float:
    has_chroma = np.abs(ycrcb[:, 1:].astype(np.int16) - 128) > MAX_NEUTRAL_CHROMA
    return 1 - np.count_nonzero(has_chroma[:, 0] | has_chroma[:, 1]) / max(len(ycrcb), 1)


def _compute_chroma_residual(ycrcb: Array, quantile: float) -> float:
    """Return a quantile of the distance from each color to the mean chroma of its luma bin."""
    luma_bins = ycrcb[:, 0] >> 3
    counts = np.maximum(np.bincount(luma_bins), 1)
    cr, cb = (
        chroma - (np.bincount(luma_bins, chroma) / counts)[luma_bins]
        for chroma in (ycrcb[:, 1], ycrcb[:, 2])
    )
    rank = int(quantile * (len(luma_bins) - 1))
    return float(np.partition(cr * cr + cb * cb, rank)[rank] ** 0.5)


def is_thermal_image(bgr: ImageArray) -> bool:
    """Return whether `bgr` is grayscale, tinted or false-color, as opposed to natural color."""
    bgr = np.ascontiguousarray(subsample_image(bgr, _CLASSIFIER_SAMPLE))
    ycrcb = sample_bright_colors(bgr)
    if len(ycrcb) == 0:
        return False
    chroma = float(np.median(np.hypot(ycrcb[:, 1] - 128.0, ycrcb[:, 2] - 128.0)))
    if chroma < _MAX_GRAY_CHROMA:
        return _compute_chroma_residual(ycrcb, _GRAY_QUANTILE) < _MAX_GRAY_RESIDUAL
    if chroma > _MIN_FALSE_COLOR_CHROMA:
        return PaletteCurve.fit(bgr).compute_inlier_fraction(bgr) > MIN_INLIER_FRACTION
    return (
        bgr.shape[1] < _MAX_THERMAL_ASPECT_RATIO * bgr.shape[0]
        and chroma > _MIN_TINT_CHROMA
        and _compute_chroma_residual(ycrcb, _TINT_QUANTILE) < _MAX_TINT_RESIDUAL
    )


@dataclass(frozen=True, eq=False)
class PaletteCurve:
    points: Array  # (n, 3) BGR polyline, from cold to hot
    is_luma_monotonic: bool

    @classmethod
    def fit(cls, bgr: ImageArray) -> PaletteCurve:
        bin_colors, bin_counts = _compute_color_histogram(bgr)
        colors, counts = _select_nodes(bin_colors, bin_counts)
        path = np.array(_find_heaviest_path(colors, counts))
        is_background = counts[path] >= _MIN_NODE_FRACTION * counts[path].sum()
        background = colors[path[is_background]]
        redness = background @ _REDNESS_WEIGHTS  # every vendor's palettes run from blue to red
        if np.dot(redness - redness.mean(), np.arange(len(background))) < 0:
            path, is_background = path[::-1], is_background[::-1]
        # Rare red nodes can attach to a rainbow's magenta (cold) end. They are dropped there.
        start = int(is_background.argmax())
        points = colors[path[start if (_compute_warmth(colors[path[:start]]) > 0).any() else 0 :]]
        if len(points) == 1:
            points = np.vstack([points, points + 1])
        is_monotonic = _is_monotonic(background @ _LUMA_WEIGHTS)
        return cls(points, is_monotonic and not _has_dark_red_outliers(background, bin_colors))

    @property
    def has_blues(self) -> bool:
        return bool((self.points[:, 0] - self.points[:, 1]).max() > 2 * _INLIER_DISTANCE)

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.points, axis=0), axis=1).sum())

    def compute_inlier_fraction(self, bgr: ImageArray) -> float:
        """Return the fraction of pixels within `_INLIER_DISTANCE` of the curve."""
        sample = subsample_image(bgr, _INLIER_SAMPLE).reshape(-1, 3).astype(np.float32)
        residuals = self._project_colors(sample)[1]
        return float(np.mean(np.linalg.norm(residuals, axis=1) < _INLIER_DISTANCE))

    def map_to_gray(self, bgr: ImageArray) -> ImageArray:
        return self._lookup_table.take(_compute_bin_indices(bgr))

    @cached_property
    def _lookup_table(self) -> Array:
        bins = np.indices((_BINS_PER_CHANNEL,) * 3, np.float32).reshape(3, -1).T
        colors = (bins + 0.5) * (256 / _BINS_PER_CHANNEL)
        arc_lengths = self._project_colors(colors, _LUMA_WEIGHTED_METRIC)[0]
        gray = np.clip(_GRAY_OFFSET + arc_lengths * (_GRAY_RANGE / max(self.length, 255)), 0, 255)
        # A hot spot too small to be a node must not get the value of the nearest background color.
        gray += (255 - gray) * self._score_hot_outliers(colors)
        return gray.round().astype(np.uint8)

    def _score_hot_outliers(self, colors: Array) -> Array:
        """Return the confidence, in [0, 1], that each color lies beyond the curve's hot end."""
        residuals = self._project_colors(colors)[1]
        distance = np.linalg.norm(residuals, axis=1) / _INLIER_DISTANCE - _MIN_OUTLIER_DISTANCE
        # Blended edge pixels are also off the curve, but no warmer than the colors that they mix.
        max_warmth = max(_compute_warmth(self.points).max(), 0)
        excess_warmth = (_compute_warmth(colors) - max_warmth) / _INLIER_DISTANCE
        return np.clip(distance, 0, 1) * np.clip(excess_warmth, 0, 1)

    def _project_colors(
        self, colors: Array, metric: Array = _EUCLIDEAN_METRIC
    ) -> tuple[Array, Array]:
        """Return the arc length of each color's nearest point on the curve, and its residual."""
        colors, points = colors @ metric, self.points.astype(np.float32) @ metric
        starts, segments = points[:-1], np.diff(points, axis=0)
        lengths = np.linalg.norm(segments, axis=1)
        directions = segments / lengths[:, None]
        projections = colors @ directions.T - (starts * directions).sum(axis=1)
        lower, upper = np.zeros_like(lengths), lengths.copy()
        lower[0], upper[-1] = -_NODE_SPACING, upper[-1] + _NODE_SPACING  # extrapolate both ends
        offsets = np.clip(projections, lower, upper)
        # The squared distance, without a term that is constant over segments.
        costs = (
            (starts**2).sum(axis=1) - 2 * colors @ starts.T + offsets * (offsets - 2 * projections)
        )
        nearest = costs.argmin(axis=1)
        offsets = offsets[np.arange(len(colors)), nearest]
        residuals = colors - starts[nearest] - offsets[:, None] * directions[nearest]
        bgr_lengths = np.linalg.norm(np.diff(self.points, axis=0), axis=1)
        start_arc_lengths = np.cumsum(bgr_lengths) - bgr_lengths
        return start_arc_lengths[nearest] + offsets * (bgr_lengths / lengths)[nearest], residuals


def _is_monotonic(luma: Array) -> bool:
    """Either direction counts, since part of a palette does not show which end is hot."""
    return any(
        (np.maximum.accumulate(values) - values).max() < _MAX_LUMA_DROP
        for values in (luma, luma[::-1])
    )


def _has_dark_red_outliers(background: Array, colors: Array) -> bool:
    """Detect a rainbow whose blue end has monotonic luma, but whose red is no brighter."""
    background_redness, redness = (
        bgr[:, 2] - bgr[:, :2].max(axis=1) for bgr in (background, colors)
    )
    if redness.max() < max(background_redness.max(), 0) + 2 * _INLIER_DISTANCE:
        return False
    red_luma = np.median(colors[redness > redness.max() - _INLIER_DISTANCE] @ _LUMA_WEIGHTS)
    return bool(red_luma < max(*(background @ _LUMA_WEIGHTS), _MIN_IRONBOW_RED_LUMA))


def _compute_warmth(colors: Array) -> Array:
    """Return a score that is positive for red, yellow and white, the hot ends of palettes."""
    return np.maximum(colors[:, 2] - colors[:, 0], 2 * (colors.min(axis=1) - _MIN_WHITE_LEVEL))


def _compute_bin_indices(bgr: ImageArray) -> Array:
    strides = np.array([[_BINS_PER_CHANNEL**2, _BINS_PER_CHANNEL, 1]], np.float32)
    return cv2.transform((bgr // (256 // _BINS_PER_CHANNEL)).astype(np.uint16), strides)


def _compute_color_histogram(bgr: ImageArray) -> tuple[Array, Array]:
    """Return the centers and counts of the occupied bins, by descending count."""
    counts = np.bincount(_compute_bin_indices(subsample_image(bgr, _HISTOGRAM_SAMPLE)).ravel())
    indices = np.flatnonzero(counts)
    indices = indices[np.argsort(-counts[indices], kind="stable")]
    bins = np.stack(np.unravel_index(indices, (_BINS_PER_CHANNEL,) * 3), axis=1)
    return (bins + 0.5) * (256 / _BINS_PER_CHANNEL), counts[indices]


def _select_nodes(colors: Array, counts: Array) -> tuple[Array, Array]:
    """Greedily select colors `_NODE_SPACING` apart, each with its neighborhood's pixel count."""
    mask = counts >= min(_MIN_BIN_COUNT, counts[0])
    colors, counts = colors[mask], counts[mask]
    nodes, node_counts = [], []
    while len(colors):
        distances = np.linalg.norm(colors - colors[0], axis=1)
        nodes.append(colors[0])
        node_counts.append(counts[distances < _NODE_SPACING / 2].sum())
        colors, counts = colors[distances >= _NODE_SPACING], counts[distances >= _NODE_SPACING]
    return np.array(nodes), np.array(node_counts)


def _find_heaviest_path(colors: Array, counts: Array) -> list[int]:
    """Return the heaviest path in a minimum spanning tree. Edge blends form its side branches."""
    weights = np.log1p(counts / _NODE_COUNT_SCALE) ** 2
    squared_distances = np.linalg.norm(colors[:, None] - colors, axis=2) ** 2
    costs = squared_distances / np.minimum.outer(weights, weights)
    parents, order = np.zeros(len(colors), int), [0]
    min_costs = costs[0].copy()
    is_unvisited = np.arange(len(colors)) > 0
    while is_unvisited.any():  # Prim's algorithm
        node = int(np.where(is_unvisited, min_costs, np.inf).argmin())
        order.append(node)
        is_unvisited[node] = False
        is_closer = is_unvisited & (costs[node] < min_costs)
        min_costs[is_closer], parents[is_closer] = costs[node, is_closer], node

    def sum_weights(path: list[int]) -> float:
        return weights[path].sum()

    leaf_paths = {node: [node] for node in order}  # the heaviest path from each node to a leaf
    heaviest = [0]
    for node in reversed(order[1:]):
        parent = int(parents[node])
        heaviest = max(heaviest, leaf_paths[parent][::-1] + leaf_paths[node], key=sum_weights)
        leaf_paths[parent] = max(leaf_paths[parent], [parent, *leaf_paths[node]], key=sum_weights)
    return heaviest
