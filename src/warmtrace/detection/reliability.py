"""How well a camera can show a person at present, estimated from its image."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import ImageArray
from warmtrace.imaging.frame_quality import is_blank

MIN_RELIABILITY = 0.05  # below this a camera is skipped
_SAMPLE_PX = 320
_FINE_KERNEL, _COARSE_KERNEL = (3, 3), (11, 11)  # person-sized detail lies between these

# Sun-warmed ground has many high-contrast spots; cool ground is smooth.
_THERMAL_SPOT_CONTRAST = 14  # gray levels
_THERMAL_SPOT_FRACTIONS, _THERMAL_RELIABILITIES = (0.03, 0.16), (1, 0.3)

# In gray levels. Smoke and fog remove detail.
_BRIGHTNESS_RANGE, _DETAIL_RANGE, _SATURATION_LEVEL = (8, 60), (1, 6), 250
_DETAIL_PERCENTILE = 95
_MIN_VISIBLE_RELIABILITY = 0.1


def estimate_reliability(camera: Camera, gray: ImageArray) -> float:
    """Return a value from 0, for a blank image, to 1."""
    if is_blank(gray):
        return 0.0
    stride = max(max(gray.shape) // _SAMPLE_PX, 1)
    sample = np.ascontiguousarray(gray[::stride, ::stride])
    detail = cv2.absdiff(cv2.blur(sample, _FINE_KERNEL), cv2.blur(sample, _COARSE_KERNEL))[::2, ::2]
    if camera == "thermal":
        spot_fraction = np.mean(detail > _THERMAL_SPOT_CONTRAST)
        return float(np.interp(spot_fraction, _THERMAL_SPOT_FRACTIONS, _THERMAL_RELIABILITIES))
    factor_range = (_MIN_VISIBLE_RELIABILITY, 1)
    brightness = np.interp(cv2.mean(sample)[0], _BRIGHTNESS_RANGE, factor_range)
    clarity = np.interp(np.percentile(detail, _DETAIL_PERCENTILE), _DETAIL_RANGE, factor_range)
    unsaturated = np.mean(sample < _SATURATION_LEVEL)
    return float(max(brightness * clarity * unsaturated, _MIN_VISIBLE_RELIABILITY))


def compute_miss_weight(camera: Camera, reliabilities: Mapping[Camera, float]) -> float:
    """Return how much a miss by `camera` counts against the other camera's detection, 0 to 1.

    A cold spot argues against a person even among warm clutter, hence the square root. Thermal
    often shows what visible cannot, so a visible miss counts only over warm clutter.
    """
    if camera == "thermal":
        return math.sqrt(reliabilities["thermal"])
    return reliabilities["visible"] * (1 - reliabilities["thermal"]) ** 2
