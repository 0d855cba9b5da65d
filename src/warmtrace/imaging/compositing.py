"""Compositing of rendered people into real images, with those images' blur and noise."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging import body_renderer
from warmtrace.imaging.scene_statistics import SceneStatistics

# The population of subjects
_POSTURES: tuple[body_renderer.Posture, ...] = ("lying", "walking", "lying", "standing", "sitting")
_BODY_COUNT = 40
_DEPRESSION_STEP_DEG = 20
_OCCLUDED_BODY_INTERVAL = 4  # one body in this many is partly behind foliage
_OCCLUDED_FRACTION = 0.35
_FOLIAGE_CELL_COUNT = 12  # across the canvas
_LOG_CONTRAST_STD = 0.3

# Visible colors are stated for a frame of this median and span, in gray levels.
_REFERENCE_MEDIAN, _REFERENCE_SPAN = 110.0, 110.0
_SATURATED_LEVEL = 252


@dataclass(frozen=True)
class _Sprite:
    layers: Array  # premultiplied intensity or BGR, then alpha
    box: Array  # in canvas sides, from the center


def composite_person(
    image: ImageArray,
    center: Array,
    person_px: float,
    depression_deg: float,
    scene: SceneStatistics,
    body_contrast: float | None,
    rng: np.random.Generator,
) -> Array:
    """Draw a random person into `image` in place, and return their box.

    `body_contrast` is in gray levels for a thermal image, and None for a BGR one.
    """
    sprite = _render_sprite(
        int(rng.integers(_BODY_COUNT)),
        round(depression_deg / _DEPRESSION_STEP_DEG + 0.5),
        body_contrast is None,
    )
    side_px = max(round(person_px * body_renderer.CANVAS_M / body_renderer.PERSON_HEIGHT_M), 2)
    margin_px = math.ceil(2 * max(scene.blur_px))
    layers = cv2.resize(sprite.layers, (side_px, side_px), interpolation=cv2.INTER_AREA)
    layers = cv2.copyMakeBorder(layers, *[margin_px] * 4, cv2.BORDER_CONSTANT)
    layers = cv2.GaussianBlur(layers, (0, 0), scene.blur_px[0], sigmaY=scene.blur_px[1])

    left, top = np.round(center - len(layers) / 2).astype(int).tolist()
    target = np.atleast_3d(image)[
        max(top, 0) : top + len(layers), max(left, 0) : left + len(layers)
    ]
    layers = layers[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]
    values, alpha = layers[..., :-1], layers[..., -1:]
    if body_contrast is None:
        gain = min(scene.span / _REFERENCE_SPAN, 1.0)
        offset = min(scene.median, _REFERENCE_MEDIAN) if gain == 1 else scene.median
        foreground = alpha * offset + gain * (values - alpha * _REFERENCE_MEDIAN)
    else:
        ground_level = float(target.mean())
        contrast = body_contrast * rng.lognormal(0, _LOG_CONTRAST_STD)
        foreground = alpha * ground_level + values * contrast
    # Blending attenuates the background's noise, so restore it.
    noise_stds = scene.noise_std * np.sqrt(np.maximum(alpha * (2 - alpha), 0))
    blended = foreground + (1 - alpha) * target + noise_stds * rng.standard_normal(alpha.shape)
    if np.median(target) < _SATURATED_LEVEL:  # glare saturates a person as it does the ground
        target[:] = np.clip(blended + 0.5, 0, 255)
    return np.tile(center, 2) + side_px * sprite.box


@lru_cache(4 * _BODY_COUNT)
def _render_sprite(index: int, depression_index: int, is_color: bool) -> _Sprite:
    rng = np.random.default_rng(index)
    appearance = body_renderer.sample_appearance(rng)
    depression_rad = math.radians(min((depression_index - 0.5) * _DEPRESSION_STEP_DEG, 90))
    posture = _POSTURES[index % len(_POSTURES)]
    labels = body_renderer.render_body(rng, posture, rng.uniform(0, 2 * np.pi), depression_rad)
    left, top, width, height = cv2.boundingRect(labels)
    if index % _OCCLUDED_BODY_INTERVAL == 0:
        foliage = cv2.resize(rng.random((_FOLIAGE_CELL_COUNT,) * 2), labels.shape)
        labels[foliage < np.quantile(foliage[labels > 0], _OCCLUDED_FRACTION)] = 0
    values = (appearance.colors if is_color else appearance.intensities)[labels]
    box = np.array([left, top, left + width, top + height]) / body_renderer.CANVAS_PX - 0.5
    return _Sprite(np.dstack([values, labels > 0]).astype(np.float32), box)
