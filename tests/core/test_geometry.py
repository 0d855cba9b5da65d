import numpy as np
import pytest

from warmtrace.core import boxes, homography
from warmtrace.tracking.kalman import KalmanFilters, compute_process_noise


def make_random_boxes(rng, count):
    return boxes.from_ltwh(np.c_[rng.integers(0, 40, (count, 2)), rng.integers(1, 20, (count, 2))])


def make_random_homography(rng):
    return np.eye(3) + rng.normal(0, 1, (3, 3)) * [[0.1, 0.1, 20], [0.1, 0.1, 20], [2e-4, 2e-4, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_iou_matches_pixel_masks(seed):
    sample = make_random_boxes(np.random.default_rng(seed), 12)
    masks = np.zeros((12, 60, 60), bool)
    for mask, (left, top, right, bottom) in zip(masks, sample, strict=True):
        mask[top:bottom, left:right] = True
    expected = (masks[:, None] & masks).sum((2, 3)) / (masks[:, None] | masks).sum((2, 3))
    assert boxes.compute_iou(sample, sample) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_nms_keeps_exactly_the_unsuppressed_boxes(seed):
    rng = np.random.default_rng(seed)
    sample, scores = make_random_boxes(rng, 60).astype(float), rng.normal(size=60)
    kept = boxes.apply_nms(sample, scores, 0.31)
    is_suppressed = (boxes.compute_iou(sample, sample[kept]) > 0.31) & (
        scores[:, None] < scores[kept]
    )
    assert sorted(kept) == list(np.flatnonzero(~is_suppressed.any(1)))


@pytest.mark.parametrize("seed", range(10))
def test_homography_inverse_and_jacobian(seed):
    rng = np.random.default_rng(seed)
    matrix, points = make_random_homography(rng), rng.uniform(0, 600, (20, 2))
    mapped = homography.transform_points(matrix, points)
    assert homography.transform_points(np.linalg.inv(matrix), mapped) == pytest.approx(points)
    numeric_derivative = (
        homography.transform_points(matrix, points + np.array([1e-4, 0])) - mapped
    ) / 1e-4
    assert homography.compute_jacobians(matrix, points)[:, :, 0] == pytest.approx(
        numeric_derivative, abs=1e-4
    )


def test_90_degree_rotation_swaps_width_and_height():
    rotation = np.array([[0, -1, 100], [1, 0, 0], [0, 0, 1.0]])
    transformed = homography.transform_boxes(rotation, np.array([[10.0, 20, 14, 30]]))
    assert transformed[0] == pytest.approx([70, 10, 80, 14])


def test_kalman_estimates_velocity_under_camera_rotation():
    rng, filters = np.random.default_rng(0), KalmanFilters()
    filters.add_boxes(np.array([[95.0, 90, 105, 110]]), 1.0, 400.0)
    cos, sin = np.cos(0.02), np.sin(0.02)
    step, view = np.array([[cos, -sin, 3], [sin, cos, -1], [0, 0, 1]]), np.eye(3)
    for frame in range(1, 71):
        view = step @ view
        truth = homography.transform_points(view, np.array([[100 + 1.2 * frame, 100.0]]))
        filters.predict(0.1, compute_process_noise(0.1, 1.0))
        filters.transform_state(step)
        if frame <= 50:  # then two seconds unseen
            filters.update([0], truth + rng.normal(0, 0.5, 2), 0.25)
    assert np.linalg.norm(filters.centers - truth) < 3
    assert np.hypot(*filters.mean[0, 2:]) == pytest.approx(12, abs=1.5)


def test_is_nested_matches_its_definition():
    rng = np.random.default_rng(0)
    a, b = (
        boxes.from_centers(rng.uniform(0, 40, (n, 2)), rng.uniform(2, 30, (n, 2))) for n in (60, 50)
    )
    first, second = boxes.compute_areas(a)[:, None], boxes.compute_areas(b)
    smaller = np.minimum(first, second)
    expected = (boxes.compute_intersection_areas(a, b) > 0.75 * smaller) & (
        first + second < 6 * smaller
    )
    assert expected.any() and (boxes.is_nested(a, b) == expected).all()
    assert boxes.is_nested(a[:0], b).shape == (0, 50)
