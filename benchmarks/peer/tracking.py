"""ByteTrack, OC-SORT and BoT-SORT from `trackers`, on stored detections."""

import numpy as np
import supervision
from trackers import BoTSORTTracker, ByteTrackTracker, OCSORTTracker
from trackers.utils.cmc import CMC
from trackers.utils.iou import BIoU

_CLASSES = {"ByteTrack": ByteTrackTracker, "OC-SORT": OCSORTTracker, "BoT-SORT": BoTSORTTracker}
Tuning = tuple[float, float] | None
"""The score that starts a track, and the buffer ratio of the IoU; None for defaults."""


def as_detections(rows: np.ndarray) -> supervision.Detections:
    """From rows of left, top, right, bottom, score."""
    return supervision.Detections(rows[:, :4].astype(np.float32), confidence=rows[:, 4])


def track_clips(
    clips: list[tuple[list[np.ndarray], list[np.ndarray], float]], tunings: list[Tuning]
) -> dict[tuple[str, Tuning], list[np.ndarray]]:
    """For clips of (BGR frames, detections, frame rate): rows of frame, id, box and score."""
    tracks: dict[tuple[str, Tuning], list[np.ndarray]] = {}
    for images, detections, fps in clips:
        # BoT-SORT's own camera motion, computed once, as no tuning changes it.
        estimator = CMC(BoTSORTTracker().cmc.cfg)
        motions = [estimator.estimate(image) for image in images]
        for name, tracker_class in _CLASSES.items():
            for tuning in tunings:
                tracker = tracker_class(frame_rate=fps, **_make_options(name, tuning))
                frames = [None] * len(images)
                if name == "BoT-SORT":
                    replay, frames = iter(motions), images
                    tracker.cmc.estimate = lambda *_, replay=replay, **__: next(replay)
                rows = []
                for number, (frame, boxes) in enumerate(zip(frames, detections, strict=True), 1):
                    output = tracker.update(as_detections(boxes), frame)
                    if len(output):
                        numbers = np.full(len(output), number)
                        table = np.c_[numbers, output.tracker_id, output.xyxy, output.confidence]
                        rows += table[output.tracker_id >= 0].tolist()
                tracks.setdefault((name, tuning), []).append(np.array(rows).reshape(-1, 7))
    return tracks


def _make_options(name: str, tuning: Tuning) -> dict[str, object]:
    if tuning is None:
        return {}
    score, buffer_ratio = tuning
    options = {
        "high_conf_det_threshold": score,
        "minimum_consecutive_frames": 1,
        "lost_track_buffer": 90,
        "iou": BIoU(buffer_ratio),
    }
    if name == "OC-SORT":
        return options | {"minimum_iou_threshold": 0.1}
    options["track_activation_threshold"] = score
    if name == "BoT-SORT":  # its IoUs are multiplied by the score, and ours are often low
        options["minimum_iou_threshold_first_assoc"] = 0.05
        options["minimum_iou_threshold_second_assoc"] = 0.2
        options["minimum_iou_threshold_unconfirmed_assoc"] = 0.1
    return options
