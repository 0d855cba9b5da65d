"""Hillshade and contour lines, as a translucent overlay."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray
from warmtrace.export.map.window import TILE_SIZE_PX, MapWindow, round_up_to_step

if TYPE_CHECKING:
    from warmtrace.locate.terrain import Terrain

_MAX_METERS_PER_PIXEL = 200
# Elevations are sampled every few pixels, smoothed to hide the grid's facets, and enlarged.
_SAMPLE_STEPS_PX = 16, 8, 4, 2  # these divide the tile size, which keeps tile edges seamless
_BLUR_SIGMA_SAMPLES = 0.8
_MARGIN_SAMPLES = 6

_LIGHT_DIRECTION = np.array([-0.5, -0.5, math.sqrt(0.5)])  # right, down, up: north-west, 45° high
_SHADE_OPACITY = 0.4

_MIN_INTERVAL_M = 2
_INTERVAL_PX = 6  # the minimum spacing of contours on a 45° slope
_INDEX_CONTOUR_PERIOD = 5  # every fifth contour is bold and labeled
_CONTOUR_BGR = (30, 85, 150)
_LABEL_MARGIN_PX = 32  # at least half a label's width
_LABEL_FONT_SCALE = 0.4


def render_relief(terrain: Terrain, window: MapWindow) -> ImageArray | None:
    """Return a BGRA image of `window`, or None if the terrain has no data there."""
    meters_per_pixel = window.meters_per_pixel
    if meters_per_pixel > _MAX_METERS_PER_PIXEL:
        return None
    if (surface := _sample_surface(terrain, window)) is None:
        return None
    elevations_m, rise_x, rise_y = surface
    interval_m = round_up_to_step(max(_INTERVAL_PX * meters_per_pixel, _MIN_INTERVAL_M))
    levels = elevations_m / interval_m
    nearest_levels = np.round(levels)
    rise_m = np.maximum(np.hypot(rise_x, rise_y), 1e-9)
    distances_px = np.where(
        rise_m > 1e-4, abs(levels - nearest_levels) * interval_m / rise_m, np.inf
    )
    is_index = nearest_levels % _INDEX_CONTOUR_PERIOD == 0
    line_alpha = np.clip(
        np.where(is_index, np.float32(1.4), np.float32(0.9)) - distances_px, 0, 0.9
    )
    shade_alpha = _compute_shade(rise_x / meters_per_pixel, rise_y / meters_per_pixel)
    alpha = np.nan_to_num(line_alpha + shade_alpha * (1 - line_alpha))
    line_fraction = np.nan_to_num(line_alpha / np.maximum(alpha, 1e-6))
    color = line_fraction[..., None] * np.array(_CONTOUR_BGR, np.float32)
    image = np.dstack([color, 255 * alpha]).astype(np.uint8)
    _draw_labels(image, is_index & (distances_px < 0.5), nearest_levels * interval_m)
    return image


def _sample_surface(terrain: Terrain, window: MapWindow) -> list[Array] | None:
    """Return each pixel's elevation, and its rise per pixel rightward and downward, in meters."""
    center = window.to_degrees(window.width / 2, window.height / 2)
    cell_px = terrain.get_cell_size_m(*center) / window.meters_per_pixel
    step = next((step for step in _SAMPLE_STEPS_PX if step <= cell_px / 2), _SAMPLE_STEPS_PX[-1])
    row_count, column_count = (
        math.ceil(side / step) + 2 * _MARGIN_SAMPLES for side in (window.height, window.width)
    )
    first_px = (0.5 - _MARGIN_SAMPLES) * step
    north, west = window.to_degrees(first_px, first_px)
    south, east = window.to_degrees(
        first_px + (column_count - 1) * step, first_px + (row_count - 1) * step
    )
    elevations_m = terrain.sample_grid(south, west, north, east, row_count, column_count)
    if np.isnan(elevations_m).all():
        return None
    base_m = np.nanmin(elevations_m)  # subtracted to keep float32 rounding out of the gradients
    smoothed = cv2.GaussianBlur(elevations_m - base_m, (5, 5), _BLUR_SIGMA_SAMPLES)
    rise_y, rise_x = np.gradient(smoothed, step)
    margin_px = _MARGIN_SAMPLES * step
    inner = np.s_[margin_px : margin_px + window.height, margin_px : margin_px + window.width]
    layers = smoothed + base_m, rise_x, rise_y
    return [cv2.resize(layer, None, fx=step, fy=step)[inner] for layer in layers]


def _compute_shade(slope_x: Array, slope_y: Array) -> Array:
    """Return the opacity of black for Lambertian shading."""
    light_x, light_y, light_z = _LIGHT_DIRECTION.tolist()
    brightness = (light_z - light_x * slope_x - light_y * slope_y) / np.sqrt(
        1 + slope_x**2 + slope_y**2
    )
    return _SHADE_OPACITY * (1 - np.clip(brightness, 0, 1))


def _draw_labels(image: ImageArray, is_on_index_contour: Array, elevations_m: Array) -> None:
    """Label one index contour in each tile-sized block, near the block's center."""
    side = TILE_SIZE_PX - 2 * _LABEL_MARGIN_PX
    for top in range(_LABEL_MARGIN_PX, image.shape[0] - side, TILE_SIZE_PX):
        for left in range(_LABEL_MARGIN_PX, image.shape[1] - side, TILE_SIZE_PX):
            points = np.argwhere(is_on_index_contour[top : top + side, left : left + side])
            if not len(points):
                continue
            y, x = (points[abs(points - side / 2).sum(axis=1).argmin()] + (top, left)).tolist()
            label = _render_label(f"{elevations_m[y, x]:z.0f} m")
            height, width = label.shape[:2]
            image[y - height // 2 :, x - width // 2 :][:height, :width] = label


def _render_label(text: str) -> ImageArray:
    font = cv2.FONT_HERSHEY_SIMPLEX, _LABEL_FONT_SCALE
    (width, height), _ = cv2.getTextSize(text, *font, 1)
    label = np.full((height + 4, width + 4, 3), _CONTOUR_BGR, np.uint8)
    cv2.putText(label, text, (2, height), *font, (255, 255, 255), 1, cv2.LINE_AA)
    return cv2.cvtColor(label, cv2.COLOR_BGR2BGRA)
