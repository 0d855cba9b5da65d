"""Block matching between the cameras' orientation fields, around a given rig."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Homography, ImageArray
from warmtrace.imaging.frame_quality import compute_local_range
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.motion.interpolation import make_similarity
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.spatial.common_grid import CommonGrid
from warmtrace.registration.spatial.orientation_field import compute_orientation_field

# Correlation. All lengths in this module are in grid pixels.
_SEARCH_RADIUS_PX = 6
_SHIFT_COUNT = 2 * _SEARCH_RADIUS_PX + 1
_SHIFT_LENGTHS_PX = np.hypot(*np.indices((_SHIFT_COUNT, _SHIFT_COUNT)) - _SEARCH_RADIUS_PX)
_MIN_BLOCK_PX = 12
_MIN_BLOCK_COUNT = 6
_MIN_CORRELATION_STD = 2e-4  # per pixel of a block's side
_MIN_OVERLAY_LEVEL = 12  # of the resampled overlay mask

# Likelihood of a match
_TRUE_MATCH_Z_SCORE = 1.8  # typical height of a true correlation peak
_MAX_MATCH_PRIOR = 0.7  # probability that a textured block has the same edges in both cameras
_CONTRAST_FLOOR = 0.1  # gray levels
_MIN_ALIAS_SHIFT_PX = 4
_ALIAS_PENALTY = 1.25

# Voting: shifts, and scale-rotation factors that move the outermost block, up to this radius.
_VOTE_RADIUS_PX = 4
_VOTE_STEP_COUNT = 3
_VOTE_LATTICE = np.array(
    [
        complex(scale, rotation)
        for scale in range(-_VOTE_STEP_COUNT, _VOTE_STEP_COUNT + 1)
        for rotation in range(-_VOTE_STEP_COUNT, _VOTE_STEP_COUNT + 1)
        if scale**2 + rotation**2 <= _VOTE_STEP_COUNT**2
    ]
)

# Peak localization. Heights are z-scores.
_SHIFT_PENALTY_PER_PX2 = 0.12  # of two similar peaks, the nearer is more probable
_MAX_SHIFT_PENALTY = 1.2
_MIN_CURVATURE = 0.2
_SHARP_CURVATURE = 2.0
_MAX_SUBPIXEL_OFFSET_PX = 0.7
_CERTAIN_PEAK_EXCESS = 2.0  # above `_TRUE_MATCH_Z_SCORE`; the maximum of pure noise is about 2.3
_MIN_PEAK_CONFIDENCE = 0.05
_MIN_SHARPNESS = 0.01

# Least-squares similarity
_MAX_INLIER_RESIDUAL_PX = 2.5
_MIN_INLIER_COUNT = 4


class BlockLayout(NamedTuple):
    grid_side_px: int
    blocks_per_side: int


@dataclass(frozen=True)
class BlockMatches:
    rig: Rig  # by which the visible image was warped
    grid: CommonGrid
    centers: Array  # (n, 2), in grid pixels
    correlations: Array  # (n, shift y, shift x), as z-scores
    match_priors: Array  # (n,): probability that the block has a true match at any shift

    @cached_property
    def thermal_centers(self) -> Array:
        return self.grid.to_thermal(self.centers)

    @cached_property
    def peaks(self) -> tuple[Array, Array]:
        """Each block's best match in visible pixels, (n, 2), and its information matrix.

        The matrices, (n, 2, 2), have eigenvalues up to 1. A straight edge constrains one axis.
        """
        shifts, information = _locate_peaks(self.correlations)
        return self.rig.points_to_visible(self.grid.to_thermal(self.centers + shifts)), information

    @cached_property
    def _log_odds(self) -> Array:
        """For each block and shift, the log odds of a true match against chance.

        The prior bounds them, so a block of sky or glare counts little against a shift.
        """
        likelihoods = np.exp(_TRUE_MATCH_Z_SCORE * self.correlations)
        priors = self.match_priors[:, None, None]
        return np.log(1 - priors + likelihoods * (priors / likelihoods.mean((1, 2), keepdims=True)))

    def compute_z_score(self) -> float:
        """How much better the blocks match at zero shift than by chance or at a distant shift.

        It is about 0 for unrelated images, and for images of parallel lines.
        """
        return _convert_to_z_score(self._log_odds.sum(0))

    def vote_on_similarity(self) -> tuple[Homography, float]:
        """The similarity of the thermal image that maximizes the joint log odds, and its z-score.

        Voting uses each block's whole correlation surface, as a weak block's peak is mostly noise.
        """
        points = self.centers @ (1, 1j)
        centroid = points.mean()
        radius = np.abs(points - centroid).max()
        factors = _VOTE_LATTICE * (_VOTE_RADIUS_PX / _VOTE_STEP_COUNT / radius)
        displacements = factors[:, None] * (points - centroid)
        margin = 2 * _VOTE_RADIUS_PX
        padded_side = _SHIFT_COUNT + 2 * margin
        log_odds = np.empty((len(points), padded_side, padded_side), np.float32)
        log_odds[:] = self._log_odds.mean((1, 2), keepdims=True)  # beyond the search radius
        log_odds[:, margin:-margin, margin:-margin] = self._log_odds

        def sum_log_odds(displacements: Array, radius_px: int) -> Array:
            y, x = np.rint([displacements.imag, displacements.real]).astype(int)
            start = margin + _SEARCH_RADIUS_PX - radius_px
            windows = sliding_window_view(log_odds, (2 * radius_px + 1,) * 2, (1, 2))
            return windows[np.arange(len(points)), y + start, x + start].sum(-3)

        votes = sum_log_odds(displacements, _VOTE_RADIUS_PX)
        best, y, x = np.unravel_index(votes.argmax(), votes.shape)
        shift = complex(x - _VOTE_RADIUS_PX, y - _VOTE_RADIUS_PX)
        pivot = complex(*self.grid.origin) + centroid * self.grid.pixel_size
        similarity = make_similarity(
            1 + factors[best], shift * self.grid.pixel_size - factors[best] * pivot
        )
        z_score = _convert_to_z_score(sum_log_odds(displacements[best] + shift, _SEARCH_RADIUS_PX))
        return similarity, z_score

    def fit_similarity(self) -> tuple[Homography, float]:
        """The subpixel correction of the thermal image that the nearby peaks imply, and its mean
        displacement in thermal pixels."""
        visible_points, information = self.peaks
        residuals = self.rig.points_to_thermal(visible_points) - self.thermal_centers
        is_inlier = np.hypot(*residuals.T) < _MAX_INLIER_RESIDUAL_PX * self.grid.pixel_size
        if is_inlier.sum() < _MIN_INLIER_COUNT:
            return np.eye(3), 0.0
        points = self.thermal_centers[is_inlier] @ (1, 1j)
        weights = np.sqrt(np.linalg.det(information[is_inlier]))
        slope, shift = np.polyfit(points, residuals[is_inlier] @ (1, 1j), 1, w=np.sqrt(weights))
        return make_similarity(1 + slope, shift), float(np.abs(slope * points + shift).mean())


def match_blocks(pairs: Sequence[ImagePair], rig: Rig, layout: BlockLayout) -> BlockMatches | None:
    """Correlations are summed over `pairs`. None if too few blocks overlap and have texture."""
    grid = CommonGrid.from_overlap(rig, pairs[0].sizes, layout.grid_side_px)
    if grid is None:
        return None
    block_px = max(round(compute_mean_side(grid.size) / layout.blocks_per_side), _MIN_BLOCK_PX)
    counts = np.maximum(np.array(grid.size) // block_px, 1)
    corners = np.indices(counts).T.reshape(-1, 2) * block_px + (grid.size - counts * block_px) // 2
    visible_centers = rig.points_to_visible(grid.to_thermal(corners + block_px / 2))
    corners = corners[((visible_centers > 0) & (visible_centers < pairs[0].visible.size)).all(1)]
    if len(corners) < _MIN_BLOCK_COUNT or block_px > min(grid.size):
        return None

    correlations = np.zeros((len(corners), _SHIFT_COUNT, _SHIFT_COUNT), np.float32)
    contrasts = np.zeros((2, len(corners)), np.float32)
    visible_images = grid.add_margin(_SEARCH_RADIUS_PX).warp_visible(
        [pair.visible for pair in pairs], rig
    )
    for pair, visible in zip(pairs, visible_images, strict=True):
        thermal = grid.warp_thermal(pair.thermal)
        ignore_mask = None
        if overlay_mask := pair.thermal.overlay_mask:
            ignore_mask = cv2.dilate(grid.warp_thermal(overlay_mask), None) > _MIN_OVERLAY_LEVEL
        correlations += _correlate_blocks(
            compute_orientation_field(thermal, ignore_mask),
            compute_orientation_field(visible),
            corners,
            block_px,
        )
        contrasts += (
            _measure_block_contrast(thermal, corners, block_px),
            _measure_block_contrast(visible, corners + _SEARCH_RADIUS_PX, block_px),
        )
    stds = correlations.std((1, 2))
    is_usable = stds > _MIN_CORRELATION_STD * block_px
    if is_usable.sum() < _MIN_BLOCK_COUNT:
        return None
    correlations, contrasts = correlations[is_usable], contrasts[:, is_usable] + _CONTRAST_FLOOR
    correlations -= correlations.mean((1, 2), keepdims=True)
    correlations /= stds[is_usable, None, None]
    relative_contrasts = contrasts / (contrasts + np.median(contrasts, 1, keepdims=True))
    match_priors = _MAX_MATCH_PRIOR * np.sqrt(relative_contrasts.prod(0))
    return BlockMatches(rig, grid, corners[is_usable] + block_px / 2, correlations, match_priors)


def _convert_to_z_score(log_odds: Array) -> float:
    # Lines and periodic patterns match equally at opposite shifts; noise seldom does.
    symmetric = log_odds + log_odds[::-1, ::-1]
    alias = symmetric[_SHIFT_LENGTHS_PX >= _MIN_ALIAS_SHIFT_PX].max() / 2
    margin = log_odds[_SEARCH_RADIUS_PX, _SEARCH_RADIUS_PX] - _ALIAS_PENALTY * max(alias, 0)
    return float(np.sqrt(2 * max(margin, 0)))


def _measure_block_contrast(gray: ImageArray, corners: Array, block_px: int) -> Array:
    integral = cv2.integral(compute_local_range(gray))
    (left, top), (right, bottom) = corners.T, corners.T + block_px
    sums = integral[bottom, right] - integral[top, right] - integral[bottom, left]
    return (sums + integral[top, left]) / block_px**2


def _correlate_blocks(thermal: Array, visible: Array, corners: Array, block_px: int) -> Array:
    """Each block's correlation at every shift. `visible` has a margin of the search radius."""
    search_px = block_px + 2 * _SEARCH_RADIUS_PX
    x, y = corners.T
    thermal, visible = thermal.reshape(len(thermal), -1), visible.reshape(len(visible), -1)
    blocks = sliding_window_view(thermal, (block_px, 2 * block_px))[y, 2 * x]
    search_areas = sliding_window_view(visible, (search_px, 2 * search_px))[y, 2 * x]
    # For one horizontal shift, a matrix product correlates all pairs of rows; the vertical shifts
    # are its diagonals. For blocks this small that is faster than an FFT.
    products = np.empty((len(corners), _SHIFT_COUNT, search_px, block_px), np.float32)
    blocks = np.ascontiguousarray(blocks.transpose(0, 2, 1))
    for shift_x in range(_SHIFT_COUNT):
        shifted = search_areas[:, :, 2 * shift_x : 2 * (shift_x + block_px)]
        np.matmul(shifted, blocks, out=products[:, shift_x])
    return np.einsum("nxyii->nyx", sliding_window_view(products, block_px, 2))


def _locate_peaks(correlations: Array) -> tuple[Array, Array]:
    """Each surface's subpixel maximum from a quadratic fit, and its information matrix."""
    penalty = np.minimum(
        _SHIFT_PENALTY_PER_PX2 * _SHIFT_LENGTHS_PX**2, _MAX_SHIFT_PENALTY, dtype=np.float32
    )
    interior = (correlations - penalty)[:, 1:-1, 1:-1]
    row, column = np.divmod(interior.reshape(len(interior), -1).argmax(1), interior.shape[2])
    windows = sliding_window_view(correlations, (3, 3), (1, 2))
    peak = windows[np.arange(len(interior)), row, column].astype(float)
    gradient = np.c_[peak[:, 1, 2] - peak[:, 1, 0], peak[:, 2, 1] - peak[:, 0, 1]] / 2
    xx = 2 * peak[:, 1, 1] - peak[:, 1, 0] - peak[:, 1, 2]
    yy = 2 * peak[:, 1, 1] - peak[:, 0, 1] - peak[:, 2, 1]
    xy = (peak[:, 0, 2] + peak[:, 2, 0] - peak[:, 0, 0] - peak[:, 2, 2]) / 4
    curvatures, axes = np.linalg.eigh(np.c_[xx, xy, xy, yy].reshape(-1, 2, 2))
    steps = np.einsum("nij,ni->nj", axes, gradient) / np.maximum(curvatures, _MIN_CURVATURE)
    steps = np.clip(steps, -_MAX_SUBPIXEL_OFFSET_PX, _MAX_SUBPIXEL_OFFSET_PX)
    offsets = np.einsum("nij,nj->ni", axes, steps)
    excess = peak[:, 1, 1] - _TRUE_MATCH_Z_SCORE
    confidence = np.clip(excess / _CERTAIN_PEAK_EXCESS, _MIN_PEAK_CONFIDENCE, 1)
    weights = np.clip(curvatures / _SHARP_CURVATURE, _MIN_SHARPNESS, 1) * confidence[:, None]
    information = np.einsum("nij,nj,nkj->nik", axes, weights, axes)
    return np.c_[column, row] + 1 - _SEARCH_RADIUS_PX + offsets, information
