"""Edge orientation, which thermal and visible images share even where their contrast reverses."""

import cv2

from warmtrace.core.types import Array, ImageArray

_NOISE_GRADIENT = 12.0  # Sobel response (8 per gray level per pixel) of compression noise
_NORMALIZATION_WINDOW = (9, 9)
_NEIGHBORHOOD_WEIGHT = 0.5
_SMOOTHING_SIGMA_PX = 0.6
_MEAN_WINDOW = (13, 13)


def compute_orientation_field(gray: ImageArray, ignore_mask: Array | None = None) -> Array:
    """The double-angle gradient direction at each pixel, as (height, width, 2) float32.

    Doubling the angle makes an edge equal to its negative. Magnitudes are normalized locally, and
    the local mean is subtracted because a dominant orientation matches at any shift.
    """
    gradient_x = cv2.Sobel(gray, cv2.CV_32F, 1, 0)
    gradient_y = cv2.Sobel(gray, cv2.CV_32F, 0, 1)
    xx, yy = gradient_x * gradient_x, gradient_y * gradient_y
    energy = cv2.GaussianBlur(xx + yy, (3, 3), 0)
    local_energy = cv2.blur(energy, _NORMALIZATION_WINDOW)
    weight = 1 / (energy + _NEIGHBORHOOD_WEIGHT * local_energy + _NOISE_GRADIENT**2)
    if ignore_mask is not None:
        weight[ignore_mask] = 0
    field = cv2.merge([(xx - yy) * weight, 2 * gradient_x * gradient_y * weight])
    field = cv2.GaussianBlur(field, (3, 3), _SMOOTHING_SIGMA_PX)
    return field - cv2.blur(field, _MEAN_WINDOW)
