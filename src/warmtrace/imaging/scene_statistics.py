"""The noise, blur and contrast of a frame, which a composited person must share."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging.body_renderer import PERSON_HEIGHT_M
from warmtrace.imaging.frame_quality import compute_local_range
from warmtrace.imaging.pyramid import ImagePyramid

_THUMBNAIL_SIDE_PX, _HISTOGRAM_SIDE_PX = 100, 360  # the longer side, at most

# Unusable frames
_EDGE_QUANTILE = 0.9
# Gray levels. About a third of the lowest in the training sets, which have 13 and 27.
_MIN_EDGE_STRENGTHS = {"thermal": 5, "visible": 9}
# Edge strength over that at twice the resolution: 0.5 for white noise, 0.8 or more for scenery.
_MIN_OCTAVE_RATIO = 0.74
_SATURATED_LEVEL = 250
_MAX_SATURATED_FRACTION = 0.7

# Noise and blur, measured on a few rows and columns
_LINE_COUNT = 24
_NOISE_KERNEL = np.array([[1, -4, 6, -4, 1]], np.float32) / math.sqrt(70)
_MEAN_ABSOLUTE_TO_STD = math.sqrt(math.pi / 2)
_NEAR_LAG_PX, _FAR_LAG_PX = 2, 8
# The RMS difference at the near lag over that at the far lag, for Brownian texture under blur.
_LAG_RATIOS = 0.263, 0.31, 0.376, 0.44
_BLUR_STDS_PX = 4.0, 2.0, 1.0, 0.5

# Thermal contrast of a body
# Labeled people in the training sets are about as bright as the hottest 0.1% of their frame.
_CONTRAST_PER_HOT_EXCESS = 1.2  # before blur
_MAX_CONTRAST_PER_SPAN = 1.0  # the hottest pixels may be an overlay or a fire
_SKIN_TEMPERATURE_C = 34.0
_CLOTHING_TRANSMISSION = 0.5  # a clothed body shows this fraction of skin's excess temperature

# Sun-heated ground: many objects wider than a person, far hotter than the ground around them
_HEATING_PERSON_PX = 8  # the working scale
_HEATING_BACKGROUND_PX = 31
_HOT_OBJECT_CONTRAST = 40  # gray levels
_HOT_OBJECTS_PER_HECTARE = 45.0, 85.0  # from no heating to full heating
_HEATED_SKEW = 1.8, 2.2  # the hot side of the histogram over the cold side, likewise
_HEATED_CONTRAST_RATIO = 0.1


@dataclass(frozen=True)
class SceneStatistics:
    median: float  # gray levels
    span: float  # from the 1st to the 99th percentile
    hot_excess: float  # of the 99.9th percentile over the median
    noise_std: float
    blur_px: tuple[float, float]  # Gaussian std along x and y


def is_unusable(camera: Camera, pyramid: ImagePyramid) -> bool:
    """Whether a frame shows no ground: black, only noise, fogged or saturated."""
    thumbnail = pyramid.get_level_within(_THUMBNAIL_SIDE_PX)
    if np.mean(thumbnail >= _SATURATED_LEVEL) > _MAX_SATURATED_FRACTION:
        return True
    coarse, fine = (
        _compute_quantiles(compute_local_range(level), _EDGE_QUANTILE)
        for level in (thumbnail, pyramid.get_level_within(2 * _THUMBNAIL_SIDE_PX))
    )
    return bool(coarse <= max(_MIN_EDGE_STRENGTHS[camera], _MIN_OCTAVE_RATIO * fine))


def measure_scene(gray: ImageArray, pyramid: ImagePyramid) -> SceneStatistics:
    thumbnail = pyramid.get_level_within(_HISTOGRAM_SIDE_PX)
    quantiles = np.array([0.01, 0.5, 0.99, 0.999])
    low, median, high, hot = _compute_quantiles(thumbnail, quantiles).tolist()
    rows = gray[:: max(1, gray.shape[0] // _LINE_COUNT)].astype(np.float32)
    columns = gray[:, :: max(1, gray.shape[1] // _LINE_COUNT)].T.astype(np.float32, order="C")
    noise_std = _MEAN_ABSOLUTE_TO_STD * float(np.abs(cv2.filter2D(rows, -1, _NOISE_KERNEL)).mean())
    blur_px = _estimate_blur_px(rows, noise_std), _estimate_blur_px(columns, noise_std)
    return SceneStatistics(median, high - low, hot - median, noise_std, blur_px)


def estimate_body_contrast(
    scene: SceneStatistics, pyramid: ImagePyramid, person_px: float, temperatures_c: Array | None
) -> float:
    """Return the gray levels by which a typical body would exceed the ground in a thermal frame.

    An 8-bit frame has no temperatures, so this is inferred from its range. The inference assumes
    thermal crossover where the frame looks sun-heated, which errs toward a low contrast.
    """
    if temperatures_c is not None:
        low_c, median_c, high_c = np.nanquantile(temperatures_c[::4, ::4], [0.01, 0.5, 0.99])
        excess_c = _CLOTHING_TRANSMISSION * (_SKIN_TEMPERATURE_C - median_c)
        return float(excess_c * scene.span / max(high_c - low_c, 1e-3))
    heating = _estimate_solar_heating(pyramid, person_px)
    contrast = min(_CONTRAST_PER_HOT_EXCESS * scene.hot_excess, _MAX_CONTRAST_PER_SPAN * scene.span)
    return contrast * _HEATED_CONTRAST_RATIO**heating


def _estimate_solar_heating(pyramid: ImagePyramid, person_px: float) -> float:
    """Return 0 for ground that looks cool, up to 1 for rocks and crowns heated by the sun."""
    scale = min(_HEATING_PERSON_PX / person_px, 1.0)
    image = cv2.morphologyEx(pyramid.resize_by(scale), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    low, median, high = _compute_quantiles(image, np.array([0.01, 0.5, 0.999]))
    skew_weight = np.interp((high - median) / (median - low + 1), _HEATED_SKEW, (0, 1))
    if skew_weight == 0:
        return 0.0
    contrast = cv2.subtract(image, cv2.blur(image, (_HEATING_BACKGROUND_PX,) * 2))
    object_count = cv2.connectedComponents((contrast > _HOT_OBJECT_CONTRAST).view(np.uint8))[0] - 1
    hectares = image.size * (PERSON_HEIGHT_M / (scale * person_px)) ** 2 / 1e4
    return float(skew_weight * np.interp(object_count / hectares, _HOT_OBJECTS_PER_HECTARE, (0, 1)))


def _compute_quantiles(gray: ImageArray, quantiles: Array | float) -> Array:
    counts = np.bincount(gray.ravel(), minlength=256).cumsum()
    return np.asarray(np.searchsorted(counts, np.multiply(quantiles, gray.size)))


def _estimate_blur_px(lines: Array, noise_std: float) -> float:
    if lines.shape[1] <= _FAR_LAG_PX:
        return _BLUR_STDS_PX[-1]
    near, far = (
        max(float(np.square(lines[:, lag:] - lines[:, :-lag]).mean()) - 2 * noise_std**2, 1e-3)
        for lag in (_NEAR_LAG_PX, _FAR_LAG_PX)
    )
    return float(np.interp(math.sqrt(near / far), _LAG_RATIOS, _BLUR_STDS_PX))
