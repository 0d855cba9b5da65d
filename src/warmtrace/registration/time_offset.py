"""The offset between the two cameras' clocks.

Each cue scores every candidate in `OFFSETS_S` as an approximate log likelihood, so scores add.
"""

from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.homography import compute_jacobians
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging.pyramid import compute_mean_side
from warmtrace.registration.image_pair import REFERENCE_SIDE_PX
from warmtrace.registration.segment import FrameSequence, Segment
from warmtrace.registration.spatial.common_grid import CommonGrid

MAX_OFFSET_S = 2.2
OFFSETS_S = np.linspace(-MAX_OFFSET_S, MAX_OFFSET_S, 529)  # 120 per second, including 0
MAX_SMALL_OFFSET_S = 0.2

# Peak selection. Margins are differences of scores.
_MARGIN = 5.0
_PEAK_RADIUS_FRAMES = 2
_BROAD_PEAK_RADIUS_S = 0.25
_BROAD_PEAK_MARGIN = 15.0
_CONCLUSIVE_NONZERO_MARGIN = 1.25
_SMALL_OFFSET_MIN_SCORE = 15.0
_SMALL_OFFSET_MARGIN = 10.0

# Camera motion
_MAX_STATIONARY_SPEED_PX_S = 8.0  # in a 640x512 image
_MAX_STEADY_SPEED_STD_PX_S = _MAX_STATIONARY_SPEED_PX_S / 3
_MOTION_STEP_S = 0.1
_MIN_STEP_COUNT = 6
_MAX_STEP_COUNT = 12  # more steps add no weight, so that long overlaps are not favored
_MAX_RIG_ROTATION_RAD = 0.2
_TRANSLATION_NOISE = 1e-4  # of the image's mean side
_LOG_FACTOR_NOISE = 3e-4
_LOG_FACTOR_WEIGHT = 0.5

# Scene motion
_SCENE_GRID_SIDE_PX = 140
_MIN_SCENE_FRAME_COUNT = 8
_SCENE_STEP_S = 0.066
_MAX_SCENE_STEP_COUNT = 24
_ILLUMINATION_WINDOW = (9, 9)
_MIN_CHANGE_RATIO = 2  # to the frame's mean change
_NOISE_PER_MEDIAN_DIFFERENCE = 1.5
_MIN_SIMILARITY_NOISE = 1e-3

# Flight legs
_MAX_LEG_VARIANCE_PX2 = 1e4


class SegmentFit(NamedTuple):
    segment: Segment
    assumed_offset_s: float
    rig: Rig


def select_offset(scores: Array, period_s: float) -> tuple[float, bool]:
    """The offset, and whether its peak is conclusive.

    It is 0 unless another offset wins by a margin, since most cameras start together.
    """
    best = int(scores.argmax())
    radius_s = _PEAK_RADIUS_FRAMES * period_s
    # Slow objects give a broad peak, which is accepted if it is high.
    is_conclusive = (
        _compute_margin(scores, best, radius_s) >= _MARGIN
        or _compute_margin(scores, best, max(_BROAD_PEAK_RADIUS_S, radius_s)) >= _BROAD_PEAK_MARGIN
    )
    margin_over_zero = scores[best] - scores[len(scores) // 2]
    if margin_over_zero < (_CONCLUSIVE_NONZERO_MARGIN if is_conclusive else _MARGIN):
        return 0.0, is_conclusive
    return round(float(OFFSETS_S[best]), 4), is_conclusive


def find_small_offset(scores: Array, period_s: float) -> float | None:
    """An offset near 0, if the scores of a segment too short for larger ones are conclusive."""
    offset_s, _ = select_offset(scores, period_s)
    index = int(np.abs(OFFSETS_S - offset_s).argmin())
    # Offsets without overlap score 0, so the peak must also be high in absolute terms.
    is_conclusive = (
        scores[index] >= _SMALL_OFFSET_MIN_SCORE
        and _compute_margin(scores, index, _PEAK_RADIUS_FRAMES * period_s) >= _SMALL_OFFSET_MARGIN
    )
    is_small = abs(offset_s) <= max(MAX_SMALL_OFFSET_S, period_s)
    return offset_s if is_conclusive and is_small else None


def _compute_margin(scores: Array, index: int, radius_s: float) -> float:
    is_outside_peak = np.abs(OFFSETS_S - OFFSETS_S[index]) > radius_s
    return float(scores[index] - scores[is_outside_peak].max(initial=0))


def is_stationary(sequence: FrameSequence) -> bool:
    speeds = np.abs(sequence.velocities).sum(1)
    return not len(speeds) or np.median(speeds) < _MAX_STATIONARY_SPEED_PX_S


def is_steady(*sequences: FrameSequence) -> bool:
    """Whether the camera moves at one constant velocity, which leaves the offset unobservable."""
    if any(map(is_stationary, sequences)):
        return False
    velocities = np.vstack([sequence.velocities for sequence in sequences])
    return velocities.std(0).sum() < _MAX_STEADY_SPEED_STD_PX_S


def score_segment(segment: Segment, rig: Rig) -> Array:
    """The sum of all cues within one segment."""
    scores = score_camera_motion(segment, rig)
    return scores + _score_scene_motion(segment, rig) if is_stationary(segment.thermal) else scores


def score_camera_motion(segment: Segment, rig: Rig | None) -> Array:
    """How well the thermal camera's changes of velocity predict the visible camera's."""
    times_s = segment.visible.path.times_s
    stride = max(round(_MOTION_STEP_S / segment.visible.period_s), 1)
    starts_s, ends_s = times_s[:-stride], times_s[stride:]
    if len(starts_s) < _MIN_STEP_COUNT:
        return np.zeros(len(OFFSETS_S))
    visible, visible_factors, is_visible_valid = segment.visible.path.get_motion(starts_s, ends_s)
    thermal, thermal_factors, is_valid = segment.thermal.path.get_motion(
        starts_s - OFFSETS_S[:, None], ends_s - OFFSETS_S[:, None]
    )
    is_valid &= is_visible_valid
    valid_counts = is_valid.sum(1)
    divisors = np.maximum(valid_counts, 1)

    def subtract_mean(steps: Array) -> Array:
        """Constant velocity has no timing information, and differs between oblique views."""
        return (steps - (steps * is_valid).sum(1, keepdims=True) / divisors[:, None]) * is_valid

    def compute_prediction_gain(measured: Array, predicted: Array, noise_std: float) -> Array:
        signal, error = ((np.abs(x) ** 2).sum(1) for x in (measured, measured - predicted))
        noise = noise_std**2 * divisors
        return np.maximum(np.log((signal + noise) / (error + noise)), 0)

    visible = subtract_mean(visible)
    if rig is None:
        thermal = subtract_mean(thermal)
        factors = (visible * thermal.conj()).sum(1) / ((np.abs(thermal) ** 2).sum(1) + 1e-9)
        angles = np.clip(np.angle(factors), -_MAX_RIG_ROTATION_RAD, _MAX_RIG_ROTATION_RAD)
        thermal *= (np.abs(factors) * np.exp(1j * angles))[:, None]
    else:
        (jacobian,) = compute_jacobians(
            rig.thermal_to_visible, np.array([segment.thermal.size]) / 2
        )
        x_axis, y_axis = jacobian[0] + 1j * jacobian[1]
        thermal = subtract_mean(x_axis * thermal.real + y_axis * thermal.imag)
    translation_noise_px = _TRANSLATION_NOISE * compute_mean_side(segment.visible.size)
    gains = compute_prediction_gain(visible, thermal, translation_noise_px)
    gains += _LOG_FACTOR_WEIGHT * compute_prediction_gain(
        subtract_mean(visible_factors), subtract_mean(thermal_factors), _LOG_FACTOR_NOISE
    )
    step_counts = valid_counts / stride
    scores = np.minimum(step_counts, _MAX_STEP_COUNT) * gains
    return np.where(step_counts >= _MIN_STEP_COUNT, scores, 0)


def _score_scene_motion(segment: Segment, rig: Rig) -> Array:
    """For a stationary camera: how well the two cameras' frame differences coincide."""
    thermal, visible = segment.thermal, segment.visible
    grid = CommonGrid.from_overlap(rig, (thermal.size, visible.size), _SCENE_GRID_SIDE_PX)
    if grid is None or min(len(thermal.images), len(visible.images)) < _MIN_SCENE_FRAME_COUNT:
        return np.zeros(len(OFFSETS_S))
    step_s = max(_SCENE_STEP_S, segment.period_s)
    thermal_times_s, thermal_changes = _compute_change_maps(
        thermal, [grid.warp_thermal(image) for image in thermal.images], step_s
    )
    visible_times_s, visible_changes = _compute_change_maps(
        visible, grid.warp_visible(visible.images, rig), step_s
    )
    if min(len(thermal_changes), len(visible_changes)) < _MIN_STEP_COUNT:
        return np.zeros(len(OFFSETS_S))
    similarities = visible_changes @ thermal_changes.T
    half_period_s = thermal.period_s / 2
    padded_times_s = np.r_[
        thermal_times_s[0] - half_period_s, thermal_times_s, thermal_times_s[-1] + half_period_s
    ]
    by_offset = np.array(
        [
            np.interp(time_s - OFFSETS_S, padded_times_s, np.pad(row, 1, "edge"), np.nan, np.nan)
            for time_s, row in zip(visible_times_s, similarities, strict=True)
        ]
    )
    counts = np.isfinite(by_offset).sum(0)
    means = np.nansum(by_offset, 0) / np.maximum(counts, 1)
    # Adjacent frames differ by noise; a fast object's peak is too narrow to raise the median.
    noise = _NOISE_PER_MEDIAN_DIFFERENCE * np.median(np.abs(np.diff(similarities, axis=0)))
    scores = np.maximum(means, 0) / (noise + _MIN_SIMILARITY_NOISE)
    scores *= np.sqrt(np.minimum(counts, _MAX_SCENE_STEP_COUNT))
    return np.where(counts >= _MIN_STEP_COUNT, scores, 0)


def _compute_change_maps(
    sequence: FrameSequence, images: list[ImageArray], step_s: float
) -> tuple[Array, Array]:
    """Times, and for each a unit vector of the pixels that changed more than they usually do."""
    stride = max(round(step_s / sequence.period_s), 1)
    changes = np.array(list(map(_compute_difference, images, images[stride:], strict=False)))
    changes /= changes.mean(0) + changes.mean() + 1e-6  # foliage and water always change
    changes = np.maximum(changes - _MIN_CHANGE_RATIO * changes.mean(1, keepdims=True), 0)
    changes -= changes.mean(0)
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-6
    return (sequence.times_s[stride:] + sequence.times_s[:-stride]) / 2, changes


def _compute_difference(before: ImageArray, after: ImageArray) -> Array:
    difference = after.astype(np.float32) - before
    difference -= cv2.blur(difference, _ILLUMINATION_WINDOW)  # gain, exposure and drifting smoke
    return cv2.GaussianBlur(np.abs(difference), (3, 3), 0).ravel()


def score_flight_legs(fits: list[SegmentFit]) -> Array:
    """For steady flight: the agreement of rigs fitted on legs with different velocities.

    A wrong offset shifts each rig along its leg, so they agree only at the true offset.
    """
    if len(fits) < 2:
        return np.zeros(len(OFFSETS_S))
    visible_center = np.array(fits[0].segment.visible.size) / 2
    centers = []
    for segment, assumed_offset_s, rig in fits:
        (time_s,) = segment.select_times_s(assumed_offset_s, 1)
        shifts, _, is_valid = segment.thermal.path.get_motion(
            np.array([time_s - assumed_offset_s]), time_s - OFFSETS_S
        )
        center = complex(*rig.points_to_thermal(visible_center))
        centers.append(np.where(is_valid, center + shifts, np.nan))
    scale = REFERENCE_SIDE_PX / compute_mean_side(fits[0].segment.thermal.size)
    variances = np.nan_to_num(np.var(centers, axis=0) * scale**2, nan=_MAX_LEG_VARIANCE_PX2)
    floored = np.minimum(variances, _MAX_LEG_VARIANCE_PX2) + variances.min() + 1
    return _MARGIN * np.log((_MAX_LEG_VARIANCE_PX2 + 1) / floored)
