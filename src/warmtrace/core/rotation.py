"""Yaw, pitch and roll, applied in that order.

The world's axes are north, east, down; a camera's or airframe's are forward, right, down.
"""

import math

import numpy as np

from warmtrace.core.types import Array

EulerAngles = tuple[float, float, float]  # yaw, pitch, roll in degrees


def wrap_degrees(degrees: float) -> float:
    """Wrap an angle to the range from -180 to 180."""
    return degrees if -180 <= degrees <= 180 else (degrees + 180) % 360 - 180


def euler_to_matrix(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Array:
    """Return the matrix that rotates a vector from body axes to world axes."""
    yaw, pitch, roll = math.radians(yaw_deg), math.radians(pitch_deg), math.radians(roll_deg)
    cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
    sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def matrix_to_euler(matrix: Array) -> EulerAngles:
    cos_pitch = math.hypot(matrix[0, 0], matrix[1, 0])
    pitch = math.atan2(-matrix[2, 0], cos_pitch)
    if cos_pitch < 1e-5:  # straight down, yaw and roll are the same rotation (gimbal lock)
        yaw, roll = math.atan2(-matrix[0, 1], matrix[1, 1]), 0.0
    else:
        yaw, roll = math.atan2(matrix[1, 0], matrix[0, 0]), math.atan2(matrix[2, 1], matrix[2, 2])
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def compose_euler(outer: EulerAngles, inner: EulerAngles) -> EulerAngles:
    """Return the attitude of a camera rotated by `inner` on a body whose attitude is `outer`."""
    return matrix_to_euler(euler_to_matrix(*outer) @ euler_to_matrix(*inner))


def quaternion_to_euler(w: float, x: float, y: float, z: float) -> EulerAngles | None:
    norm_squared = w * w + x * x + y * y + z * z
    if not 0.5 < norm_squared < 2:  # autopilots send zeros or NaN for "unknown"
        return None
    matrix = [
        [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
    ]
    return matrix_to_euler(np.array(matrix) / norm_squared)
