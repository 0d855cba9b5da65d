"""Training of the generic BING filter, on people and on synthetic objects of many shapes."""

from collections.abc import Sequence

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.labels import LabeledImage
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle.adaptive_bing import compute_gains, compute_window_gradients
from warmtrace.methods.kummerle.bing import WINDOW_CELLS

_MAX_IMAGES_PER_DATASET = 250  # the filter has only 64 weights
_OBJECTS_PER_IMAGE = 4  # synthetic; also the maximum count of people
_NEGATIVES_PER_OBJECT = 4
_MAX_NEGATIVE_IOU = 0.5

# Synthetic objects.
_SIDES_PX = (8, 41)
_VERTEX_COUNTS = (3, 4, 5, 6, 8, 24)
_MAX_RADIUS_VARIATION = 0.6
_BOX_FILL_FRACTIONS = (0.75, 1.0)  # labeled boxes are slightly loose
_BLUR_SIGMAS_PX = (0.5, 1.2)
_CONTRASTS = (20, 100)  # gray levels
_MAX_TEXTURE_STD = 15  # gray levels


def train_objectness(
    datasets: Sequence[Sequence[LabeledImage]], rng: np.random.Generator
) -> LinearSvm:
    """Train BING's stage I. Stage II compares window sizes, and the tracker searches only one."""
    from sklearn.svm import LinearSVC

    positives, negatives = [], []
    for dataset in datasets:
        for index in rng.permutation(len(dataset))[:_MAX_IMAGES_PER_DATASET]:
            labels = dataset[index]
            gray = read_image(labels.path, "thermal").grey.copy()
            synthetic = [_draw_object(gray, rng) for _ in range(_OBJECTS_PER_IMAGE)]
            objects = np.vstack([*synthetic, rng.permutation(labels.people)[:_OBJECTS_PER_IMAGE]])
            gains = compute_gains(gray, objects)
            # The search grid can be half a cell away from the object.
            jittered = _jitter_boxes(objects, 0.5 / WINDOW_CELLS, rng)
            gradients = compute_window_gradients(gray, jittered, gains)
            positives += [gradients, gradients[:, :, ::-1]]
            nearby = _jitter_boxes(objects.repeat(_NEGATIVES_PER_OBJECT, axis=0), 1.0, rng)
            ious = boxes.compute_iou(nearby, np.vstack([objects, labels.people])).max(axis=1)
            gradients = compute_window_gradients(gray, nearby, gains.repeat(_NEGATIVES_PER_OBJECT))
            negatives.append(gradients[ious < _MAX_NEGATIVE_IOU])
    features = np.concatenate(positives + negatives).reshape(-1, WINDOW_CELLS**2) / 255
    is_positive = np.arange(len(features)) < sum(map(len, positives))
    svm = LinearSVC(penalty="l1", C=10, dual=False, tol=1e-3, random_state=0)
    svm.fit(features, is_positive)
    return LinearSvm(svm.coef_[0].astype(np.float32), float(svm.intercept_[0]))


def _jitter_boxes(source: Boxes, max_fraction: float, rng: np.random.Generator) -> Boxes:
    fractions = rng.uniform(-max_fraction, max_fraction, (len(source), 2))
    return source + np.tile(fractions * boxes.get_sizes(source), 2)


def _draw_object(gray: ImageArray, rng: np.random.Generator) -> Array:
    """Draw a random warm or cold polygon into `gray`, and return its box."""
    size = rng.integers(*_SIDES_PX, 2)
    corner = rng.integers(0, np.maximum(gray.shape[::-1] - size, 1))
    vertex_count = rng.choice(_VERTEX_COUNTS)
    angles = rng.uniform(0, 2 * np.pi) + np.arange(vertex_count) * 2 * np.pi / vertex_count
    radii = 1 - rng.uniform(0, _MAX_RADIUS_VARIATION) * rng.random(vertex_count)
    polygon = np.c_[np.cos(angles), np.sin(angles)] * radii[:, None]
    fill = rng.uniform(*_BOX_FILL_FRACTIONS)
    polygon = (polygon - polygon.min(0)) / np.ptp(polygon, axis=0) * fill + (1 - fill) / 2
    region = gray[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    mask = np.zeros(region.shape, np.uint8)
    cv2.fillPoly(mask, [((polygon * size - 0.5) * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    alpha = cv2.GaussianBlur(mask, (0, 0), rng.uniform(*_BLUR_SIGMAS_PX)) / 255
    level = region.mean() + rng.choice([-1, 1]) * rng.uniform(*_CONTRASTS)
    noise = rng.normal(0, rng.uniform(0, _MAX_TEXTURE_STD), (3, 3))
    texture = cv2.resize(noise, region.shape[::-1])
    region[:] = np.clip(region + alpha * (level + texture - region), 0, 255)
    return np.r_[corner, corner + size].astype(float)
