"""Fusing two cameras' detections of one instant, without tracking."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.rig import Rig
from warmtrace.detection.features import measure_warmth
from warmtrace.detection.reliability import compute_miss_weight, estimate_reliability
from warmtrace.detection.scoring import CameraEvidence, compute_score, load_coefficients

_MIN_IOU = 0.3
_OUTWARD = np.array([-1, -1, 1, 1])


def fuse_detections(
    detections: dict[Camera, Detections], frames: dict[Camera, Frame], rig: Rig
) -> dict[Camera, Detections]:
    """Return each person once: in thermal pixels, or in visible if outside the thermal image."""
    reliabilities = {camera: estimate_reliability(camera, f.grey) for camera, f in frames.items()}
    miss_weights = {camera: compute_miss_weight(camera, reliabilities) for camera in frames}
    thermal, visible = detections["thermal"], detections["visible"]
    mapped, margin = rig.boxes_to_thermal(visible.boxes), _OUTWARD * rig.error_px
    is_match = boxes.compute_iou(thermal.boxes + margin, mapped + margin) > _MIN_IOU
    # A visible detection supports only the best thermal detection that it matches.
    best_match = (is_match * thermal.scores[:, None]).max(0, initial=0)
    is_best = is_match & (thermal.scores[:, None] >= best_match)
    visible_scores = (is_best * visible.scores).max(1, initial=0)

    thermal_size, visible_size = frames["thermal"].size, frames["visible"].size
    is_inside = boxes.is_center_inside(mapped, *thermal_size)
    is_unmatched = ~is_match.any(0)
    added = Detections(boxes.clip_to_image(mapped, *thermal_size), visible.scores)
    added = added[is_unmatched & is_inside]
    fused_boxes = np.vstack([thermal.boxes, added.boxes])
    rows = zip(
        fused_boxes,
        np.r_[thermal.scores, np.zeros(len(added))],
        np.r_[visible_scores, added.scores],
        boxes.is_center_inside(rig.boxes_to_visible(fused_boxes), *visible_size),
        strict=True,
    )
    scores = []
    for box, thermal_score, visible_score, is_in_visible in rows:
        warmth = measure_warmth(frames["thermal"].grey, box)
        evidence: dict[Camera, CameraEvidence] = {
            "thermal": CameraEvidence(
                mean_score=thermal_score, warmth=warmth, miss_weight=miss_weights["thermal"]
            ),
            "visible": CameraEvidence(
                mean_score=visible_score, miss_weight=miss_weights["visible"] * is_in_visible
            ),
        }
        scores.append(compute_score(evidence, load_coefficients())[0])
    return {
        "thermal": Detections(fused_boxes, np.array(scores)),
        "visible": visible[is_unmatched & ~is_inside],
    }
