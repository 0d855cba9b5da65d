"""Resampling both cameras onto one pixel grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from warmtrace.core.homography import transform_points
from warmtrace.core.rig import Rig, Size
from warmtrace.core.types import Array, ImageArray
from warmtrace.imaging.pyramid import ImagePyramid, compute_mean_side
from warmtrace.registration.geometry import compute_local_scale

_MESH_SPACING_PX = 8  # the rig is evaluated at this spacing, and interpolated in between
_MIN_OVERLAP_THERMAL_PX = 24
_MIN_SIDE_PX = 32
_MIN_PIXEL_SIZE = 0.75  # in pixels of the coarser camera


@dataclass(frozen=True)
class CommonGrid:
    """A rectangle of the thermal image, at its own resolution."""

    origin: Array  # top left corner, in thermal pixels
    pixel_size: float  # in thermal pixels
    size: Size

    @classmethod
    def from_overlap(cls, rig: Rig, sizes: tuple[Size, Size], side_px: float) -> Self | None:
        """Covers the cameras' overlap with a mean side of `side_px`; None if that is too small."""
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * sizes[1]
        outline = transform_points(rig.visible_to_thermal, corners)
        low, high = np.maximum(outline.min(0), 0), np.minimum(outline.max(0), sizes[0])
        if not (high - low >= _MIN_OVERLAP_THERMAL_PX).all():
            return None
        pixel_size = max(
            compute_mean_side(high - low) / side_px,
            _MIN_PIXEL_SIZE / min(compute_local_scale(rig, (low + high) / 2), 1),
        )
        width, height = ((high - low) / pixel_size).astype(int).tolist()
        return cls(low, pixel_size, (width, height)) if min(width, height) >= _MIN_SIDE_PX else None

    def to_thermal(self, points: Array) -> Array:
        return self.origin + points * self.pixel_size

    def add_margin(self, margin_px: int) -> Self:
        size = (self.size[0] + 2 * margin_px, self.size[1] + 2 * margin_px)
        return replace(self, origin=self.origin - margin_px * self.pixel_size, size=size)

    def warp_thermal(self, image: ImagePyramid) -> ImageArray:
        level = image.get_level_for_scale(1 / self.pixel_size)
        scale = np.divide(level.shape[::-1], image.size)
        offset = (self.origin + self.pixel_size / 2) * scale - 0.5
        return cv2.warpAffine(
            level,
            np.c_[np.diag(scale * self.pixel_size), offset],
            self.size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def warp_visible(self, images: Sequence[ImagePyramid], rig: Rig) -> list[ImageArray]:
        width, height = self.size
        spacing = _MESH_SPACING_PX
        nodes = np.mgrid[-1 : width // spacing + 2, -1 : height // spacing + 2].T
        mesh = rig.points_to_visible(self.to_thermal((nodes + 0.5) * spacing))
        center = self.to_thermal(np.array(self.size) / 2)
        scale = 1 / (self.pixel_size * compute_local_scale(rig, center))
        levels = [image.get_level_for_scale(scale) for image in images]
        mesh = mesh * np.divide(levels[0].shape[::-1], images[0].size) - 0.5
        pixel_map = cv2.resize(mesh.astype(np.float32), None, fx=spacing, fy=spacing)
        pixel_map = pixel_map[spacing : spacing + height, spacing : spacing + width]
        return [
            cv2.remap(level, pixel_map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for level in levels
        ]
