"""Sparse feature correspondences between the frames of one camera, for triangulation."""

import cv2
import numpy as np

from warmtrace.core.homography import transform_points
from warmtrace.core.types import Array, Homography, ImageArray

# Corner selection
_FEATURE_COUNT = 60
_MIN_SPACING = 0.06  # of the longer side
_MIN_CORNER_QUALITY = 0.02  # relative to the best corner
_MARGIN_PX = 6

# Optical flow
_HIGH_PASS_PX = 15
_HIGH_PASS_GAIN = 2.0
_WINDOW = (13, 13)
_PYRAMID_LEVELS = 3
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
# Residual over the window's own contrast. Unrelated windows, such as noise, give 1.1 to 1.4.
_MAX_RELATIVE_RESIDUAL = 0.7

# Descriptor matching
_ORB_FEATURE_COUNT = 500
_MAX_HAMMING_DISTANCE = 64
_MAX_REPROJECTION_ERROR = 0.015  # of the longer side; loose, to keep the parallax of trees
_MIN_INLIER_COUNT = 15

type Descriptors = tuple[Array, Array]
"""(n, 2) keypoint coordinates and their ORB descriptors."""


def apply_high_pass(gray: ImageArray) -> ImageArray:
    """Remove vignetting and gain drift, which violate optical flow's brightness constancy."""
    low_pass = cv2.blur(gray, (_HIGH_PASS_PX, _HIGH_PASS_PX))
    return cv2.addWeighted(gray, _HIGH_PASS_GAIN, low_pass, -_HIGH_PASS_GAIN, 128)


def detect_new_corners(image: ImageArray, tracked_points: Array) -> Array:
    """Return (n, 2) corners away from `tracked_points`; none while most features are alive."""
    if len(tracked_points) > _FEATURE_COUNT * 2 // 3:
        return np.zeros((0, 2), np.float32)
    spacing_px = _MIN_SPACING * max(image.shape)
    mask = np.zeros_like(image)
    mask[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX] = 255
    for point in tracked_points.astype(int).tolist():
        cv2.circle(mask, point, round(spacing_px), (0,), -1)
    count = _FEATURE_COUNT - len(tracked_points)
    corners = cv2.goodFeaturesToTrack(
        image, count, _MIN_CORNER_QUALITY, spacing_px, mask=mask, blockSize=5
    )
    return np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)


def track_corners(
    previous: ImageArray, current: ImageArray, points: Array, prediction: Homography
) -> tuple[Array, Array]:
    """Return the new positions of `points` in two high-passed images, and a validity mask."""
    if not len(points):
        return points, np.zeros(0, bool)
    initial = transform_points(prediction, points).astype(np.float32)
    tracked, status, residuals = cv2.calcOpticalFlowPyrLK(
        previous,
        current,
        points,
        initial,
        winSize=_WINDOW,
        maxLevel=_PYRAMID_LEVELS,
        criteria=_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    # On plain ground the flow stays at the prediction, which must not count as a measurement.
    columns, rows = points.astype(int).T
    contrasts = cv2.blur(cv2.absdiff(previous, 128.0), _WINDOW)[rows, columns]
    residuals[status == 0] = np.inf  # OpenCV leaves these uninitialized
    is_matched = residuals.ravel() < _MAX_RELATIVE_RESIDUAL * contrasts
    limits = np.subtract(current.shape[::-1], _MARGIN_PX)
    return tracked, is_matched & ((tracked >= _MARGIN_PX) & (tracked < limits)).all(axis=1)


def describe_image(gray: ImageArray) -> Descriptors:
    orb = cv2.ORB.create(_ORB_FEATURE_COUNT, 1.2, 2, 16, patchSize=21, fastThreshold=7)
    keypoints, descriptors = orb.detectAndCompute(gray, None)
    return np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2)), descriptors


def match_descriptors(first: Descriptors, second: Descriptors, side_px: int) -> tuple[Array, Array]:
    """Return corresponding (n, 2) points of two overlapping images; empty without an overlap."""
    no_points = np.zeros((0, 2))
    if min(len(first[0]), len(second[0])) < _MIN_INLIER_COUNT:
        return no_points, no_points
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first[1], second[1])
    indices = [(m.queryIdx, m.trainIdx) for m in matches if m.distance <= _MAX_HAMMING_DISTANCE]
    if len(indices) < _MIN_INLIER_COUNT:
        return no_points, no_points
    first_indices, second_indices = np.transpose(indices)
    source, target = first[0][first_indices], second[0][second_indices]
    threshold_px = _MAX_REPROJECTION_ERROR * side_px
    homography, mask = cv2.findHomography(source, target, cv2.USAC_FAST, threshold_px)
    if homography is None or mask.sum() < _MIN_INLIER_COUNT:
        return no_points, no_points
    is_inlier = mask.ravel() > 0
    return source[is_inlier], target[is_inlier]
