"""Camera motion for the tracker: from optical flow, else from telemetry, else extrapolated."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from warmtrace.core.frame import Camera, Frame
from warmtrace.core.homography import transform_points
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array, Homography
from warmtrace.locate.scale import ground_homography
from warmtrace.motion.interpolation import scale_motion
from warmtrace.motion.optical_flow import FlowEstimator

_MAX_REFERENCE_AGE_S = 0.5  # an older reference frame overlaps the current one too little
_VELOCITY_DECAY_S = 0.5
_MIN_INTERVAL_S = 1e-3

# While motion is predictable, measurements are at least this far apart.
_MAX_SKIP_S = 0.045
_MAX_PREDICTION_ERROR = 0.002  # of the image's extent

# The standard deviation of a step
_MEASURED_STD_PER_PX = 0.03  # of displacement
_UNMEASURED_STD_PER_PX = 0.3
_UNMEASURED_STD_PER_SQRT_S = 0.02  # of the image's extent

_IDENTITY = np.eye(3)
_UNIT_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


@dataclass(frozen=True)
class MotionStep:
    homography: Homography  # from the tracker's previous reference frame to its current one
    is_measured: bool
    std_px: float
    displacement_px: float  # the largest of any image corner, along either axis


@dataclass
class _CameraState:
    flow: FlowEstimator = field(default_factory=FlowEstimator)
    reference_s: float = -math.inf
    # The product of the steps reported since the flow's reference frame.
    reported_motion: Homography = field(default_factory=lambda: _IDENTITY)


class MotionCompensator:
    """The product of the steps is the true motion: a measurement cancels earlier estimates."""

    def __init__(self) -> None:
        self._cameras: dict[Camera, _CameraState] = {
            "thermal": _CameraState(),
            "visible": _CameraState(),
        }
        self._preferred_camera: Camera = "thermal"
        self._last_motion, self._last_motion_duration_s = _IDENTITY, 1.0
        self._last_measurement_s = -math.inf
        self._is_predictable = False
        self._last_step = MotionStep(_IDENTITY, False, 0, 0)
        self._last_poses: dict[Camera, Pose | None] = {}

    def update(
        self,
        time_s: float,
        dt_s: float,
        frames: dict[Camera, Frame],
        to_reference: dict[Camera, Homography],
    ) -> MotionStep:
        """`to_reference` maps each camera's pixels to the tracker's reference frame."""
        prediction = self._predict_motion(time_s, dt_s)
        if self._is_predictable and time_s - self._last_measurement_s < _MAX_SKIP_S:
            self._record_step(time_s, frames, prediction, list(frames))
            return replace(self._last_step, homography=prediction)

        motion, tried_cameras = None, []
        for camera in sorted(frames, key=lambda camera: camera != self._preferred_camera):
            tried_cameras.append(camera)
            motion = self._measure_motion(
                time_s, camera, frames[camera], to_reference[camera], prediction
            )
            if motion is not None:
                break
        is_measured = motion is not None
        if motion is None:
            motion = self._compute_telemetry_motion(frames, to_reference)
        if motion is None:
            motion = prediction
        self._record_step(time_s, frames, motion, tried_cameras)

        camera, frame = next(iter(frames.items()))
        corners = transform_points(to_reference[camera], _UNIT_CORNERS * frame.size)
        moved_corners, extent_px = transform_points(motion, corners), float(np.ptp(corners))
        displacement_px = _compute_max_distance(moved_corners, corners)
        error_px = _compute_max_distance(moved_corners, transform_points(prediction, corners))
        self._is_predictable = is_measured and error_px < _MAX_PREDICTION_ERROR * extent_px
        if is_measured:
            std_px = _MEASURED_STD_PER_PX * displacement_px
        else:
            std_px = _UNMEASURED_STD_PER_PX * displacement_px
            std_px += _UNMEASURED_STD_PER_SQRT_S * extent_px * math.sqrt(dt_s)
        self._last_step = MotionStep(motion, is_measured, std_px, displacement_px)
        return self._last_step

    def _predict_motion(self, time_s: float, dt_s: float) -> Homography:
        """Constant velocity, which decays once a step has gone unmeasured."""
        unmeasured_s = max(time_s - dt_s - self._last_measurement_s - _MAX_SKIP_S, 0)
        duration_s = min(dt_s, _MAX_REFERENCE_AGE_S) * math.exp(-unmeasured_s / _VELOCITY_DECAY_S)
        return scale_motion(self._last_motion, duration_s / self._last_motion_duration_s)

    def _measure_motion(
        self,
        time_s: float,
        camera: Camera,
        frame: Frame,
        to_reference: Homography,
        prediction: Homography,
    ) -> Homography | None:
        state, to_camera = self._cameras[camera], np.linalg.inv(to_reference)
        guess = to_camera @ prediction @ state.reported_motion @ to_reference
        total = state.flow.estimate_motion(frame.grey, guess)
        if total is None:
            return None
        total = to_reference @ total @ to_camera
        total /= total[2, 2]
        motion = total @ np.linalg.inv(state.reported_motion)
        self._last_motion = total
        self._last_motion_duration_s = max(time_s - state.reference_s, _MIN_INTERVAL_S)
        self._preferred_camera, self._last_measurement_s = camera, time_s
        # This frame is the new reference, so `_record_step` must leave the identity.
        state.reported_motion, state.reference_s = np.linalg.inv(motion), time_s
        return motion

    def _compute_telemetry_motion(
        self, frames: dict[Camera, Frame], to_reference: dict[Camera, Homography]
    ) -> Homography | None:
        for camera, frame in frames.items():
            previous_pose = self._last_poses.get(camera)
            if previous_pose and frame.pose:
                motion = ground_homography(previous_pose, frame.pose, frame.size)
                if motion is not None:
                    return to_reference[camera] @ motion @ np.linalg.inv(to_reference[camera])
        return None

    def _record_step(
        self,
        time_s: float,
        frames: dict[Camera, Frame],
        motion: Homography,
        tried_cameras: list[Camera],
    ) -> None:
        for camera, state in self._cameras.items():
            state.reported_motion = motion @ state.reported_motion
            is_stale = time_s - state.reference_s > _MAX_REFERENCE_AGE_S
            if camera in frames and (is_stale or camera not in tried_cameras):
                state.flow.set_reference(frames[camera].grey)
                state.reported_motion, state.reference_s = _IDENTITY, time_s
        self._last_poses = {camera: frame.pose for camera, frame in frames.items()}


def _compute_max_distance(first: Array, second: Array) -> float:
    return float(np.abs(first - second).max())
