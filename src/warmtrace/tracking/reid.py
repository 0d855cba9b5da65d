"""Re-identification of a lost person by appearance.

A person who returns from an occlusion or from outside the image is first detected in part, and
seldom at the predicted position. They therefore start a new tracklet, which is compared with the
lost ones once it has a descriptor of the whole body.
"""

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.types import Array
from warmtrace.tracking.appearance import compute_appearance_cost
from warmtrace.tracking.association import solve_assignment
from warmtrace.tracking.kalman import KalmanFilters
from warmtrace.tracking.tracklet import Tracklet

# Candidates.
_MAX_NEW_AGE_S, _MIN_NEW_VIEW_COUNT = 2.5, 2
_MIN_LOST_S = 0.4
_MIN_LENGTH_PX = 24  # smaller people look alike, and a false merge could hide one

# Motion while lost: the person may have continued, stopped or turned back.
_VELOCITY_PERSISTENCE = 0.3
_POSITION_STD_LENGTHS, _SPEED_STD_LENGTHS_S, _SPEED_STD_FRACTION = 0.5, 0.4, 0.7
_LOG_LENGTH_STD = 0.3

# Costs, in logits.
_COST_PER_LOST_S = 0.5
_MIN_COST_MARGIN = 1.0  # over the second-best lost tracklet
_FORBIDDEN_COST = 1e3


def match_lost_tracklets(
    filters: KalmanFilters, tracklets: list[Tracklet], time_s: float
) -> list[tuple[Tracklet, Tracklet]]:
    """Return (new, lost) pairs of tracklets that are one person."""
    new_rows, lost_rows = [], []
    for row, tracklet in enumerate(tracklets):
        view_count = tracklet.appearance.view_count
        if tracklet.detected_s == time_s:
            if view_count >= _MIN_NEW_VIEW_COUNT and time_s - tracklet.start_s < _MAX_NEW_AGE_S:
                new_rows.append(row)
        elif (
            view_count
            and time_s - tracklet.detected_s > _MIN_LOST_S
            and tracklet.score >= LIKELY_SCORE
        ):
            lost_rows.append(row)
    if not new_rows or not lost_rows:
        return []
    new, lost = [tracklets[row] for row in new_rows], [tracklets[row] for row in lost_rows]
    cost = compute_appearance_cost(
        [t.appearance.descriptor for t in lost], [t.appearance.descriptor for t in new]
    )
    lost_s = np.array([[time_s - tracklet.detected_s] for tracklet in lost])
    cost += _compute_motion_cost(filters, lost_rows, new_rows, lost_s)
    is_allowed = np.array([[later.can_continue(earlier) for later in new] for earlier in lost])
    cost[~is_allowed | (filters.size[new_rows].max(1) < _MIN_LENGTH_PX)] = _FORBIDDEN_COST
    return [
        (new[column], lost[row])
        for row, column in zip(*solve_assignment(cost, 0.0), strict=True)
        if (cost[:, column] < cost[row, column] + _MIN_COST_MARGIN).sum() == 1
    ]


def _compute_motion_cost(
    filters: KalmanFilters, lost_rows: list[int], new_rows: list[int], lost_s: Array
) -> Array:
    velocity = filters.mean[lost_rows, 2:]
    last_center = filters.centers[lost_rows] - velocity * lost_s
    lengths = filters.size.max(1)
    lost_length, speed = lengths[lost_rows, None], np.hypot(*velocity.T)[:, None]
    speed_std = _SPEED_STD_FRACTION * speed + _SPEED_STD_LENGTHS_S * lost_length
    position_std = _POSITION_STD_LENGTHS * lost_length + lost_s * speed_std
    expected_center = last_center + _VELOCITY_PERSISTENCE * velocity * lost_s
    distance = np.linalg.norm(filters.centers[new_rows] - expected_center[:, None], axis=2)
    log_ratio = np.log(lengths[new_rows] / lost_length)
    return (
        0.5 * (distance / position_std) ** 2
        + 0.5 * (log_ratio / _LOG_LENGTH_STD) ** 2
        + _COST_PER_LOST_S * lost_s
    )
