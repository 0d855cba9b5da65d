"""Re-identification of stationary objects that leave the view and return, without telemetry.

The accumulated camera motion gives a coarse position for each listed tracklet, with an error that
grows with the distance flown. A new tracklet within that error is the same object only if keypoints
on the ground around the two register them onto the same spot.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from warmtrace.core.detections import LISTED_SCORE
from warmtrace.core.frame import Camera
from warmtrace.core.homography import transform_points
from warmtrace.core.types import Array, ImageArray
from warmtrace.motion.compensation import MotionStep
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.tracklet import Lifecycle, Tracklet

# Context patches.
_PATCH_PX, _MAX_OBJECT_PX = 224, 40  # the image is subsampled for a larger object
_PATCH_INTERVAL_S = 0.7
_MAX_LANDMARK_COUNT = 600  # 30 MB of patches; the oldest are dropped
_MAX_SPEED = 0.6  # box scales per second
_MIN_DETECTION_COUNT = 3  # in video, before the speed is known

# Candidates.
_DRIFT_PER_PX = 0.08  # the position error per pixel of camera displacement
_MIN_PATH_LENGTHS = 3  # under a static camera, another person may stop where the first did
_MAX_CANDIDATE_COUNT, _MAX_ATTEMPT_COUNT = 4, 3

# Registration.
_KEYPOINT_COUNT, _MAX_DESCRIPTOR_RATIO = 400, 0.85
_MIN_INLIER_COUNT, _MAX_INLIER_ERROR_PX = 12, 3.0
_MAX_OFFSET_LENGTHS, _MAX_LENGTH_RATIO = 0.5, 1.7


@dataclass(frozen=True, eq=False)
class _Landmark:
    """A stationary tracklet at one time, with the ground around it."""

    camera: Camera
    time_s: float
    patch: ImageArray
    center: Array  # the object's, in patch pixels
    length_px: float  # in patch pixels
    map_position: complex
    path_px: float  # the odometer's reading

    @cached_property
    def features(self) -> tuple[Array, Array | None]:
        """Keypoint positions and descriptors."""
        detector = cv2.ORB.create(_KEYPOINT_COUNT, 1.2, 4, 16, patchSize=21, fastThreshold=7)
        equalized = cv2.createCLAHE(3.0, (3, 3)).apply(self.patch)
        keypoints, descriptors = detector.detectAndCompute(equalized, None)
        return np.array([keypoint.pt for keypoint in keypoints], np.float32), descriptors


class Relocalizer:
    """For one reference frame. Map coordinates are complex: map = scale * pixel + offset."""

    def __init__(self) -> None:
        self._scale, self._offset = 1 + 0j, 0j
        self._path_px = 0.0
        self._landmarks: dict[Tracklet, _Landmark] = {}  # least recently updated first
        self._attempt_counts: dict[Tracklet, int] = {}

    def apply_motion(self, motion: MotionStep, size: tuple[int, int], is_lost: bool) -> None:
        """Accumulate the similarity nearest to `motion`. `is_lost`: the view may have jumped."""
        before = np.array([[0.25, 0.5], [0.75, 0.5]]) * size
        (a, b), (c, d) = (
            p @ (1, 1j) for p in (before, transform_points(motion.homography, before))
        )
        step_scale = (b - a) / (d - c)
        self._offset += self._scale * (a - step_scale * c)
        self._scale *= step_scale
        error_px = max(size) if is_lost else motion.std_px * (not motion.is_measured)
        self._path_px += motion.displacement_px + error_px / _DRIFT_PER_PX

    def update_landmark(
        self, tracklet: Tracklet, source: CameraInput, time_s: float, box: Array, speed: float
    ) -> Tracklet | None:
        """Record a detection, and return the earlier tracklet of the same object, if any.

        `box` is in the pixels of `source`, and `speed` in box scales per second.
        """
        if tracklet.score < LISTED_SCORE or source.camera != tracklet.primary_camera:
            return None
        previous, is_still = self._landmarks.get(tracklet), source.frame.is_still
        if not is_still:
            if previous and time_s - previous.time_s < _PATCH_INTERVAL_S:
                return None
            if speed > _MAX_SPEED or tracklet.detection_count < _MIN_DETECTION_COUNT:
                self._forget(tracklet)
                return None
        landmark = self._create_landmark(source, time_s, box)
        attempt_count = self._attempt_counts.get(tracklet, 0)
        earlier = None
        if attempt_count < _MAX_ATTEMPT_COUNT:
            length_px = float(np.ptp(source.to_reference(box[None]).reshape(2, 2), axis=0).max())
            earlier = self._find_earlier(tracklet, landmark, length_px)
        if earlier:
            self._forget(earlier)
        self._forget(tracklet)
        self._landmarks[tracklet], self._attempt_counts[tracklet] = landmark, attempt_count + 1
        if len(self._landmarks) > _MAX_LANDMARK_COUNT:
            self._forget(next(iter(self._landmarks)))
        return earlier

    def _forget(self, tracklet: Tracklet) -> None:
        self._landmarks.pop(tracklet, None)
        self._attempt_counts.pop(tracklet, None)

    def _create_landmark(self, source: CameraInput, time_s: float, box: Array) -> _Landmark:
        center, length_px = (box[:2] + box[2:]) / 2, float((box[2:] - box[:2]).max())
        stride = max(math.ceil(length_px / _MAX_OBJECT_PX), 1)
        side = _PATCH_PX * stride
        corner = np.maximum(np.minimum(center - side / 2, np.subtract(source.frame.size, side)), 0)
        x, y = corner.astype(int).tolist()
        region = source.frame.grey[y : y + side, x : x + side]
        patch = cv2.resize(region, None, fx=1 / stride, fy=1 / stride, interpolation=cv2.INTER_AREA)
        position = complex(*source.to_reference(box[None]).reshape(2, 2).mean(0))
        return _Landmark(
            source.camera,
            time_s,
            patch,
            (center - (x, y)) / stride,
            length_px / stride,
            self._scale * position + self._offset,
            self._path_px,
        )

    def _find_earlier(
        self, tracklet: Tracklet, landmark: _Landmark, length_px: float
    ) -> Tracklet | None:
        candidates = []
        for earlier, other in self._landmarks.items():
            path_px = landmark.path_px - other.path_px
            distance_px = abs((landmark.map_position - other.map_position) / self._scale)
            if (
                distance_px < length_px + _DRIFT_PER_PX * path_px
                and path_px > _MIN_PATH_LENGTHS * length_px
                and other.camera == landmark.camera
                and earlier.lifecycle not in (Lifecycle.MERGED, Lifecycle.OVERLAY)
                and tracklet.start_s > earlier.detected_s
            ):
                candidates.append((distance_px, earlier))
        candidates.sort(key=lambda candidate: candidate[0])
        offsets = {
            earlier: _measure_offset(self._landmarks[earlier], landmark)
            for _, earlier in candidates[:_MAX_CANDIDATE_COUNT]
        }
        nearest = min(offsets, key=offsets.__getitem__, default=None)
        return nearest if nearest and offsets[nearest] < _MAX_OFFSET_LENGTHS else None


def _measure_offset(earlier: _Landmark, later: _Landmark) -> float:
    """Return the distance between the two objects in box lengths, or inf if it is unknown."""
    (points, descriptors), (later_points, later_descriptors) = earlier.features, later.features
    if descriptors is None or later_descriptors is None or len(later_points) < _MIN_INLIER_COUNT:
        return math.inf
    neighbors = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(descriptors, later_descriptors, 2)
    # Keyed by the later keypoint: many matches to one point would fit a degenerate transform.
    matches = {
        best.trainIdx: best.queryIdx
        for best, second in neighbors
        if best.distance < _MAX_DESCRIPTOR_RATIO * second.distance
    }
    if len(matches) < _MIN_INLIER_COUNT:
        return math.inf
    sources, targets = points[list(matches.values())], later_points[list(matches)]
    transform, is_inlier = cv2.estimateAffinePartial2D(
        sources, targets, None, cv2.RANSAC, _MAX_INLIER_ERROR_PX
    )
    if transform is None:
        return math.inf
    # Keypoints on the objects do not count: two people look alike.
    is_ground = np.linalg.norm(targets - later.center, axis=1) > later.length_px
    length_ratio = earlier.length_px * math.hypot(*transform[0, :2]) / later.length_px
    if (is_ground & (is_inlier.ravel() > 0)).sum() < _MIN_INLIER_COUNT or not (
        1 / _MAX_LENGTH_RATIO < length_ratio < _MAX_LENGTH_RATIO
    ):
        return math.inf
    return float(np.linalg.norm(transform @ [*earlier.center, 1] - later.center) / later.length_px)
