"""Thermal augmentations shared by the trainers of the two published methods."""

import cv2
import numpy as np

from warmtrace.core.types import ImageArray

_MID_GRAY = 128

_PERSON_GAINS = (0.3, 1.0)
_CLUTTER_TO_PERSON_STD = (0.3, 1.1)
_STD_EPSILON = 2  # gray levels

_PIXELS_PER_SHAPE = 4000
_SHAPE_LOG2_HEIGHTS_PX = (4.3, 6.0)
_SHAPE_ASPECTS = (0.3, 0.9)
_SHAPE_ANGLE_STD_DEG = 8
_SHAPE_CONTRASTS = (15, 70)  # gray levels
_RECTANGLE_FRACTION = 0.6
_SCENE_GAIN, _SCENE_OFFSET = 0.7, 28  # leaves headroom for the shapes

# Rectangle patches. Lengths are fractions of the patch height.
_SUPERSAMPLING = 4
_RECTANGLE_HEIGHTS, _RECTANGLE_ASPECTS = (0.43, 0.74), (0.35, 0.7)
_RECTANGLE_OFFSET_STDS = (0.016, 0.031)
_RECTANGLE_BLUR_SIGMAS = (0.008, 0.031)
_RECTANGLE_CONTRASTS = (24, 96)  # gray levels
_CLUTTER_STD_TO_CONTRAST = (0.025, 0.21)


def blend_with_clutter(
    person: ImageArray, background: ImageArray, rng: np.random.Generator
) -> ImageArray:
    """Reduce the contrast of the `person` patch and add the `background` patch to it."""
    (person_mean, person_std), (background_mean, background_std) = (
        np.ravel(cv2.meanStdDev(patch)) for patch in (person, background)
    )
    gain = rng.uniform(*_PERSON_GAINS)
    clutter_gain = (
        gain * rng.uniform(*_CLUTTER_TO_PERSON_STD) * person_std / (background_std + _STD_EPSILON)
    )
    offset = _MID_GRAY - gain * person_mean - clutter_gain * background_mean
    return cv2.addWeighted(person, gain, background, clutter_gain, offset)


def synthesize_rectangle_patch(background: ImageArray, rng: np.random.Generator) -> ImageArray:
    """Return a negative patch: an upright rectangle, like a window, where a person would be."""
    mask = np.zeros(np.multiply(background.shape, _SUPERSAMPLING), np.float32)
    center = np.divide(mask.shape[::-1], 2) + len(mask) * rng.normal(0, _RECTANGLE_OFFSET_STDS)
    height = len(mask) * rng.uniform(*_RECTANGLE_HEIGHTS)
    size = height * rng.uniform(*_RECTANGLE_ASPECTS), height
    corners = cv2.boxPoints((center, size, rng.normal(0, _SHAPE_ANGLE_STD_DEG)))
    cv2.fillConvexPoly(mask, corners.astype(np.int32), 1.0)
    mask = cv2.GaussianBlur(mask, (0, 0), len(mask) * rng.uniform(*_RECTANGLE_BLUR_SIGMAS))
    mask = cv2.resize(mask, background.shape[::-1], interpolation=cv2.INTER_AREA)
    clutter = (background - background.mean()) / (background.std() + _STD_EPSILON)
    pattern = mask + rng.uniform(*_CLUTTER_STD_TO_CONTRAST) * clutter
    patch = _MID_GRAY + rng.uniform(*_RECTANGLE_CONTRASTS) * (pattern - 0.5)
    return patch.clip(0, 255).astype(np.uint8)


def add_distractor_shapes(gray: ImageArray, rng: np.random.Generator) -> ImageArray:
    """Add person-sized warm and cold rectangles and ellipses, like windows and machinery."""
    shapes = np.full_like(gray, _MID_GRAY)
    for _ in range(gray.size // _PIXELS_PER_SHAPE):
        center, height = rng.random(2) * gray.shape[::-1], 2 ** rng.uniform(*_SHAPE_LOG2_HEIGHTS_PX)
        size = height * rng.uniform(*_SHAPE_ASPECTS), height
        rectangle = center, size, rng.normal(0, _SHAPE_ANGLE_STD_DEG)
        level = _MID_GRAY + rng.uniform(*_SHAPE_CONTRASTS) * rng.choice([-1, 1, 1])
        if rng.random() < _RECTANGLE_FRACTION:
            corners = cv2.boxPoints(rectangle).astype(np.int32)
            cv2.fillConvexPoly(shapes, corners, level, cv2.LINE_AA)
        else:
            cv2.ellipse(shapes, rectangle, level, cv2.FILLED, cv2.LINE_AA)
    offset = _SCENE_OFFSET - _MID_GRAY
    return cv2.addWeighted(gray, _SCENE_GAIN, cv2.blur(shapes, (3, 3)), 1, offset)
