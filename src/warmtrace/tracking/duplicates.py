"""Duplicate tracklets: two on one person take the detections in turn, so both score low."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.types import Boxes
from warmtrace.tracking.tracklet import Tracklet

_MIN_DISTINCT_SCORE = 0.1  # of two simultaneous detections; low, as a false merge hides a person
_MAX_UNDETECTED_S = 0.7
_MIN_IOU = 0.3


def find_duplicates(
    tracklets: list[Tracklet], predicted_boxes: Boxes, time_s: float
) -> list[tuple[Tracklet, Tracklet]]:
    """Return (original, duplicate) pairs, and mark simultaneously detected pairs as distinct."""
    rows = [row for row, t in enumerate(tracklets) if time_s - t.detected_s < _MAX_UNDETECTED_S]
    if len(rows) < 2:
        return []
    iou = np.triu(boxes.compute_iou(predicted_boxes[rows], predicted_boxes[rows]), 1)
    pairs = []
    paired: set[Tracklet] = set()
    for i, j in np.argwhere(iou > 0).tolist():
        original, duplicate = tracklets[rows[i]], tracklets[rows[j]]
        if duplicate.score > original.score:
            original, duplicate = duplicate, original
        if duplicate.is_distinct_from(original):
            continue
        if _are_detected_together(original, duplicate):
            duplicate.distinct_ids.add(original.id)
        elif (
            iou[i, j] > _MIN_IOU
            and not {duplicate, original} & paired
            # Two `likely` tracklets are one person only as the two cameras' views of them.
            and (
                duplicate.score < LIKELY_SCORE or {*original.seen_by}.isdisjoint(duplicate.seen_by)
            )
        ):
            pairs.append((original, duplicate))
            paired |= {duplicate, original}
    return pairs


def _are_detected_together(first: Tracklet, second: Tracklet) -> bool:
    """Return whether the last detections of both are from one pass of one camera."""
    return any(
        (other := second.accumulators.get(camera))
        and other.detected_s == accumulator.detected_s
        and min(other.last_score, accumulator.last_score) >= _MIN_DISTINCT_SCORE
        for camera, accumulator in first.accumulators.items()
    )
