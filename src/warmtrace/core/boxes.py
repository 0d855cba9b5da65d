"""Box geometry. Inside the package a box is always left, top, right, bottom."""

import cv2
import numpy as np

from warmtrace.core.types import Array, Boxes

_NESTED_MIN_CONTAINMENT = 0.75  # the fraction of the smaller box that lies inside the larger
_NESTED_MAX_AREA_RATIO = 5


def get_centers(boxes: Boxes) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def get_sizes(boxes: Boxes) -> Array:
    """Return widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def compute_areas(boxes: Boxes) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def from_centers(center: Array, size: Array) -> Boxes:
    return np.concatenate([center - size / 2, center + size / 2], axis=-1)


def from_ltwh(rows: Array) -> Boxes:
    """Convert from the left, top, width, height of COCO, MOTChallenge and OpenCV."""
    return np.concatenate([rows[..., :2], rows[..., :2] + rows[..., 2:]], axis=-1)


def to_ltwh(boxes: Boxes) -> Array:
    return np.concatenate([boxes[..., :2], get_sizes(boxes)], axis=-1)


def clip_to_image(boxes: Boxes, width: float, height: float) -> Boxes:
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))


def is_center_inside(boxes: Boxes, width: float, height: float) -> Array:
    """Return a mask of the boxes whose center lies in an image of this size."""
    centers = get_centers(boxes)
    return np.asarray(((centers >= 0) & (centers <= (width, height))).all(1))


def compute_intersection_areas(a: Boxes, b: Boxes) -> Array:
    """Return the intersection area of every pair, with shape (len(a), len(b))."""
    widths = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    heights = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(widths, 0) * np.maximum(heights, 0)


def compute_iou(a: Boxes, b: Boxes) -> Array:
    """Return the IoU of every pair, with shape (len(a), len(b))."""
    intersection = compute_intersection_areas(a, b)
    return intersection / np.maximum(
        compute_areas(a)[:, None] + compute_areas(b) - intersection, 1e-9
    )


def is_nested(a: Boxes, b: Boxes) -> Array:
    """Return a mask of similar-sized pairs where one box contains the other, as body and torso."""
    # A large photo has thousands of boxes, so areas are computed only for intersecting pairs.
    mask = (a[:, None, 0] < b[:, 2]) & (a[:, None, 2] > b[:, 0])
    mask &= (a[:, None, 1] < b[:, 3]) & (a[:, None, 3] > b[:, 1])
    rows, columns = mask.nonzero()
    boxes_a, boxes_b = a[rows], b[columns]
    intersection = compute_areas(
        np.hstack([np.maximum(boxes_a, boxes_b)[:, :2], np.minimum(boxes_a, boxes_b)[:, 2:]])
    )
    smaller, larger = np.sort([compute_areas(boxes_a), compute_areas(boxes_b)], axis=0)
    mask[rows, columns] = (intersection > _NESTED_MIN_CONTAINMENT * smaller) & (
        larger < _NESTED_MAX_AREA_RATIO * smaller
    )
    return mask


def apply_nms(boxes: Boxes, scores: Array, max_iou: float) -> Array:
    """Return the indices that greedy non-maximum suppression keeps, highest score first."""
    if len(boxes) == 0:
        return np.zeros(0, int)
    # OpenCV drops scores that are not positive, and an SVM's can be negative.
    positive_scores = (scores - scores.min() + 1).astype(np.float32)
    kept = cv2.dnn.NMSBoxes(to_ltwh(boxes).tolist(), positive_scores.tolist(), 0.0, max_iou)
    return np.asarray(kept, int).ravel()
