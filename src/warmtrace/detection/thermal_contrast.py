"""A score term for thermal boxes that barely differ from the background.

The networks' input is contrast-normalized, so to them a cold post can look like a person.
"""

import cv2
import numpy as np

from warmtrace.core.types import Array, Boxes, ImageArray

# Gray levels by which a clear person differs from the image's median, and from the nearest decile
# of the surrounding pixels.
_FULL_CONTRAST = np.array([100, 60])
_IMAGE_STRIDE, _SAMPLES_PER_LENGTH = 16, 12


def compute_contrast_deficits(thermal: ImageArray, detected_boxes: Boxes) -> Array:
    """Return 0 to 2 for each box: up to 1 against the image, and 1 against its surroundings."""
    median, contrasts = np.median(thermal[::_IMAGE_STRIDE, ::_IMAGE_STRIDE]), []
    for left, top, right, bottom in detected_boxes.astype(int).tolist():
        low, high = cv2.minMaxLoc(thermal[top : bottom + 1, left : right + 1])[:2]
        margin = max(right - left, bottom - top) + 2
        stride = margin // _SAMPLES_PER_LENGTH + 1
        rows = slice(max(top - margin, 0), bottom + margin + 1, stride)
        values = np.sort(thermal[rows, max(left - margin, 0) : right + margin + 1 : stride], None)
        first_decile, last_decile = values[len(values) // 10], values[len(values) * 9 // 10]
        contrasts.append(
            (max(high - median, median - low), max(high - last_decile, first_decile - low))
        )
    return np.clip(1 - np.reshape(contrasts, (-1, 2)) / _FULL_CONTRAST, 0, 1).sum(1)
