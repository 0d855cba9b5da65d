"""Detecting that one camera has zoomed, without a rig that fits."""

import math

import numpy as np

from warmtrace.core.homography import compute_jacobians
from warmtrace.motion.optical_flow import WORKING_SIDE_PX, FlowEstimator
from warmtrace.registration.image_pair import CameraImage, ImagePair

MIN_ZOOM_LOG_SCALE = 0.025  # moves the border of a 640 px image by 8 px


class ZoomDetector:
    """Compares each camera's change of scale between checks. A climb changes both equally.

    A switch of lens is a cut in only one camera, followed by a trackable image again. `memory_s`
    is how long a confirmation or a cut counts as recent.
    """

    def __init__(self, memory_s: float) -> None:
        self.has_zoomed = False
        self._memory_s = memory_s
        self._confirmed_s = self._cut_s = -math.inf

    def record_confirmation(self, time_s: float) -> None:
        self._confirmed_s = time_s

    def update(self, time_s: float, previous: ImagePair, current: ImagePair) -> None:
        """Set `has_zoomed` for a check at which the rig could not be confirmed."""
        thermal, visible = map(_measure_log_scale, previous, current, strict=True)
        if thermal is not None and visible is not None:
            is_after_cut = time_s - self._cut_s < self._memory_s
            self.has_zoomed = is_after_cut or abs(thermal - visible) > MIN_ZOOM_LOG_SCALE
            return
        self.has_zoomed = False
        if (thermal, visible) != (None, None) and time_s - self._confirmed_s < self._memory_s:
            self._cut_s = time_s


def _measure_log_scale(previous: CameraImage, current: CameraImage) -> float | None:
    """None unless both images show the same scene in high contrast."""
    if previous.is_low_contrast or current.is_low_contrast:  # smoke has a motion of its own
        return None
    flow = FlowEstimator()
    flow.set_reference(previous.get_level_within(WORKING_SIDE_PX))
    motion = flow.estimate_motion(current.get_level_within(WORKING_SIDE_PX))
    if motion is None:
        return None
    center = np.array([previous.get_level_within(WORKING_SIDE_PX).shape[::-1]]) / 2
    return math.log(abs(np.linalg.det(compute_jacobians(motion, center)[0]))) / 2
