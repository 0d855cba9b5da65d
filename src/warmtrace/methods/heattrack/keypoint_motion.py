"""Chained frame-to-frame homographies from the strongest keypoints (Flynn, section 4.2)."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.homography import compute_jacobians, from_opencv, make_scaling, transform_points
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Homography, ImageArray

# Keypoints. Lengths are in pixels of the downscaled image.
_MAX_SIDE_PX = 700
_MIN_SIDE_PX = 16  # inside the border
_BORDER_PX = 12
_MIN_CORNER_QUALITY = 1e-3
_MIN_SPACING_FRACTION = 0.45  # of a regular grid's spacing
_ORB_PATCH_PX = 31

# Estimation.
_MIN_POINTS = 10
_MIN_COARSE_MATCHES = 4
_COARSE_RANSAC_PX, _FINE_RANSAC_PX = 4, 1.0
_RANSAC_ITERATIONS = 200
_MIN_INLIER_FRACTION = 0.4
_MAX_JACOBIAN_ERROR = 0.35  # from the identity, in any element
_FLOW_OPTIONS = {
    "winSize": (15, 15),
    "maxLevel": 1,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.01),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
    "minEigThreshold": 1e-5,
}
_REFERENCE_TIMEOUT_S = 0.35  # motion blur lasts a frame or two


@dataclass(eq=False)
class KeypointFrame:
    """An image with lazily computed keypoints."""

    gray: ImageArray
    max_points: int

    @cached_property
    def downscaled(self) -> ImageArray:
        image = self.gray
        while max(image.shape) > _MAX_SIDE_PX and min(image.shape) > 1:
            image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
        return image

    @cached_property
    def points(self) -> Array:
        """The strongest corners, spaced out so that one logo or vehicle cannot dominate."""
        inner = self.downscaled[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX]
        if min(inner.shape) < _MIN_SIDE_PX:
            return np.zeros((0, 2), np.float32)
        half = cv2.pyrDown(inner)  # suppresses sensor noise
        spacing = _MIN_SPACING_FRACTION * np.sqrt(half.size / self.max_points)
        corners = cv2.goodFeaturesToTrack(half, self.max_points, _MIN_CORNER_QUALITY, spacing)
        return np.zeros((0, 2), np.float32) if corners is None else corners[:, 0] * 2 + _BORDER_PX

    @cached_property
    def descriptors(self) -> Array:
        keypoints = [cv2.KeyPoint(x, y, _ORB_PATCH_PX, 0) for x, y in self.points.tolist()]
        return cv2.ORB.create(nlevels=1, edgeThreshold=0).compute(self.downscaled, keypoints)[1]


def estimate_homography(source: KeypointFrame, target: KeypointFrame) -> Homography | None:
    """Return the homography from `source` to `target`, or None if there is no plausible fit."""
    if source.gray.shape != target.gray.shape:
        return None
    if min(len(source.points), len(target.points)) < _MIN_POINTS:
        return None
    # Corners have integer coordinates, which would drift. Optical flow makes them subpixel.
    size = source.downscaled.shape[::-1]
    initial = transform_points(_estimate_similarity(source, target), source.points)
    initial = initial.astype(np.float32)
    is_inside = ((initial >= 0) & (initial < size)).all(axis=1)
    tracked, status, _ = cv2.calcOpticalFlowPyrLK(
        source.downscaled, target.downscaled, source.points, initial, **_FLOW_OPTIONS
    )
    is_valid = is_inside & (status.ravel() > 0)
    if is_valid.sum() < _MIN_POINTS:
        return None
    pairs = source.points[is_valid], tracked[is_valid]
    fit, inliers = cv2.findHomography(
        *pairs, cv2.RANSAC, _FINE_RANSAC_PX, maxIters=_RANSAC_ITERATIONS
    )
    if fit is None or inliers.sum() < max(_MIN_POINTS, _MIN_INLIER_FRACTION * is_inside.sum()):
        return None
    if not is_plausible(fit, size):
        return None
    upscale = make_scaling(*np.divide(source.gray.shape[::-1], size))
    return upscale @ from_opencv(fit) @ np.linalg.inv(upscale)


def _estimate_similarity(source: KeypointFrame, target: KeypointFrame) -> Homography:
    """Fit to descriptor matches. Returns the identity on failure."""
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, True).match(source.descriptors, target.descriptors)
    similarity = np.eye(3)
    if len(matches) >= _MIN_COARSE_MATCHES:
        fit, inliers = cv2.estimateAffinePartial2D(
            source.points[[match.queryIdx for match in matches]],
            target.points[[match.trainIdx for match in matches]],
            ransacReprojThreshold=_COARSE_RANSAC_PX,
        )
        if fit is not None and inliers.sum() >= _MIN_COARSE_MATCHES:
            similarity[:2] = fit
    return similarity


def is_plausible(homography: Homography, size: tuple[int, ...]) -> bool:
    """Between consecutive frames, the Jacobian is near the identity at every image corner."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]]) * size
    errors = np.abs(compute_jacobians(homography, corners) - np.eye(2))
    return bool((errors < _MAX_JACOBIAN_ERROR).all())


class MotionChain:
    """Estimates each time step's homography, from the first camera that gives a fit.

    A frame with no fit is skipped, and the next one is matched to the frame before it.
    """

    def __init__(self, keypoint_count: int) -> None:
        self._keypoint_count = keypoint_count
        self._references: dict[Camera, KeypointFrame] = {}
        self._reference_to_current: dict[Camera, Homography] = {}
        self._last_fit_s = -np.inf

    def estimate_step(
        self, time_s: float, images: dict[Camera, ImageArray], rig: Rig | None
    ) -> Homography | None:
        """Return the homography since the last step, in thermal pixels if there is a `rig`.

        None means that the frame is skipped. After `_REFERENCE_TIMEOUT_S` without a fit, the
        camera is assumed static, as in the thesis.
        """
        frames = {
            camera: KeypointFrame(gray, self._keypoint_count) for camera, gray in images.items()
        }
        for camera, frame in frames.items():
            reference = self._references.get(camera)
            if reference and (motion := estimate_homography(reference, frame)) is not None:
                if rig and camera == "visible":
                    motion = rig.visible_to_thermal @ motion @ rig.thermal_to_visible
                step = motion @ np.linalg.inv(self._reference_to_current[camera])
                self._last_fit_s = time_s
                break
        else:
            if time_s - self._last_fit_s < _REFERENCE_TIMEOUT_S:
                return None
            step = np.eye(3)
        self._reference_to_current = {
            camera: step @ motion for camera, motion in self._reference_to_current.items()
        } | {camera: np.eye(3) for camera in frames}
        self._references |= frames
        return step / step[2, 2]
