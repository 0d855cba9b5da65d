"""One camera's frame-to-frame motion, from sparse Lucas-Kanade optical flow."""

from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.homography import (
    from_opencv,
    make_scaling,
    make_translation,
    to_opencv,
    transform_points,
)
from warmtrace.core.types import Array, Homography, ImageArray
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.motion.interpolation import get_similarity_factor

WORKING_SIDE_PX = 360  # maximum longer side; lengths below are in pixels of that image

# Feature selection: one corner per cell, so that a logo or a vehicle cannot outvote the ground
_GRID_COLUMNS, _GRID_ROWS = 8, 7
_BORDER_TOLERANCE = 3  # gray levels from the corner pixel
_MARGIN_PX = 8
_CORNER_WINDOW_PX = 5
_MIN_CORNER_EIGENVALUE = 4e-6
_MAX_FEATURE_AGE = 12  # measurements
_MIN_SURVIVING_FRACTION = 0.7

# Optical flow
_FLOW_WINDOW = (13, 13)
_FLOW_LEVEL_COUNT = 2
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)
_MIN_FLOW_EIGENVALUE = 1e-5
_MAX_UNWARPED_CHANGE = 0.05  # scale or rotation (radians) that a flow window tolerates

# Model fitting
_MIN_POINT_COUNT = 8
_MIN_INLIER_FRACTION = 0.35  # of the points expected to stay in the image
_INLIER_THRESHOLD_PX = 0.8
_THRESHOLD_PER_FLOW_PX = 0.04  # perspective and parallax grow with the displacement
_MAX_THRESHOLD_FLOW_PX = 40
_RANSAC_ITERATIONS = 150
_MIN_AFFINE_POINT_COUNT = 20
_MIN_PERSPECTIVE_FLOW_PX = 5.0
_MAX_PERSPECTIVE_PER_PX = 1e-3
_MAX_AREA_RATIO = 2.0
_MAX_ANISOTROPY = 0.25

# Recovery from motion too large for optical flow. It costs ten times as much, so after a few
# consecutive failures (footage without texture) it is only tried periodically.
_EAGER_RECOVERY_COUNT = 3
_RECOVERY_PERIOD = 8
_HIGH_PASS_WINDOW = (15, 15)
_MAX_HIGH_PASS_LEVEL = 9
_ORB_OPTIONS = {
    "nfeatures": 400,
    "nlevels": 2,
    "edgeThreshold": 16,
    "patchSize": 21,
    "fastThreshold": 5,
}
_MIN_KEYPOINT_COUNT = 20
_MIN_KEYPOINT_INLIER_COUNT = 15
_MIN_KEYPOINT_FLOW_PX = 1.5  # static keypoints are on overlays

_NO_POINTS = np.zeros((0, 2), np.float32)


class _Flow(NamedTuple):
    homography: Homography  # in OpenCV's pixel coordinates
    points: Array  # the inliers, in the new image


class FlowEstimator:
    """Measures motion from a reference frame, which advances only when a measurement succeeds.

    A blurred frame therefore adds no drift: the next sharp frame is measured across it.
    """

    def __init__(self) -> None:
        self.failure_count = 0  # since the last successful measurement
        self._reference: ImageArray | None = None
        self._reduced_reference: ImageArray | None = None
        self._points: Array = _NO_POINTS
        self._selected_count = 0
        self._feature_age = 0

    def set_reference(self, gray: ImageArray) -> None:
        """Costs nothing until the next `estimate_motion`."""
        self._reference, self._reduced_reference = gray, None

    def estimate_motion(
        self, gray: ImageArray, guess: Homography | None = None
    ) -> Homography | None:
        """The map from the reference's pixels to those of `gray`; None if it is unreliable."""
        if self._reference is None or self._reference.shape != gray.shape:
            self.set_reference(gray)
            return None
        if self._reduced_reference is None:
            self._reduced_reference, self._feature_age = _reduce(self._reference), _MAX_FEATURE_AGE
        previous, current = self._reduced_reference, _reduce(gray)
        if (
            self._feature_age >= _MAX_FEATURE_AGE
            or len(self._points) < _MIN_SURVIVING_FRACTION * self._selected_count
        ):
            self._points = _select_features(previous)
            self._selected_count, self._feature_age = len(self._points), 0
        scale_x, scale_y = gray.shape[1] / current.shape[1], gray.shape[0] / current.shape[0]
        to_full, to_reduced = make_scaling(scale_x, scale_y), make_scaling(1 / scale_x, 1 / scale_y)
        initial = np.eye(3) if guess is None else to_opencv(to_reduced @ guess @ to_full)
        flow = _track_points(previous, current, self._points, initial)
        if flow is None and (
            self.failure_count < _EAGER_RECOVERY_COUNT or self.failure_count % _RECOVERY_PERIOD == 0
        ):
            flow = _recover_large_motion(previous, current, self._points)
        if flow is None:
            self.failure_count += 1
            return None
        self._reference, self._reduced_reference, self._points = gray, current, flow.points
        self.failure_count = 0
        self._feature_age += 1
        return to_full @ from_opencv(flow.homography) @ to_reduced


def _reduce(gray: ImageArray) -> ImageArray:
    return ImagePyramid(gray).get_level_within(WORKING_SIDE_PX)


def _select_features(gray: ImageArray) -> Array:
    """The strongest corner of each grid cell, inside any uniform border."""
    content = cv2.compare(cv2.absdiff(gray, float(gray[0, 0])), _BORDER_TOLERANCE, cv2.CMP_GT)
    left, top, width, height = cv2.boundingRect(content)
    cell_width = (width - 2 * _MARGIN_PX) // _GRID_COLUMNS
    cell_height = (height - 2 * _MARGIN_PX) // _GRID_ROWS
    if min(cell_width, cell_height) < 2:
        return _NO_POINTS
    left, top = left + _MARGIN_PX, top + _MARGIN_PX
    region = gray[top : top + _GRID_ROWS * cell_height, left : left + _GRID_COLUMNS * cell_width]
    # Smoothing suppresses fixed-pattern noise, which does not move with the scene.
    eigenvalues = cv2.cornerMinEigenVal(cv2.blur(region, (3, 3)), _CORNER_WINDOW_PX)
    cells = eigenvalues.reshape(_GRID_ROWS, cell_height, _GRID_COLUMNS, cell_width).swapaxes(1, 2)
    cells = cells.reshape(_GRID_ROWS * _GRID_COLUMNS, -1)
    y, x = np.divmod(cells.argmax(1), cell_width)
    row, column = np.divmod(np.arange(len(cells)), _GRID_COLUMNS)
    points = np.c_[left + column * cell_width + x, top + row * cell_height + y]
    return points[cells.max(1) > _MIN_CORNER_EIGENVALUE].astype(np.float32)


def _track_points(
    previous: ImageArray, current: ImageArray, points: Array, initial: Homography
) -> _Flow | None:
    if len(points) < _MIN_POINT_COUNT:
        return None
    size = current.shape[::-1]
    expected = transform_points(initial, points).astype(np.float32)
    is_inside = ((expected >= 0) & (expected < size)).all(1)
    points, expected = points[is_inside], expected[is_inside]
    if len(points) < _MIN_POINT_COUNT:
        return None
    start_points = points
    if abs(get_similarity_factor(initial) - 1) > _MAX_UNWARPED_CHANGE:
        # Lucas-Kanade models only translation, so the expected rotation and zoom are removed first.
        previous = cv2.warpPerspective(previous, initial, size, borderMode=cv2.BORDER_REPLICATE)
        start_points = expected.copy()
    tracked, status, _ = cv2.calcOpticalFlowPyrLK(
        previous,
        current,
        start_points,
        expected,
        winSize=_FLOW_WINDOW,
        maxLevel=_FLOW_LEVEL_COUNT,
        criteria=_FLOW_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=_MIN_FLOW_EIGENVALUE,
    )
    is_tracked = status.ravel() > 0
    min_inlier_count = max(_MIN_POINT_COUNT, _MIN_INLIER_FRACTION * len(points))
    return _fit_motion(points[is_tracked], tracked[is_tracked], min_inlier_count)


def _fit_motion(source: Array, target: Array, min_inlier_count: float) -> _Flow | None:
    """A RANSAC similarity, upgraded to an affine map or a homography given enough inliers."""
    if len(source) < min_inlier_count:
        return None
    flow_px = float(np.sort(np.abs(target - source), None)[len(source)])  # the median
    threshold_px = _INLIER_THRESHOLD_PX + _THRESHOLD_PER_FLOW_PX * min(
        flow_px, _MAX_THRESHOLD_FLOW_PX
    )
    similarity, mask = cv2.estimateAffinePartial2D(
        source,
        target,
        ransacReprojThreshold=threshold_px,
        maxIters=_RANSAC_ITERATIONS,
        refineIters=0,
    )
    if similarity is None or mask.sum() < min_inlier_count:
        return None
    is_inlier = mask.ravel() > 0
    motion = np.eye(3)
    if is_inlier.sum() >= _MIN_AFFINE_POINT_COUNT:
        design = np.ones((is_inlier.sum(), 3))
        design[:, :2] = source[is_inlier]
        motion[:2] = np.linalg.lstsq(design, target[is_inlier])[0].T
    else:
        motion[:2] = cv2.estimateAffinePartial2D(
            source[is_inlier], target[is_inlier], ransacReprojThreshold=2 * threshold_px
        )[0]
    if not _is_plausible(motion):
        return None
    if flow_px >= _MIN_PERSPECTIVE_FLOW_PX and is_inlier.sum() >= _MIN_AFFINE_POINT_COUNT:
        homography, mask = cv2.findHomography(
            source, target, cv2.RANSAC, threshold_px, maxIters=_RANSAC_ITERATIONS
        )
        if (
            homography is not None
            and mask.sum() > is_inlier.sum()
            and np.abs(homography[2, :2]).sum() < _MAX_PERSPECTIVE_PER_PX
        ):
            motion, is_inlier = homography, mask.ravel() > 0
    return _Flow(motion, target[is_inlier])


def _recover_large_motion(previous: ImageArray, current: ImageArray, points: Array) -> _Flow | None:
    """For jerks, shutter pauses and photos: phase correlation first, then keypoint matching."""
    if len(points) < _MIN_POINT_COUNT:
        return None
    window = cv2.createHanningWindow(previous.shape[::-1], cv2.CV_32F)
    shift, _ = cv2.phaseCorrelate(_high_pass(previous), _high_pass(current), window)
    if flow := _track_points(previous, current, points, make_translation(*shift)):
        return flow
    similarity = _match_keypoints(previous, current)
    if similarity is None:
        return None
    return _track_points(previous, current, points, similarity) or _Flow(similarity, _NO_POINTS)


def _high_pass(gray: ImageArray) -> Array:
    image = gray.astype(np.float32)
    image -= cv2.blur(image, _HIGH_PASS_WINDOW)
    return np.clip(image, -_MAX_HIGH_PASS_LEVEL, _MAX_HIGH_PASS_LEVEL)


def _match_keypoints(previous: ImageArray, current: ImageArray) -> Homography | None:
    orb = cv2.ORB.create(**_ORB_OPTIONS)
    old_keypoints, old_descriptors = orb.detectAndCompute(previous, None)
    new_keypoints, new_descriptors = orb.detectAndCompute(current, None)
    if min(len(old_keypoints), len(new_keypoints)) < _MIN_KEYPOINT_COUNT:
        return None
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(old_descriptors, new_descriptors)
    source = np.array([old_keypoints[match.queryIdx].pt for match in matches], np.float32)
    target = np.array([new_keypoints[match.trainIdx].pt for match in matches], np.float32)
    is_moving = np.abs(source - target).max(1) > _MIN_KEYPOINT_FLOW_PX
    if is_moving.sum() < _MIN_KEYPOINT_COUNT:
        return None
    similarity, mask = cv2.estimateAffinePartial2D(source[is_moving], target[is_moving])
    if similarity is None or mask.sum() < _MIN_KEYPOINT_INLIER_COUNT:
        return None
    motion = np.vstack([similarity, (0, 0, 1)])
    return motion if _is_plausible(motion) else None


def _is_plausible(motion: Homography) -> bool:
    (a, b, _), (c, d, _), _ = motion.tolist()
    return (
        1 / _MAX_AREA_RATIO < a * d - b * c < _MAX_AREA_RATIO
        and abs(a - d) + abs(b + c) < _MAX_ANISOTROPY
    )
