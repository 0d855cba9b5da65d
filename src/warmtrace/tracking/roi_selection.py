"""Which tracklets get ROI detection between full-frame scans."""

import math

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.frame import Camera
from warmtrace.core.types import Boxes
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.tracker import MAX_STATIONARY_SPEED, Tracker
from warmtrace.tracking.tracklet import Lifecycle, Tracklet

_MAX_ROI_COUNT = 32  # per frame
_MIN_BATCH_URGENCY = 0.5  # a pass has a fixed cost, so tracklets that are nearly due join it
_TIMESTAMP_TOLERANCE = 0.9

# Intervals between ROI detections. In thermal, a confirmed tracklet's is the key frame interval.
_TENTATIVE_INTERVAL_S, _VISIBLE_INTERVAL_S, _SECONDARY_INTERVAL_S = 0.12, 0.13, 0.45
_SETTLED_DETECTION_COUNT, _SETTLED_FACTOR = 6, 3  # longer intervals for a stationary tracklet
_MAX_TENTATIVE_MISS_COUNT, _MAX_MISS_COUNT = 1, 2
_MIN_SCORE = 0.04
_RECOVERY_S = 2.0  # how long a `likely` person is searched for after the last detection


def select_rois(tracker: Tracker, source: CameraInput, time_s: float, key_frame_s: float) -> Boxes:
    """Return the boxes, in the pixels of `source`, of the tracklets that are due."""
    camera, tracklets = source.camera, tracker.tracklets
    urgency = np.array([_compute_urgency(t, camera, time_s, key_frame_s) for t in tracklets])
    is_settled = np.array([t.detection_count >= _SETTLED_DETECTION_COUNT for t in tracklets], bool)
    urgency[is_settled & (tracker.filters.relative_speeds < MAX_STATIONARY_SPEED)] /= (
        _SETTLED_FACTOR
    )
    if urgency.max(initial=0) < _TIMESTAMP_TOLERANCE:
        return np.zeros((0, 4))
    predicted = tracker.get_boxes(source)
    urgency *= source.is_in_view(predicted)
    if urgency.max() < _TIMESTAMP_TOLERANCE:
        return np.zeros((0, 4))
    rows = np.argsort(-urgency, kind="stable")[:_MAX_ROI_COUNT]
    return predicted[rows[urgency[rows] >= _MIN_BATCH_URGENCY]]


def has_missed_person(tracker: Tracker, camera: Camera, time_s: float) -> bool:
    """Return whether `camera` has just missed a `likely` tracklet that it usually detects."""
    return any(
        tracklet.miss_count
        and tracklet.score >= LIKELY_SCORE
        and tracklet.primary_camera == camera
        and time_s - tracklet.detected_s < _RECOVERY_S
        for tracklet in tracker.tracklets
    )


def _compute_urgency(
    tracklet: Tracklet, camera: Camera, time_s: float, key_frame_s: float
) -> float:
    """Return the time since the tracklet's last detection pass, in units of its interval."""
    is_recoverable = tracklet.score >= LIKELY_SCORE and time_s - tracklet.detected_s < _RECOVERY_S
    if tracklet.miss_count > _MAX_MISS_COUNT and not is_recoverable:
        return 0.0
    is_primary = camera == tracklet.primary_camera
    if (
        tracklet.lifecycle is Lifecycle.TENTATIVE
        and tracklet.miss_count <= _MAX_TENTATIVE_MISS_COUNT
    ):
        interval_s = _TENTATIVE_INTERVAL_S
    elif tracklet.probability < _MIN_SCORE:
        return 0.0
    elif camera == "thermal":
        interval_s = key_frame_s
    else:
        interval_s = _VISIBLE_INTERVAL_S if is_primary else _SECONDARY_INTERVAL_S
    accumulator = tracklet.accumulators.get(camera)
    return min(time_s - (accumulator.observed_s if accumulator else -math.inf), 1e3) / interval_s
