"""Interpolating and extrapolating camera motion in time."""

import numpy as np

from warmtrace.core.types import Homography

_IDENTITY = np.eye(3)
_MIN_FACTOR_CHANGE = 1e-9


def get_similarity_factor(homography: Homography) -> complex:
    """The scale (modulus) and rotation (argument) of the linear part."""
    (a, b, _), (c, d, _), _ = homography.tolist()
    return complex(a + d, c - b) / 2


def scale_motion(motion: Homography, fraction: float) -> Homography:
    """The motion over `fraction` of the time that `motion` took, at constant velocity.

    Rotation and zoom are raised to the power exactly; shear and perspective are scaled linearly.
    """
    factor, shift = get_similarity_factor(motion), complex(motion[0, 2], motion[1, 2])
    remainder = make_similarity(1 / factor, -shift / factor) @ motion
    power = factor**fraction
    gain = (power - 1) / (factor - 1) if abs(factor - 1) > _MIN_FACTOR_CHANGE else fraction
    return make_similarity(power, gain * shift) @ (_IDENTITY + fraction * (remainder - _IDENTITY))


def make_similarity(factor: complex, shift: complex) -> Homography:
    """The map z -> `factor` z + `shift`, with points as complex numbers."""
    a, b = factor.real, factor.imag
    return np.array([[a, -b, shift.real], [b, a, shift.imag], [0, 0, 1]])
