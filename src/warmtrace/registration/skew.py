"""Per-pair correction of the rig for the time between the two cameras' exposures.

Pairing leaves a skew of up to half a frame. At 5 fps that is 0.1 s, in which a turning camera
moves by tens of pixels and a climbing one changes scale by several percent.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from warmtrace.core.frame import Frame
from warmtrace.core.homography import transform_points
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Homography
from warmtrace.motion.interpolation import get_similarity_factor, scale_motion
from warmtrace.motion.optical_flow import FlowEstimator
from warmtrace.registration.geometry import prepend_transform
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.spatial.block_matching import BlockLayout, match_blocks

# When to correct. Lengths are in thermal pixels.
_MIN_PERIOD_S = 0.08  # of the faster camera
_MAX_INTERVAL_S = 1.0
_MIN_STEP_PX = 4.0
_MIN_CORRECTION_PX = 2.0
_SAMPLE_POINTS = np.array([[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]])  # image fractions

# Measurement. A lag is the skew as a fraction of the last step; positive if visible is earlier.
_LAYOUT = BlockLayout(grid_side_px=110, blocks_per_side=6)
_CANDIDATE_LAGS = (0.0, 0.5, -0.5)
_MIN_CANDIDATE_DISTANCE_PX = 10.0  # voting covers smaller differences
_MIN_Z_SCORE = 4.5
_CONCLUSIVE_Z_SCORE = 7.0
_MAX_LAG = 1.0
_LAG_HALF_WEIGHT_PX = 30.0  # a step of this length moves the estimate halfway to its measurement
_UNMEASURED_LAG_STD = 0.25
_MAX_UNEXPLAINED_LOG_SCALE = 0.02


@dataclass(frozen=True)
class SkewCorrection:
    """A motion of the thermal image, from its exposure to the visible camera's."""

    transform: Homography
    std_px: float
    is_rig_confirmed: bool  # the images match, and the skew accounts for any change of scale

    def apply(self, rig: Rig) -> Rig:
        corrected = prepend_transform(rig, self.transform)
        return replace(corrected, error_px=math.hypot(rig.error_px, self.std_px))

    def remove(self, rig: Rig) -> Rig:
        return prepend_transform(rig, np.linalg.inv(self.transform))


class SkewEstimator:
    """Predicts the correction from the camera's motion, and refines it by matching."""

    def __init__(self) -> None:
        self._thermal_flow, self._visible_flow = FlowEstimator(), FlowEstimator()
        self._previous: tuple[Frame, Frame] | None = None
        self._last_step: Homography | None = None
        self._lag = 0.0

    def update(self, thermal: Frame, visible: Frame, rig: Rig | None) -> SkewCorrection | None:
        """None if `rig` needs no correction for this pair."""
        if thermal.is_still:
            return None
        previous, self._previous = self._previous, (thermal, visible)
        step = None
        if rig and previous and _is_slow_video(previous, self._previous):
            step = self._measure_step(thermal, visible, rig)
        self._last_step = step
        if rig is None or step is None:
            self._thermal_flow.set_reference(thermal.grey)
            self._visible_flow.set_reference(visible.grey)
            return None
        points = _SAMPLE_POINTS * thermal.size
        step_flow = _compute_flow(step, points)
        step_px = _compute_rms(step_flow)
        if step_px < _MIN_STEP_PX:
            return None

        transform = self._measure_transform(
            ImagePair.from_frames(thermal, visible), rig, step, step_px
        )
        if transform is None:
            predicted = scale_motion(step, -self._lag)
            correction = SkewCorrection(predicted, _UNMEASURED_LAG_STD * step_px, False)
        else:
            lag = -(_compute_flow(transform, points) * step_flow).sum() / (step_flow**2).sum()
            lag = float(np.clip(lag, -_MAX_LAG, _MAX_LAG))
            self._lag += (lag - self._lag) * step_px / (step_px + _LAG_HALF_WEIGHT_PX)
            unexplained = get_similarity_factor(transform @ scale_motion(step, lag))
            is_confirmed = abs(math.log(abs(unexplained))) < _MAX_UNEXPLAINED_LOG_SCALE
            if not is_confirmed:  # a zoom is for the monitor to fit
                transform = scale_motion(step, -self._lag)
            correction = SkewCorrection(transform, 0.0, is_confirmed)
        if _compute_rms(_compute_flow(correction.transform, points)) < _MIN_CORRECTION_PX:
            return None
        return correction

    def _measure_step(self, thermal: Frame, visible: Frame, rig: Rig) -> Homography | None:
        """The motion since the previous pair, in thermal pixels.

        It is measured in the camera that exposed later, as only its step spans the skew.
        """
        if self._lag >= 0:
            self._visible_flow.set_reference(visible.grey)
            return self._thermal_flow.estimate_motion(thermal.grey, self._last_step)
        self._thermal_flow.set_reference(thermal.grey)
        to_visible, to_thermal = rig.thermal_to_visible, rig.visible_to_thermal
        guess = None if self._last_step is None else to_visible @ self._last_step @ to_thermal
        step = self._visible_flow.estimate_motion(visible.grey, guess)
        if step is None:
            return None
        step = to_thermal @ step @ to_visible
        return step / step[2, 2]

    def _measure_transform(
        self, pair: ImagePair, rig: Rig, step: Homography, step_px: float
    ) -> Homography | None:
        lags = [self._lag] + [
            lag
            for lag in _CANDIDATE_LAGS
            if abs(lag - self._lag) * step_px >= _MIN_CANDIDATE_DISTANCE_PX
        ]
        best_transform, best_z_score = None, _MIN_Z_SCORE
        for lag in lags:
            predicted = scale_motion(step, -lag)
            if matches := match_blocks([pair], prepend_transform(rig, predicted), _LAYOUT):
                similarity, z_score = matches.vote_on_similarity()
                if z_score >= best_z_score:
                    best_transform, best_z_score = predicted @ similarity, z_score
                if z_score >= _CONCLUSIVE_Z_SCORE:
                    break
        if best_transform is None:
            return None
        matches = match_blocks([pair], prepend_transform(rig, best_transform), _LAYOUT)
        return best_transform @ matches.fit_similarity()[0] if matches else None


def _is_slow_video(previous: tuple[Frame, Frame], current: tuple[Frame, Frame]) -> bool:
    interval_s = current[0].time_s - previous[0].time_s
    frame_count = max(1, *(b.number - a.number for a, b in zip(previous, current, strict=True)))
    return _MIN_PERIOD_S * frame_count <= interval_s <= _MAX_INTERVAL_S


def _compute_flow(transform: Homography, points: Array) -> Array:
    return transform_points(transform, points) - points


def _compute_rms(flow: Array) -> float:
    return math.sqrt((flow**2).sum(1).mean())
