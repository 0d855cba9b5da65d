"""The Kalman filter that all methods share."""

from typing import Self

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.homography import compute_jacobians, transform_points
from warmtrace.core.types import Array, Boxes, Homography

Index = Array | list[int] | slice
_IDENTITY = np.eye(2)


def compute_process_noise(dt_s: float, velocity_std: Array | float) -> Array:
    """Return the (n, 4, 4) white-acceleration noise; `velocity_std` is in px/s after one second."""
    a, b, c = dt_s**3 / 3, dt_s**2 / 2, dt_s
    unit_noise = np.array([[a, 0, b, 0], [0, a, 0, b], [b, 0, c, 0], [0, b, 0, c]])
    return np.square(velocity_std).reshape(-1, 1, 1) * unit_noise


class KalmanFilters:
    """A batch of constant-velocity filters, one per row.

    The state is (x, y) in pixels and (vx, vy) in pixels per second. Box size has a separate scalar
    filter, because template matching measures position only. A variance argument is a scalar or
    has one value per row.
    """

    def __init__(self) -> None:
        self.mean: Array = np.zeros((0, 4))
        self.covariance: Array = np.zeros((0, 4, 4))
        self.size: Array = np.zeros((0, 2))
        self.size_variance: Array = np.zeros(0)

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def centers(self) -> Array:
        return self.mean[:, :2]

    @property
    def boxes(self) -> Boxes:
        return boxes.from_centers(self.centers, self.size)

    @property
    def box_scales(self) -> Array:
        """The square root of each box's area, in pixels."""
        return np.sqrt(self.size[:, 0] * self.size[:, 1])

    @property
    def relative_speeds(self) -> Array:
        """Speeds in box scales per second."""
        return np.hypot(self.mean[:, 2], self.mean[:, 3]) / self.box_scales

    def add_boxes(
        self, new_boxes: Boxes, variance: Array | float, speed_variance: Array | float
    ) -> None:
        """Append one filter per box, with zero velocity."""
        diagonal = np.empty((len(new_boxes), 4))
        diagonal[:, :2], diagonal[:, 2:] = np.c_[variance], np.c_[speed_variance]
        mean = np.c_[boxes.get_centers(new_boxes), np.zeros((len(new_boxes), 2))]
        self.mean = np.vstack([self.mean, mean])
        self.covariance = np.concatenate([self.covariance, diagonal[:, :, None] * np.eye(4)])
        self.size = np.vstack([self.size, boxes.get_sizes(new_boxes)])
        self.size_variance = np.concatenate([self.size_variance, diagonal[:, 0]])

    def extend(self, other: Self) -> None:
        self.mean = np.vstack([self.mean, other.mean])
        self.covariance = np.concatenate([self.covariance, other.covariance])
        self.size = np.vstack([self.size, other.size])
        self.size_variance = np.concatenate([self.size_variance, other.size_variance])

    def keep_rows(self, index: Index) -> None:
        self.mean, self.covariance = self.mean[index], self.covariance[index]
        self.size, self.size_variance = self.size[index], self.size_variance[index]

    def predict(self, dt_s: float, noise: Array, size_noise: Array | float = 0.0) -> None:
        """Advance by `dt_s`. `noise` is the process covariance, (4, 4) or (n, 4, 4)."""
        transition = np.eye(4)
        transition[0, 2] = transition[1, 3] = dt_s
        self.mean = self.mean @ transition.T
        self.covariance = transition @ self.covariance @ transition.T + noise
        self.size_variance = self.size_variance + size_noise

    def transform_state(self, homography: Homography) -> None:
        """Express every filter in the pixel coordinates that `homography` maps to."""
        local = compute_jacobians(homography, self.centers)
        jacobian = np.zeros_like(self.covariance)
        jacobian[:, :2, :2] = jacobian[:, 2:, 2:] = local
        self.mean[:, :2] = transform_points(homography, self.centers)
        self.mean[:, 2:] = (local @ self.mean[:, 2:, None])[..., 0]
        self.covariance = jacobian @ self.covariance @ jacobian.transpose(0, 2, 1)
        determinant = local[:, 0, 0] * local[:, 1, 1] - local[:, 0, 1] * local[:, 1, 0]
        self.size = self.size * np.sqrt(np.abs(determinant))[:, None]

    def compute_innovation_covariance(
        self, variance: Array | float, index: Index = slice(None)
    ) -> Array:
        """Return the (n, 2, 2) covariance of a position that is measured with `variance`."""
        return self.covariance[index, :2, :2] + np.reshape(variance, (-1, 1, 1)) * _IDENTITY

    def compute_squared_mahalanobis(self, points: Array, variance: Array | float) -> Array:
        """Return the squared Mahalanobis distances, (filter count, point count)."""
        residuals = points - self.centers[:, None]
        precision = np.linalg.inv(self.compute_innovation_covariance(variance))
        return np.sum(residuals @ precision * residuals, axis=2)

    def update(self, index: Index, points: Array, variance: Array | float) -> None:
        covariance = self.covariance[index]
        precision = np.linalg.inv(self.compute_innovation_covariance(variance, index))
        gain = covariance[:, :, :2] @ precision
        self.mean[index] += (gain @ (points - self.mean[index, :2])[..., None])[..., 0]
        self.covariance[index] = covariance - gain @ covariance[:, :2]

    def update_size(self, index: Index, sizes: Array, variance: Array | float) -> None:
        gain = self.size_variance[index] / (self.size_variance[index] + variance)
        self.size[index] += gain[:, None] * (sizes - self.size[index])
        self.size_variance[index] *= 1 - gain
