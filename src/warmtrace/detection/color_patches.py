"""Patches of a search color that contrast with their surroundings.

A pixel's response is its saturation, weighted by how well its hue matches. Hue and saturation
change little between sun and shade. A patch scores by how far its response exceeds that of its
surroundings and of the image as a whole, so autumn leaves do not count as an orange jacket.
"""

import math

import cv2
import numpy as np

from warmtrace.core.color import SearchColor
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Frame
from warmtrace.core.types import Array
from warmtrace.locate.scale import PERSON_HEIGHT_M, person_px

# Pixel response. JPEG and video store chroma at half resolution, so the search runs at that too.
_SCALE = 2
_HUE_FALLOFF_DEG = 10.0  # outside the color's hue range, the weight falls to 0 over this angle
# Wider for the background, so that the tail of its own spread of hues is not a patch.
_BACKGROUND_HUE_FALLOFF_DEG = 28.0
_DARK_NOISE_LEVELS = 50.0  # added to the brightness, as the saturation of dark pixels is noise

# Segmentation.
_MIN_RESPONSE = 0.12
_BACKGROUND_QUANTILE = 0.98
_BACKGROUND_STRIDE = 4
_MIN_AREA_PX = 3  # at half resolution
_MAX_CANDIDATES = 24

# Plausible size of a patch's longer side, from a hat to a tent.
_SIZE_RANGE_M = 0.15, 5.0
_HEIGHT_TOLERANCE = 2.5  # the factor by which the height above ground may be wrong
_MAX_IMAGE_FRACTION = 0.3  # of the image's shorter side, where the scale is unknown

# Scoring.
_PATCH_QUANTILE = 0.75
_SURROUND_QUANTILE = 0.95
_MIN_SURROUND_PX = 8
_CONTRAST_SCALE = 0.35
_AREA_SCALE_PX = 8.0
_MIN_SCORE = 0.25
_MAX_PATCHES = 8  # for each color in each image


class ColorPatchDetector:
    def __init__(self, colors: tuple[str, ...]) -> None:
        self._hue_weights = {
            name: [
                _make_hue_weights(SearchColor.parse(name), falloff_deg)
                for falloff_deg in (_HUE_FALLOFF_DEG, _BACKGROUND_HUE_FALLOFF_DEG)
            ]
            for name in colors
        }
        levels = np.arange(256)
        self._brightness_weights = np.uint8(255 * levels / (levels + _DARK_NOISE_LEVELS))

    def detect_patches(self, frame: Frame) -> dict[str, Detections]:
        """Return the patches of each color, highest score first, in the frame's pixels."""
        width, height = (side // _SCALE for side in frame.size)
        if not (width and height):
            return {}
        even_image = frame.color[: height * _SCALE, : width * _SCALE]
        image = cv2.resize(even_image, (width, height), interpolation=cv2.INTER_AREA)
        hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV))
        saturation = _multiply_weights(saturation, cv2.LUT(value, self._brightness_weights))
        patches = {}
        for name, tables in self._hue_weights.items():
            response, broad = (_multiply_weights(saturation, cv2.LUT(hue, t)) for t in tables)
            patches[name] = _segment_patches(response, broad, frame)
        return patches


def _make_hue_weights(color: SearchColor, falloff_deg: float) -> Array:
    """Return a lookup table from OpenCV's hue, in steps of 2 degrees, to a weight of 0 to 255."""
    distance_deg = np.abs((2 * np.arange(256) - color.hue_deg + 180) % 360 - 180)
    weights = np.clip(1 - (distance_deg - color.half_width_deg) / falloff_deg, 0, 1)
    return (255 * weights).astype(np.uint8)


def _multiply_weights(image: Array, weights: Array) -> Array:
    return cv2.multiply(image, weights, scale=1 / 255)


def _get_quantile(values: Array, quantile: float) -> int:
    index = int(quantile * (values.size - 1))
    return int(np.partition(values, index, axis=None)[index])


def _segment_patches(response: Array, broad_response: Array, frame: Frame) -> Detections:
    sampled = broad_response[::_BACKGROUND_STRIDE, ::_BACKGROUND_STRIDE]
    background = _get_quantile(sampled, _BACKGROUND_QUANTILE)
    threshold = background + _MIN_RESPONSE * (255 - background)
    mask = cv2.compare(response, threshold, cv2.CMP_GT)
    # Dilation joins the parts of a garment that a strap, a fold or a branch divides.
    contours, _ = cv2.findContours(
        cv2.dilate(mask, np.ones((3, 3), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    rects = np.array([cv2.boundingRect(contour) for contour in contours]).reshape(-1, 4)
    rects = rects[rects[:, 2] * rects[:, 3] >= 9 + _MIN_AREA_PX]
    corners = np.hstack([rects[:, :2], rects[:, :2] + rects[:, 2:]])
    corners = corners[_is_plausible_size(corners * _SCALE, frame)]
    peaks = [response[top:bottom, left:right].max() for left, top, right, bottom in corners]
    corners = corners[np.argsort(peaks)[::-1][:_MAX_CANDIDATES]]
    scores = np.array(
        [_score_patch(response, broad_response, mask, box, background) for box in corners.tolist()]
    )
    order = np.argsort(-scores)[:_MAX_PATCHES]
    return Detections(corners * float(_SCALE), scores)[order[scores[order] >= _MIN_SCORE]]


def _is_plausible_size(boxes: Array, frame: Frame) -> Array:
    side_px = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, initial=0)
    person_size_px = person_px(frame.pose, frame.size, (boxes[:, :2] + boxes[:, 2:]) / 2)
    if person_size_px is None:
        return side_px <= _MAX_IMAGE_FRACTION * min(frame.size)
    side_m = PERSON_HEIGHT_M * side_px / person_size_px
    min_m, max_m = _SIZE_RANGE_M
    return (side_m >= min_m / _HEIGHT_TOLERANCE) & (side_m <= max_m * _HEIGHT_TOLERANCE)


def _score_patch(
    response: Array, broad_response: Array, mask: Array, box: list[int], background: int
) -> float:
    left, top, right, bottom = box
    patch = response[top:bottom, left:right][mask[top:bottom, left:right] > 0]
    if patch.size < _MIN_AREA_PX:
        return 0.0
    margin = max(right - left, bottom - top, _MIN_SURROUND_PX)
    x, y = max(left - margin, 0), max(top - margin, 0)
    surround = broad_response[y : bottom + margin, x : right + margin].copy()
    surround[top - y : bottom - y, left - x : right - x] = 0
    background = max(background, _get_quantile(surround, _SURROUND_QUANTILE))
    contrast = max(_get_quantile(patch, _PATCH_QUANTILE) - background, 0) / 255
    return -math.expm1(-contrast / _CONTRAST_SCALE) * -math.expm1(-patch.size / _AREA_SCALE_PX)
