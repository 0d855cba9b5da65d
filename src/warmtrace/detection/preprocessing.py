"""The networks' input: local contrast normalization.

Cameras differ most in gain and level, which this removes. Thermal images also keep their absolute
intensity, since people are often the warmest objects in view.
"""

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

DOWNSAMPLING = 4  # local statistics vary slowly, so they are computed on a smaller image
WINDOW_PX = 9  # after downsampling
NOISE_FLOOR = 8.0  # gray levels; keeps flat ground from being amplified into texture
CHROMA_SCALE = 1 / 16
THERMAL_CONTRAST_WEIGHT, THERMAL_MEAN, THERMAL_STD = 0.6, 120, 45


def compute_local_contrast(image: ImageArray) -> Array:
    """Return float32 (channels, height, width): contrast, then Cr and Cb for a BGR image."""
    (height, width), is_thermal = image.shape[:2], image.ndim == 2
    planes = np.empty((1 if is_thermal else 3, height, width), np.float32)
    if is_thermal:
        planes[0] = image
    else:
        planes[0], planes[1], planes[2] = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
        planes[1:] -= 128
        planes[1:] *= CHROMA_SCALE
    small_size = (max(width // DOWNSAMPLING, 1), max(height // DOWNSAMPLING, 1))

    def compute_local_mean(plane: Array) -> Array:
        small = cv2.resize(plane, small_size, interpolation=cv2.INTER_AREA)
        return cv2.blur(small, (WINDOW_PX, WINDOW_PX))

    luma = planes[0]
    luma -= cv2.resize(compute_local_mean(luma), (width, height))
    gain = 1 / np.sqrt(compute_local_mean(luma * luma) + NOISE_FLOOR**2)
    luma *= cv2.resize(THERMAL_CONTRAST_WEIGHT * gain if is_thermal else gain, (width, height))
    if is_thermal:
        offset = -THERMAL_MEAN / THERMAL_STD
        luma += cv2.addWeighted(image, 1 / THERMAL_STD, image, 0, offset, dtype=cv2.CV_32F)
    return planes
