"""Silhouettes of labelled people, estimated from their difference from the surrounding pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

MARGIN_PX = 2
_LENGTH_RANGE_PX = (14, 110)
_BORDER_SAMPLE_COUNT = 48
_MIN_THERMAL_CONTRAST, _MIN_THERMAL_SNR = 40, 8  # gray levels; standard deviations of the border
_MIN_COLOR_DISTANCE = 7.0  # in 8-bit Lab, with lightness weighted
_LIGHTNESS_WEIGHT = 0.3  # shadows differ from the ground in lightness alone
_FILL_RANGE = (0.15, 0.7)  # of the box, for a plausible silhouette


@dataclass(frozen=True)
class Cutout:
    region: tuple[slice, slice]  # in the source image
    alpha: Array
    intensity: Array  # premultiplied by alpha: relative temperature from 0 to 1, or BGR


def extract_cutout(image: ImageArray, box: Array) -> Cutout | None:
    """Return None where the person cannot be separated from the background."""
    left, top, right, bottom = (box.round() + MARGIN_PX * np.array([-1, -1, 1, 1])).astype(int)
    region = np.s_[max(top, 0) : bottom, max(left, 0) : right]
    patch = image[region]
    is_whole = patch.shape[:2] == (bottom - top, right - left)
    if not (is_whole and _LENGTH_RANGE_PX[0] <= max(patch.shape[:2]) <= _LENGTH_RANGE_PX[1]):
        return None
    layers = _separate_thermal(patch) if image.ndim == 2 else _separate_color(patch)
    return layers and Cutout(region, *layers)


def _get_border(patch: Array) -> Array:
    return np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])


def _separate_thermal(patch: ImageArray) -> tuple[Array, Array] | None:
    border = _get_border(patch)
    contrast = patch.max() - border.mean()
    if contrast < max(_MIN_THERMAL_CONTRAST, _MIN_THERMAL_SNR * border.std()):
        return None
    level = ((patch - border.mean()) / contrast).astype(np.float32)
    return np.clip(2.5 * level - 0.3, 0, 1), level * np.clip(6 * level - 0.6, 0, 1)


def _separate_color(patch: ImageArray) -> tuple[Array, Array] | None:
    lab = cv2.cvtColor(patch, cv2.COLOR_BGR2Lab) * np.array([_LIGHTNESS_WEIGHT, 1, 1], np.float32)
    border = _get_border(lab)
    border = border[:: max(len(border) // _BORDER_SAMPLE_COUNT, 1)]
    distances = np.linalg.norm(lab[:, :, None] - border, axis=-1)
    distance = cv2.GaussianBlur(np.partition(distances, 2, -1)[..., 2].copy(), (3, 3), 0)
    threshold = max(_MIN_COLOR_DISTANCE, 0.25 * float(np.percentile(distance, 95)))
    mask = cv2.morphologyEx((distance > threshold).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    extent = np.array(cv2.boundingRect(mask)[2:]) / (np.array(mask.shape[::-1]) - 2 * MARGIN_PX)
    if not _FILL_RANGE[0] < mask.mean() < _FILL_RANGE[1] or extent.min() < 0.7:
        return None
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.6)
    return alpha, alpha[..., None] * patch
