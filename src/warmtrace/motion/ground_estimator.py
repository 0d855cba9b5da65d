"""Online measurement of the ground's height and slope from parallax and telemetry."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.homography import make_scaling, to_opencv
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging.frame_quality import is_same_image
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.locate.ground_model import MAX_PLANE_GAP_S, TYPICAL_HEIGHT_M, build_measured_model
from warmtrace.locate.plane_fit import (
    OBSERVATION,
    fit_ground_plane,
    get_camera_height_m,
    make_observations,
)
from warmtrace.locate.rays import get_camera_rotation
from warmtrace.locate.scale import ground_homography
from warmtrace.motion import feature_tracks

_TRACKING_SIDE_PX, _MATCHING_SIDE_PX = 360, 720  # the longer side, at most
_TRACK_INTERVAL_S = 0.24
_FIT_INTERVAL_S = 0.45
_MAX_FLOW_INTERVAL_S = 1.0  # frames further apart are matched by descriptors
_MAX_FEATURE_AGE_S = 20.0
_PREFER_THERMAL_S = 1.5  # the visible camera is idle for this long after a thermal measurement
_MAX_STD_M = 25.0  # in the center of the view; a plane that is less accurate there is discarded
_MIN_CENTER_DOWN_COMPONENT = math.sin(math.radians(30))


class GroundEstimator:
    """Sets `Pose.ground` on the frames of one recording, once they show enough parallax."""

    def __init__(self) -> None:
        self._trackers: dict[Camera, _FeatureTracker] = {}
        self._plane: GroundPlane | None = None
        self._thermal_fit_s = -math.inf
        self._time_s = -math.inf

    def update(self, pair: FramePair) -> FramePair:
        """Return `pair` with the current plane in its poses."""
        if pair.time_s - self._time_s > MAX_PLANE_GAP_S:
            self._trackers, self._plane = {}, None
        self._time_s = pair.time_s
        for camera, frame in pair.frames.items():
            if not (frame.pose and _is_complete(frame.pose)):
                continue
            if camera == "visible" and pair.time_s - self._thermal_fit_s < _PREFER_THERMAL_S:
                self._trackers.pop(camera, None)
                continue
            tracker = self._trackers.get(camera)
            if tracker is None or not tracker.is_compatible(frame):
                tracker = self._trackers[camera] = _FeatureTracker(frame)
            if tracker.is_due(frame):
                plane = tracker.update(frame, self._plane)
                self._select_plane(frame.pose, plane)
                if plane and camera == "thermal":
                    self._thermal_fit_s = pair.time_s
            tracker.previous_image = frame.grey
        if self._plane is None:
            return pair
        return replace(
            pair, thermal=self._attach_plane(pair.thermal), visible=self._attach_plane(pair.visible)
        )

    def _select_plane(self, pose: Pose, candidate: GroundPlane | None) -> None:
        """Keep whichever plane is more accurate in the center of the view."""
        planes = [plane for plane in (candidate, self._plane) if plane]
        stds_m = [_estimate_center_std_m(replace(pose, ground=plane)) for plane in planes]
        is_usable = min(stds_m, default=math.inf) < _MAX_STD_M
        self._plane = planes[int(np.argmin(stds_m))] if is_usable else None

    def _attach_plane(self, frame: Frame | None) -> Frame | None:
        if frame is None or frame.pose is None:
            return frame
        return replace(frame, pose=replace(frame.pose, ground=self._plane))


class _FeatureTracker:
    """One camera's features, each with its first observation."""

    def __init__(self, frame: Frame) -> None:
        self.previous_image: ImageArray | None = None
        self._signature = _get_signature(frame)
        self._sample: Frame | None = None  # the last frame that was processed
        self._fit_s = -math.inf
        self._high_pass: ImageArray | None = None
        self._descriptors: feature_tracks.Descriptors | None = None
        self._points: Array = np.zeros((0, 2), np.float32)
        self._first_observations: Array = np.zeros(0, OBSERVATION)

    def is_compatible(self, frame: Frame) -> bool:
        return _get_signature(frame) == self._signature

    def is_due(self, frame: Frame) -> bool:
        if self._sample is None or frame.is_still:
            return True
        if 0 <= frame.time_s - self._sample.time_s < _TRACK_INTERVAL_S:
            return False
        # A frozen image with a current pose would understate the parallax.
        return self.previous_image is None or not is_same_image(self.previous_image, frame.grey)

    def update(self, frame: Frame, plane: GroundPlane | None) -> GroundPlane | None:
        """Process `frame`, and return a new plane if one is due and can be fitted."""
        previous, self._sample = self._sample, frame
        if frame.is_still or (
            previous and not 0 <= frame.time_s - previous.time_s <= _MAX_FLOW_INTERVAL_S
        ):
            self._high_pass = None
            return self._match_features(previous, frame)
        self._descriptors = None
        return self._track_features(previous, frame, plane)

    def _match_features(self, previous: Frame | None, frame: Frame) -> GroundPlane | None:
        image = ImagePyramid(frame.grey).get_level_within(_MATCHING_SIDE_PX)
        previous_descriptors = self._descriptors
        self._descriptors = feature_tracks.describe_image(image)
        if previous is None or previous_descriptors is None or frame.pose is None:
            return None
        first, last = feature_tracks.match_descriptors(
            previous_descriptors, self._descriptors, max(image.shape)
        )
        return fit_ground_plane(
            _observe_points(previous, image, first), _observe_points(frame, image, last), frame.pose
        )

    def _track_features(
        self, previous: Frame | None, frame: Frame, plane: GroundPlane | None
    ) -> GroundPlane | None:
        assert frame.pose is not None
        image = ImagePyramid(frame.grey).get_level_within(_TRACKING_SIDE_PX)
        previous_high_pass, self._high_pass = self._high_pass, feature_tracks.apply_high_pass(image)
        is_valid = np.zeros(len(self._points), bool)
        if previous and previous_high_pass is not None:
            self._points, is_valid = feature_tracks.track_corners(
                previous_high_pass,
                self._high_pass,
                self._points,
                _predict_motion(previous, frame, image, plane),
            )
        is_valid &= frame.time_s - self._first_observations["time_s"] < _MAX_FEATURE_AGE_S
        tracked, first_observations = self._points[is_valid], self._first_observations[is_valid]

        self._points = np.vstack(
            [tracked, feature_tracks.detect_new_corners(self._high_pass, tracked)]
        )
        observations = _observe_points(frame, image, self._points)
        self._first_observations = observations.copy()
        self._first_observations[: len(tracked)] = first_observations
        if frame.time_s - self._fit_s < _FIT_INTERVAL_S:
            return None
        self._fit_s = frame.time_s
        return fit_ground_plane(first_observations, observations[: len(tracked)], frame.pose)


def _is_complete(pose: Pose) -> bool:
    required = pose.latitude, pose.longitude, pose.yaw_deg, pose.pitch_deg, pose.lens
    return None not in required and get_camera_height_m(pose) is not None


def _get_signature(frame: Frame) -> tuple[object, ...]:
    """Observations are comparable only at one image size and on one vertical scale."""
    return frame.size, frame.pose and frame.pose.height_m is None


def _observe_points(frame: Frame, image: ImageArray, points: Array) -> Array:
    """`points` are OpenCV pixel coordinates in `image`, which is `frame` downscaled."""
    assert frame.pose is not None
    pixels = (points + 0.5) * np.divide(frame.size, image.shape[::-1])
    return make_observations(frame.pose, frame.size, pixels, frame.time_s)


def _predict_motion(
    previous: Frame, frame: Frame, image: ImageArray, plane: GroundPlane | None
) -> Array:
    """Predict from telemetry, but not from the height above take-off, which may be far off."""
    assert previous.pose is not None and frame.pose is not None
    before = replace(
        previous.pose, ground=plane, above_ground_m=TYPICAL_HEIGHT_M if plane is None else None
    )
    motion = ground_homography(before, frame.pose, frame.size)
    if motion is None:
        return np.eye(3)
    downscale = make_scaling(*np.divide(image.shape[::-1], frame.size))
    return to_opencv(downscale @ motion @ np.linalg.inv(downscale))


def _estimate_center_std_m(pose: Pose) -> float:
    model, rotation = build_measured_model(pose), get_camera_rotation(pose)
    if model is None or rotation is None:
        return math.inf
    # The center of a nearly horizontal view is far beyond the features, so look lower.
    ray = rotation[:, 0].copy()
    ray[2] = max(ray[2], _MIN_CENTER_DOWN_COMPONENT)
    return model.estimate_std_m(ray)
