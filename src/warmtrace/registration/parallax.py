"""Per-person correction of the rig for parallax and residual timing error."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.frame import Frame
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.registration.geometry import compute_local_scale
from warmtrace.registration.spatial.orientation_field import compute_orientation_field

# The template, in patch pixels unless named otherwise
_PERSON_LENGTH_PX = 24
_MIN_BOX_THERMAL_PX = 4
_MIN_PIXEL_SIZE_THERMAL_PX = 0.6
_PADDING_PX = 6  # small, since the ground has another depth than the person and does not move
_MAX_SUPERSAMPLING = 4

# The search
_BASE_RADIUS_THERMAL_PX = 4  # plus twice the rig's error
_MIN_RADIUS_BOX_FRACTION = 0.3
_MAX_RADIUS_PX = 16
_MIN_CORRELATION = 0.25
_PEAK_RADIUS_PX = 2
_MIN_PEAK_MARGIN = 0.08  # over the best correlation outside the peak


def refine_boxes(thermal: Frame, visible: Frame, rig: Rig, thermal_boxes: Boxes) -> Boxes:
    """`thermal_boxes` in visible pixels, each shifted if its outline clearly matches nearby."""
    shifts = np.zeros((len(thermal_boxes), 2))
    for index, box in enumerate(thermal_boxes):
        shifts[index] = _measure_shift(thermal.grey, visible.grey, rig, box)
    return rig.boxes_to_visible(thermal_boxes + np.tile(shifts, 2))


def _measure_shift(thermal: ImageArray, visible: ImageArray, rig: Rig, box: Array) -> Array:
    """In thermal pixels; zero without a clear match."""
    center, size = boxes.get_centers(box), np.maximum(boxes.get_sizes(box), _MIN_BOX_THERMAL_PX)
    pixel_size = max(size.max() / _PERSON_LENGTH_PX, _MIN_PIXEL_SIZE_THERMAL_PX)
    template_size = (size / pixel_size).astype(int) + _PADDING_PX
    thermal_radius = max(
        _BASE_RADIUS_THERMAL_PX + 2 * rig.error_px, _MIN_RADIUS_BOX_FRACTION * size.max()
    )
    radius = int(min(thermal_radius / pixel_size, _MAX_RADIUS_PX)) + 1

    unit_points = center + pixel_size * np.array([[0, 0], [1, 0], [0, 1]])
    visible_center, right, below = rig.points_to_visible(unit_points)
    if not ((visible_center > 0) & (visible_center < visible.shape[::-1])).all():
        return np.zeros(2)
    template = _extract_patch(thermal, center, pixel_size * np.eye(2), template_size, pixel_size)
    search_area = _extract_patch(
        visible,
        visible_center,
        np.c_[right - visible_center, below - visible_center],
        template_size + 2 * radius,
        pixel_size * compute_local_scale(rig, center),
    )
    scores = cv2.matchTemplate(
        compute_orientation_field(search_area),
        compute_orientation_field(template),
        cv2.TM_CCORR_NORMED,
    )
    _, best_score, _, (x, y) = cv2.minMaxLoc(scores)
    if best_score < _MIN_CORRELATION or not (0 < x < 2 * radius and 0 < y < 2 * radius):
        return np.zeros(2)
    scores[
        max(y - _PEAK_RADIUS_PX, 0) : y + _PEAK_RADIUS_PX + 1,
        max(x - _PEAK_RADIUS_PX, 0) : x + _PEAK_RADIUS_PX + 1,
    ] = -1
    if best_score - scores.max() < _MIN_PEAK_MARGIN:
        return np.zeros(2)
    return (np.array([x, y]) - radius) * pixel_size


def _extract_patch(
    gray: ImageArray, center: Array, axes: Array, size: Array, downscale: float
) -> ImageArray:
    """A patch of `size` pixels along `axes`, supersampled to avoid aliasing."""
    factor = min(max(round(downscale), 1), _MAX_SUPERSAMPLING)
    supersampled = cv2.warpAffine(
        gray,
        np.c_[axes / factor, center - axes @ (size - 1 / factor) / 2 - 0.5],
        (size * factor).tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(supersampled, size.tolist(), interpolation=cv2.INTER_AREA)
