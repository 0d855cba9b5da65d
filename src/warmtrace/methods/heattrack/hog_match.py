"""Thermal-to-visible box matching by unsigned HOG descriptors (Flynn, section 3.3.3)."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warmtrace.core import boxes
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, ImageArray
from warmtrace.methods.common.hog import Hog, extract_patches

# Keyed by the box's longer side in patch pixels.
_HOGS = {
    32: Hog(patch_size=(28, 44), block_size=8, block_stride=4, cell_size=4),
    64: Hog(patch_size=(56, 88), block_size=8, block_stride=4, cell_size=4),
}
_LARGE_BOX_PX = 56  # longer boxes use the larger patch
_MAX_UPSCALE = 1.5
_SEARCH_RADIUS_PX = 7.0  # thermal pixels, or the fraction below of the box's length if larger
_SEARCH_RADIUS_FRACTION = 0.12
_STRIDE_PX = 2  # patch pixels
_SOFTMIN_TEMPERATURE = 0.3  # standard deviations of the descriptor distances


def estimate_shift(thermal: ImageArray, visible: ImageArray, rig: Rig, box: Array) -> Array:
    """Return the offset, in visible pixels, of the best match from the rig's mapping of `box`."""
    center, length_px = boxes.get_centers(box), float(boxes.get_sizes(box).max())
    patch_length = 64 if length_px > _LARGE_BOX_PX else 32
    hog, step_px = _HOGS[patch_length], max(length_px / patch_length, 1 / _MAX_UPSCALE)
    radius_px = max(_SEARCH_RADIUS_PX, _SEARCH_RADIUS_FRACTION * length_px)
    radius = _STRIDE_PX * round(radius_px / step_px / _STRIDE_PX)
    patch_size = np.array(hog.patch_size)
    template = hog.describe_boxes(thermal, boxes.from_centers(center, patch_size * step_px)[None])

    # The visible image is downscaled to the thermal one: its extra detail misleads the match.
    origin, *ends = rig.points_to_visible(center + step_px * np.array([[0, 0], [1, 0], [0, 1]]))
    axes = np.transpose(ends - origin)
    area = _resample_area(visible, origin, axes, patch_size + 2 * radius)
    windows = sliding_window_view(area, hog.patch_size[::-1])
    corners = np.indices((2 * radius // _STRIDE_PX + 1,) * 2).reshape(2, -1).T * _STRIDE_PX
    descriptors = hog.describe_patches(windows[corners[:, 1], corners[:, 0]])
    distances = np.sum((descriptors - template) ** 2, axis=1)
    if distances.min() == distances.max():  # a flat image
        return np.zeros(2)
    # A soft minimum is subpixel, and keeps a low-contrast person from jumping to a distant outlier.
    weights = np.exp((distances.min() - distances) / (_SOFTMIN_TEMPERATURE * distances.std()))
    return axes @ (np.average(corners, axis=0, weights=weights) - radius)


def _resample_area(gray: ImageArray, center: Array, axes: Array, size: Array) -> ImageArray:
    """The columns of `axes` are the result's x and y unit vectors, in pixels of `gray`."""
    scale = float(np.linalg.norm(axes[:, 1]))
    side = int(np.hypot(*size)) + 2
    square = boxes.from_centers(center, np.full(2, side * scale))
    downscaled = extract_patches(gray, square[None], (side, side))[0]
    rotation = axes / scale
    matrix = np.c_[rotation, (side - 1) / 2 - rotation @ (size - 1) / 2]
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(downscaled, matrix, size.tolist(), flags=flags, borderMode=border)
