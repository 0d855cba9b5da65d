"""Lenses from nominal focal lengths, with the uncertainty of how they apply."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from warmtrace.core.pose import Lens

MAX_FOV_DEG = 170

_UNZOOMED_MM = (23, 24, 28, 40, 52, 53, 58)  # 35 mm equivalents of wide and thermal cameras
_TOLERANCE_MM = 0.3
# The H20N counts zoom from a lens that it does not have: 52 mm is "1.79x". The tolerance tells
# that from an H20T's 58 mm at 2x.
_H20N_BASE_MM, _H20N_TOLERANCE_MM = 29.1, 0.07
_MIN_ZOOM_ERROR = 0.25
_MAX_SENSOR_ASPECT = 1.6
_SENSOR_CROP_ERROR = 0.05  # 16:9 from a 4:3 sensor has a diagonal that is 9% shorter
_MAX_ASPECT_MISMATCH = 0.05
_UNASSIGNED_FOV_ERROR = 0.25


def make_zoomed_lens(equivalent_mm: float, zoom: float) -> Lens:
    """No maker documents whether its focal length includes digital zoom.

    It is taken to if dividing by `zoom` leaves a known lens. Otherwise the two are multiplied,
    and the lens's error covers the other reading.
    """
    if not zoom > 1.01:
        return Lens.from_35mm(equivalent_mm)
    base_mm = equivalent_mm / zoom
    is_known_base = any(abs(base_mm - known_mm) < _TOLERANCE_MM for known_mm in _UNZOOMED_MM)
    if abs(base_mm - _H20N_BASE_MM) < _H20N_TOLERANCE_MM or (
        is_known_base and equivalent_mm not in _UNZOOMED_MM
    ):
        return Lens.from_35mm(equivalent_mm)
    focal_error = max(_MIN_ZOOM_ERROR, (1 - 1 / zoom) / 2)
    return replace(Lens.from_35mm(equivalent_mm * zoom), focal_error=focal_error)


def allow_for_sensor_crop(lens: Lens, size: tuple[int, int]) -> Lens:
    """A 35 mm equivalent may refer to the whole sensor, of which a wide image is only a band."""
    is_wide = max(size) > _MAX_SENSOR_ASPECT * min(size)
    if is_wide and lens.focal_error < _SENSOR_CROP_ERROR:
        return replace(lens, focal_error=_SENSOR_CROP_ERROR)
    return lens


def match_lens_by_aspect(fovs_deg: Iterable[Sequence[float]], size: tuple[int, int]) -> Lens | None:
    """Return the lens of the horizontal and vertical field of view that fits an image's shape.

    One with no vertical angle could be another camera's. It is used only if it is the only one.
    """
    fovs_deg, matches = list(fovs_deg), set()
    for horizontal_deg, vertical_deg in fovs_deg:
        lens = Lens.from_fov(horizontal_deg, *size)
        if 0 < vertical_deg < MAX_FOV_DEG:
            height = 2 * lens.focal_px(*size) * math.tan(math.radians(vertical_deg) / 2)
            if abs(height / size[1] - 1) < _MAX_ASPECT_MISMATCH:
                matches.add(lens)
        elif len(fovs_deg) == 1:
            return replace(lens, focal_error=_UNASSIGNED_FOV_ERROR)
    return matches.pop() if len(matches) == 1 else None
