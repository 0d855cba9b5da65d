"""Stored frames projected onto the ground."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core import homography
from warmtrace.core.types import Array, ImageArray
from warmtrace.export.map.window import MapWindow
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageInfo, read_image_jpeg

_MIN_GRID_POINT_COUNT = 6  # two rows of the ground grid; fewer may be collinear
# Each pass is the fraction of a frame's side that is used, and the fraction of that area that must
# be new. Centers are drawn first, since edges are distorted and may hold burned-in text.
_PASSES = (0.7, 0.3), (1.0, 0.002)
_DECODE_FLAGS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}


class _Placement(NamedTuple):
    image: ImageInfo
    sources: Array  # (n, 2) frame pixels
    targets: Array  # the same points in window pixels
    scale: float  # window pixels per frame pixel


def is_georeferenced(image: ImageInfo) -> bool:
    return image.grid is not None and len(image.grid) >= _MIN_GRID_POINT_COUNT


def render_mosaic(
    db: Database, images: Iterable[ImageInfo], window: MapWindow
) -> ImageArray | None:
    """Return a BGRA image of `window`, or None if none of the georeferenced `images` shows it.

    Each pixel comes from the image with the finest ground resolution; among equals, the latest.
    Images that would add nothing are not decoded.
    """
    canvas = np.zeros((window.height, window.width, 4), np.uint8)
    placements = []
    for image in images:
        grid = np.asarray(image.grid)
        targets = window.to_pixels(grid[:, 3], grid[:, 2])
        if (targets.max(axis=0) > 0).all() and (targets.min(axis=0) < canvas.shape[1::-1]).all():
            scale = np.ptp(targets, axis=0).max() / np.ptp(grid[:, :2], axis=0).max()
            placements.append(_Placement(image, grid[:, :2], targets, max(scale, 1e-9)))
    placements.sort(key=lambda item: (round(math.log2(item.scale)), -item.image.row_id))
    for side_fraction, min_new_fraction in _PASSES:
        for placement in placements:
            _draw_image(canvas, db, placement, side_fraction, min_new_fraction)
    return canvas if canvas[..., 3].any() else None


def _draw_image(
    canvas: ImageArray,
    db: Database,
    placement: _Placement,
    side_fraction: float,
    min_new_fraction: float,
) -> None:
    """Fill the empty pixels of `canvas` that lie in the central part of the frame's footprint."""
    image, sources, targets, scale = placement
    left, top = np.maximum(targets.min(axis=0), 0).astype(int)
    right, bottom = np.ceil(targets.max(axis=0)).astype(int)
    region = canvas[top:bottom, left:right]
    targets = targets - (left, top)
    center = targets[len(targets) // 2]  # the grid's middle point
    outline = center + side_fraction * (targets - center)
    mask = np.zeros(region.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(outline.round().astype(np.int32)), 1)
    pixel_count = np.count_nonzero(mask)
    mask &= region[..., 3] == 0
    if np.count_nonzero(mask) <= min_new_fraction * pixel_count:
        return
    to_region, _ = cv2.findHomography(np.ascontiguousarray(sources), targets)
    if to_region is None or (stored_jpeg := read_image_jpeg(db, image.key)) is None:
        return
    stored_scale = scale * max(1, max(image.size) / jpeg.CONTEXT_PX)
    reduction = next((factor for factor in _DECODE_FLAGS if factor * stored_scale <= 1), 1)
    data = np.frombuffer(stored_jpeg, np.uint8)
    pixels = cv2.cvtColor(cv2.imdecode(data, _DECODE_FLAGS[reduction]), cv2.COLOR_BGR2BGRA)
    to_frame = homography.make_scaling(*np.divide(image.size, pixels.shape[1::-1]))
    transform = homography.to_opencv(to_region @ to_frame)
    warped = cv2.warpPerspective(
        pixels, transform, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE
    )
    np.copyto(region, warped, where=mask[..., None].astype(bool))
