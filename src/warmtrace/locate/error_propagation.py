"""Propagation of pose errors to the ground, with two sigma points per error source."""

import math
from typing import NamedTuple

import numpy as np

from warmtrace.core.pose import Lens, Pose
from warmtrace.core.types import Array
from warmtrace.locate import error_budget

# Ridges and grazing angles make errors asymmetric, so each source is perturbed in both directions.
_SIGMA_COUNT = 2.0
_SIGNED_SIGMAS = np.array([[_SIGMA_COUNT], [-_SIGMA_COUNT]])
_SOURCE_COUNT = 5
_HEIGHT, _YAW, _PITCH, _ROLL, _LENS = range(_SOURCE_COUNT)

_MIN_HORIZONTAL_COMPONENT = 0.1  # of the camera's right axis; less means it is rolled on its side
_CALIBRATED_DISTORTION_RATIO = 0.2
# Makers correct wide lenses, so distortion error stops growing beyond a thermal lens's corner.
_MAX_DISTORTED_RADIUS_SQUARED = 0.3
_TOLERATED_YAW_ERROR_DEG = 2 * error_budget.YAW_STD_DEG


class SigmaRays(NamedTuple):
    """The nominal ray, then each error source's positive sigma point, then the negative ones."""

    rays: Array  # (11, 3) unit vectors, north-east-down
    optical_axes: Array  # (11, 3)
    height_offsets_m: Array  # (11,), by which the camera is nearer to the ground


def perturb_ray(pose: Pose, lens: Lens, rotation: Array, ray: Array, std_m: float) -> SigmaRays:
    """Return the sigma points of a camera-frame `ray`. `std_m` is that of the height."""
    right = np.array([*rotation[:2, 1], 0.0])
    if np.hypot(*right[:2]) < _MIN_HORIZONTAL_COMPONENT:
        right = np.array([*rotation[:2, 2], 0.0])
    right /= np.hypot(*right[:2])
    stds_and_axes = {
        _YAW: (_get_yaw_std_deg(pose), (0.0, 0.0, 1.0)),
        _PITCH: (_get_pitch_std_deg(pose), tuple(right)),
        _ROLL: (error_budget.TILT_STD_DEG, (-right[1], right[0], 0.0)),
    }
    rows = np.zeros((1 + 2 * _SOURCE_COUNT, 7))
    rows[:, :3], rows[:, 3:6] = rotation @ ray, rotation[:, 0]
    perturbed = rows[1:].reshape(2, _SOURCE_COUNT, 7)
    perturbed[:, _HEIGHT, 6] = _SIGNED_SIGMAS[:, 0] * std_m
    ray_and_axis = rows[0, :6].reshape(2, 3)
    for source, (std_deg, (x, y, z)) in stds_and_axes.items():  # Rodrigues' formula
        angle = min(_SIGMA_COUNT * math.radians(std_deg), math.pi / 2)
        cross = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
        tangents = ray_and_axis @ cross
        perturbed[:, source, :6] += (1 - math.cos(angle)) * (tangents @ cross).ravel()
        perturbed[:, source, :6] += np.sign(_SIGNED_SIGMAS) * math.sin(angle) * tangents.ravel()

    k1_std = error_budget.DISTORTION_K1_STD
    if lens.k1 or lens.k2:
        k1_std *= _CALIBRATED_DISTORTION_RATIO
    radius_squared = min(ray[1] ** 2 + ray[2] ** 2, _MAX_DISTORTED_RADIUS_SQUARED)
    radial_std = math.hypot(lens.focal_error, k1_std * radius_squared)
    perturbed[:, _LENS, :3] += _SIGNED_SIGMAS * radial_std * (rotation[:, 1:] @ ray[1:])
    rays = rows[:, :3] / np.sqrt((rows[:, :3] ** 2).sum(axis=1, keepdims=True))
    return SigmaRays(rays, rows[:, 3:6], rows[:, 6])


def compute_error_radii_m(pose: Pose, focal_px: float, points_m: Array) -> tuple[float, float]:
    """Return the 95% radii of the total error and of the bias, from the sigma rays' end points."""
    shifts_m = _compute_shifts_m(points_m[:, :2])
    gnss_std_m = pose.receiver_error_m
    if gnss_std_m is None:
        gnss_std_m = error_budget.GNSS_BIAS_STD_M
    bias_m = np.vstack([shifts_m, math.hypot(gnss_std_m, pose.slip_m) * np.eye(2)])
    # Jitter of the gimbal and of the box moves the point as a tilt does.
    jitter_deg = math.degrees(get_ray_noise_rad(focal_px))
    tilt_stds_deg = np.array([[_get_pitch_std_deg(pose)], [error_budget.TILT_STD_DEG]])
    jitter_m = shifts_m[[_PITCH, _ROLL]] * jitter_deg / tilt_stds_deg
    gnss_noise_m = min(error_budget.NOISE_STD_M, gnss_std_m) * np.eye(2)
    return (
        error_budget.compute_radius_95_m(np.vstack([bias_m, jitter_m, gnss_noise_m])),
        error_budget.compute_radius_95_m(bias_m),
    )


def get_ray_noise_rad(focal_px: float) -> float:
    """Return the std of the direction to a box that is independent between views."""
    return math.hypot(
        math.radians(error_budget.NOISE_STD_DEG), error_budget.NOISE_STD_PX / focal_px
    )


def _get_yaw_std_deg(pose: Pose) -> float:
    """A compass error that the footage reveals counts in full, beyond the usual bias."""
    measured_deg = abs(pose.ground.yaw_error_deg) if pose.ground else 0.0
    excess_deg = max(measured_deg - _TOLERATED_YAW_ERROR_DEG, 0.0)
    return math.hypot(error_budget.YAW_STD_DEG, pose.swing_deg[0], excess_deg)


def _get_pitch_std_deg(pose: Pose) -> float:
    return math.hypot(error_budget.TILT_STD_DEG, pose.swing_deg[1])


def _compute_shifts_m(points_m: Array) -> Array:
    """Return each source's one-sigma shift: along its larger side, with the RMS of both."""
    positive, negative = (points_m[1:] - points_m[0]).reshape(2, _SOURCE_COUNT, 2) / _SIGMA_COUNT
    squares = np.stack([(positive**2).sum(axis=1), (negative**2).sum(axis=1)])
    larger = np.where((squares[0] >= squares[1])[:, None], positive, negative)
    return larger * np.sqrt(squares.mean(axis=0) / np.maximum(squares.max(axis=0), 1e-12))[:, None]
