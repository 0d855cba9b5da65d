"""Photometric augmentation: the effects of other cameras, and on-screen overlays."""

import string

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray
from warmtrace.lab.simulate.texture import to_uint8

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_CHARACTERS = list(string.ascii_letters + string.digits * 3 + ".:-+%/ ")
# Probabilities per crop. Black-hot images, and people colder than the ground, must need no option.
_INVERSION, _CLIPPED_RANGE, _CHANNEL_SHUFFLE = 0.2, 0.1, 0.15
_DEFOCUS, _MOTION_BLUR, _SHARPENING = 0.2, 0.06, 0.16  # mutually exclusive
_STRIPES, _NOISE, _JPEG = 0.12, 0.25, 0.2
_BLACK_BORDER, _MARKER_ALONE, _MARKER_AND_TEXT = 0.15, 0.15, 0.2  # of overlays; the rest is text


def apply_camera_effects(
    rng: np.random.Generator, crop: ImageArray, probability: float
) -> ImageArray:
    """Polarity; then, with `probability`, tone, color, blur, halos, stripes, noise and JPEG."""
    is_thermal = crop.ndim == 2
    if is_thermal and rng.random() < _INVERSION:
        crop = 255 - crop
    if rng.random() > probability:
        return crop
    image = cv2.LUT(crop, _sample_tone_curve(rng, crop))
    if not is_thermal:
        image = cv2.transform(image, _sample_color_matrix(rng))
    image = _apply_blur_or_sharpening(rng, image)
    if is_thermal and rng.random() < _STRIPES:
        shape = (1, crop.shape[1]) if rng.random() < 0.7 else (crop.shape[0], 1)
        image += rng.normal(0, rng.uniform(0.5, 3), shape)
    if rng.random() < _NOISE:
        noise = rng.standard_normal(crop.shape[:2], np.float32) * np.float32(rng.uniform(1, 5))
        image += noise if is_thermal else noise[..., None]
    crop = to_uint8(image)
    if rng.random() < _JPEG:
        _, encoded = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(25, 85)])
        crop = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return crop


def _sample_tone_curve(rng: np.random.Generator, crop: ImageArray) -> Array:
    curve = 255 * _LEVELS ** np.exp(rng.normal(0, 0.22))
    mean_level = curve[int(crop[::8, ::8].mean())]
    gain = np.exp(np.clip(rng.normal(-0.08, 0.35), -1.1, 0.55))
    # With automatic gain, a much hotter or colder object shifts the level of everything else.
    new_level = mean_level + rng.normal(0, 10 if rng.random() < 0.75 else 35)
    if crop.ndim == 2 and rng.random() < _CLIPPED_RANGE:
        gain, new_level = rng.uniform(1.7, 3.5), rng.uniform(25, 140)
    return ((curve - mean_level) * gain + new_level).astype(np.float32)


def _sample_color_matrix(rng: np.random.Generator) -> Array:
    saturation = rng.uniform(0.5, 1.4)
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < _CHANNEL_SHUFFLE:
        matrix = matrix[rng.permutation(3)]
    return matrix * np.exp(rng.normal(0, 0.04, (3, 1)))


def _apply_blur_or_sharpening(rng: np.random.Generator, image: Array) -> Array:
    draw = rng.random()
    if draw < _DEFOCUS:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    if draw < _DEFOCUS + _MOTION_BLUR:
        return cv2.blur(image, (rng.choice([3, 5]), 1) if rng.random() < 0.5 else (1, 3))
    if draw < _DEFOCUS + _MOTION_BLUR + _SHARPENING:
        detail = image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 2.5))
        return image + np.float32(rng.uniform(0.3, 1.5)) * detail
    return image


def draw_overlay(rng: np.random.Generator, crop: ImageArray) -> None:
    """Draw on-screen text, a logo or a black border in place, as a hard negative."""
    side = len(crop)
    color = (float(rng.choice([255, 255, 230, 190, 0])),) * 3
    x, y = rng.integers(side // 4, 3 * side // 4, 2).tolist()
    draw = rng.random()
    if draw < _BLACK_BORDER:
        border_px = side // 4 + int(rng.integers(0, side // 6))
        np.rot90(crop, int(rng.integers(4)))[:border_px] = 0
        return
    if draw < _BLACK_BORDER + _MARKER_ALONE + _MARKER_AND_TEXT:
        marker, size = int(rng.integers(7)), int(rng.integers(7, 30))
        cv2.drawMarker(crop, (x, y), color, marker, size, int(rng.integers(1, 5)), cv2.LINE_AA)
        x += size // 2 + 2
    else:
        x -= int(rng.integers(0, side // 2))
    if draw > _BLACK_BORDER + _MARKER_ALONE:
        text = "".join(rng.choice(_CHARACTERS, rng.integers(1, 9)))
        font, scale, thickness = int(rng.integers(5)), rng.uniform(0.35, 1.1), rng.integers(1, 4)
        cv2.putText(crop, text, (x, y + 5), font, scale, color, int(thickness), cv2.LINE_AA)
