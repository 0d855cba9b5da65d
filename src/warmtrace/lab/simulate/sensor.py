"""Atmospheric and sensor effects: smoke, exposure, noise, motion blur and overlays."""

from functools import lru_cache

import cv2
import numpy as np

from warmtrace.core.types import ImageArray
from warmtrace.lab.simulate.texture import generate_fractal_noise, to_uint8

_MARGIN_PX = 128


def add_smoke(image: ImageArray, opacity: float, time_s: float) -> ImageArray:
    """Blend in smoke that drifts independently of the ground."""
    height, width = image.shape[:2]
    top, left = (int(abs(time_s * speed % (2 * _MARGIN_PX) - _MARGIN_PX)) for speed in (11, 23))
    smoke = _get_smoke_texture(height, width)[top : top + height, left : left + width]
    return cv2.addWeighted(image, 1 - opacity, smoke, opacity, 0)


def apply_exposure(
    image: ImageArray, gain: float, noise_std: float, seed: tuple[int, ...]
) -> ImageArray:
    """Scale by `gain` and add Gaussian noise of `noise_std` gray levels."""
    height, width = image.shape[:2]
    top, left = np.random.default_rng(seed).integers(0, _MARGIN_PX, 2)
    noise = _get_noise_texture(image.shape)[top : top + height, left : left + width]
    return cv2.addWeighted(image, gain, noise, noise_std / 32, noise_std * (2 * (1 - gain) - 4))


def apply_motion_blur(image: ImageArray) -> ImageArray:
    """Blur horizontally, as camera shake during the exposure does."""
    return cv2.blur(image, (image.shape[1] // 64 * 2 + 1, 3))


def draw_logo(image: ImageArray) -> None:
    """Draw a logo with the size and shape of a person, and clusters of dead pixels."""
    height, width = image.shape[:2]
    x, y = width - 46, 30
    cv2.circle(image, (x, y), 3, (240,) * 3, -1, cv2.LINE_AA)
    cv2.ellipse(image, (x, y + 10), (3, 7), 0, 0, 360, (225,) * 3, -1, cv2.LINE_AA)
    for x_fraction, y_fraction, side, value in (
        (0.21, 0.62, 3, 255),
        (0.58, 0.2, 1, 255),
        (0.7, 0.8, 2, 0),
    ):
        left, top = int(x_fraction * width), int(y_fraction * height)
        image[top : top + side, left : left + side] = value


def draw_caption(image: ImageArray, text: str) -> None:
    """Draw light text on a dark background in the bottom left corner."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, image.shape[0] / 640
    (width, height), _ = cv2.getTextSize(text, font, scale, 2)
    image[-height - 16 :, : width + 16] = 40
    cv2.putText(image, text, (8, image.shape[0] - 8), font, scale, (200,) * 3, 2, cv2.LINE_AA)


@lru_cache(4)
def _get_noise_texture(shape: tuple[int, ...]) -> ImageArray:
    """Frames take random crops of this: new noise would dominate the rendering time."""
    size = (shape[0] + _MARGIN_PX, shape[1] + _MARGIN_PX, *shape[2:])
    return to_uint8(128 + 32 * np.random.default_rng(0).standard_normal(size, np.float32))


@lru_cache(2)
def _get_smoke_texture(height: int, width: int) -> ImageArray:
    shape = (height + _MARGIN_PX, width + _MARGIN_PX)
    gray = to_uint8(
        175 + 9 * generate_fractal_noise(np.random.default_rng(0), shape, 60, width / 3)
    )
    return cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
