"""The registration between the thermal and the visible camera."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.homography import transform_boxes, transform_points
from warmtrace.core.types import Array, Boxes, Homography

Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True, eq=False)
class CameraIntrinsics:
    """One lens in OpenCV's model. "Ideal" pixels are those of the same lens with no distortion."""

    size: Size
    focal_px: tuple[float, float]
    principal_point: tuple[float, float]
    distortion: tuple[float, ...] = (0.0,) * 5  # k1, k2, p1, p2, k3

    @property
    def matrix(self) -> Homography:
        (focal_x, focal_y), (x, y) = self.focal_px, self.principal_point
        return np.array([[focal_x, 0, x], [0, focal_y, y], [0, 0, 1.0]])

    def distort(self, ideal: Array) -> Array:
        rays = (ideal - self.principal_point) / self.focal_px
        ideal_radii, distorted_radii = self._radius_table
        rays = _scale_radially(
            rays, ideal_radii, distorted_radii / ideal_radii
        ) + self._compute_tangential_offset(rays)
        return rays * self.focal_px + self.principal_point

    def undistort(self, pixels: Array) -> Array:
        distorted = (pixels - self.principal_point) / self.focal_px
        ideal_radii, distorted_radii = self._radius_table
        rays = _scale_radially(distorted, distorted_radii, ideal_radii / distorted_radii)
        for _ in range(2 if any(self.distortion[2:4]) else 0):
            rays = _scale_radially(
                distorted - self._compute_tangential_offset(rays),
                distorted_radii,
                ideal_radii / distorted_radii,
            )
        return rays * self.focal_px + self.principal_point

    @cached_property
    def _radius_table(self) -> tuple[Array, Array]:
        """Radii before and after distortion, out to the image corner.

        Beyond it the polynomial is not monotonic, and would map distant points into the image.
        """
        k1, k2, _, _, k3 = self.distortion
        farthest = np.maximum(self.principal_point, np.subtract(self.size, self.principal_point))
        corner_radius = np.hypot(*farthest / self.focal_px)
        ideal_radii = np.linspace(1e-6, 2 * corner_radius, 400)
        distorted_radii = ideal_radii * np.polyval([k3, k2, k1, 1], ideal_radii**2)
        is_monotonic = np.r_[
            True,
            np.logical_and.accumulate(
                (np.diff(distorted_radii) > 0) & (distorted_radii[:-1] < corner_radius)
            ),
        ]
        return ideal_radii[is_monotonic], distorted_radii[is_monotonic]

    def _compute_tangential_offset(self, rays: Array) -> Array | float:
        p = np.array([self.distortion[3], self.distortion[2]])
        if not p.any():
            return 0.0
        return 2 * rays * (rays @ p)[..., None] + (rays**2).sum(-1, keepdims=True) * p


@dataclass(frozen=True, eq=False)
class LensPair:
    """The exact transform between two distorting lenses with one optical center."""

    thermal: CameraIntrinsics
    visible: CameraIntrinsics
    ideal_thermal_to_visible: Homography

    def to_visible(self, points: Array) -> Array:
        ideal = transform_points(self.ideal_thermal_to_visible, self.thermal.undistort(points))
        return self.visible.distort(ideal)

    def to_thermal(self, points: Array) -> Array:
        ideal = transform_points(self._ideal_visible_to_thermal, self.visible.undistort(points))
        return self.thermal.distort(ideal)

    @cached_property
    def _ideal_visible_to_thermal(self) -> Homography:
        return np.linalg.inv(self.ideal_thermal_to_visible)


@dataclass(frozen=True, eq=False)
class Rig:
    """Only a reliable fit becomes a Rig; without one, the cameras are searched separately.

    Transform points and boxes with the methods, which apply `lenses`. The matrix alone is the
    nearest homography, and can be several pixels off in the corners of a wide lens.
    """

    thermal_to_visible: Homography
    time_offset_s: float = 0.0  # an event's time in the visible media minus that in the thermal
    error_px: float = 2.0  # the fit's typical error, in thermal pixels
    lenses: LensPair | None = None
    sizes: tuple[Size, Size] | None = None  # the thermal and visible image sizes of the fit

    @cached_property
    def visible_to_thermal(self) -> Homography:
        return np.linalg.inv(self.thermal_to_visible)

    def points_to_visible(self, points: Array) -> Array:
        if self.lenses is None:
            return transform_points(self.thermal_to_visible, points)
        return self.lenses.to_visible(points)

    def points_to_thermal(self, points: Array) -> Array:
        if self.lenses is None:
            return transform_points(self.visible_to_thermal, points)
        return self.lenses.to_thermal(points)

    def boxes_to_visible(self, thermal_boxes: Boxes) -> Boxes:
        if self.lenses is None:
            return transform_boxes(self.thermal_to_visible, thermal_boxes)
        return _warp_boxes(self.lenses.to_visible, thermal_boxes)

    def boxes_to_thermal(self, visible_boxes: Boxes) -> Boxes:
        if self.lenses is None:
            return transform_boxes(self.visible_to_thermal, visible_boxes)
        return _warp_boxes(self.lenses.to_thermal, visible_boxes)


def _scale_radially(rays: Array, radii: Array, factors: Array) -> Array:
    return rays * np.interp(np.hypot(rays[..., 0], rays[..., 1]), radii, factors)[..., None]


def _warp_boxes(transform: Callable[[Array], Array], source: Boxes) -> Boxes:
    """Transform each box's inscribed ellipse, as `transform_boxes` does."""
    centers, size = boxes.get_centers(source), boxes.get_sizes(source)
    warped, right, below = transform(centers + np.array([[[0, 0]], [[1, 0]], [[0, 1]]]))
    warped_size = np.hypot((right - warped) * size[:, :1], (below - warped) * size[:, 1:])
    return boxes.from_centers(warped, warped_size)
