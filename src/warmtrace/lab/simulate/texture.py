"""Procedural top-down ground texture: soil, grass or snow, with paths, rocks, logs and trees."""

from dataclasses import dataclass

import cv2
import numpy as np

from warmtrace.core.types import Array, ImageArray

_TINT_STD_BGR = np.array([3, 3, 9], np.float32)
_SOILS_BGR = [(70, 125, 95), (85, 140, 140), (95, 120, 145), (120, 125, 125), (225, 220, 215)]


@dataclass(frozen=True)
class GroundTexture:
    thermal: ImageArray
    visible: ImageArray
    canopy: ImageArray  # 255 where a tree crown occludes the ground


def generate_fractal_noise(
    rng: np.random.Generator, shape: tuple[int, ...], min_scale_px: float, max_scale_px: float
) -> Array:
    """Return noise of zero mean and unit std, with octaves between the two scales."""
    total = np.zeros((2, 2), np.float32)
    cell, weight = max_scale_px, 1.0
    while True:
        size = (int(shape[1] / cell) + 2, int(shape[0] / cell) + 2)
        total = cv2.resize(total, size, interpolation=cv2.INTER_CUBIC)
        total += weight * rng.standard_normal(total.shape, np.float32)
        cell, weight = cell / 1.9, weight * 0.72
        if cell < min_scale_px:
            break
    total = cv2.resize(total, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
    return (total - total.mean()) / (total.std() + 1e-6)


def generate_ground_texture(
    rng: np.random.Generator,
    shape: tuple[int, int],
    px_per_m: float,
    tree_cover: float = 0.12,
    sunshine: float = 0.3,
) -> GroundTexture:
    """`sunshine`, from 0 to 1, warms rocks and crowns to the temperature of a body."""
    area_m2 = shape[0] * shape[1] / px_per_m**2
    relief = generate_fractal_noise(rng, shape, 2, 12 * px_per_m)
    grain = generate_fractal_noise(rng, shape, 1.5, 0.8 * px_per_m)
    thermal = 85 + (7 + 10 * sunshine) * relief + (2 + 5 * sunshine) * grain
    soil = np.array(_SOILS_BGR[rng.choice(5, p=[0.4, 0.25, 0.15, 0.12, 0.08])], np.float32)
    tint = generate_fractal_noise(rng, shape, 8, 8 * px_per_m)[..., None] * _TINT_STD_BGR
    color = soil * (1 + 0.09 * relief + 0.07 * grain)[..., None] + tint

    def blend_layer(mask: Array, layer_thermal: Array, layer_color: Array) -> None:
        alpha = cv2.GaussianBlur(mask, (3, 3), 0)
        pixels = np.nonzero(alpha)
        opacity = alpha[pixels] / np.float32(255)
        thermal[pixels] += opacity * (layer_thermal[pixels] - thermal[pixels])
        color[pixels] += opacity[:, None] * (layer_color[pixels] - color[pixels])

    def sample_point() -> Array:
        return rng.uniform(0, 1, 2) * shape[::-1]

    mask = np.zeros(shape, np.uint8)
    for _ in range(rng.poisson(area_m2 / 2500)):  # paths
        angles = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.15, 60))
        path = sample_point() + 2 * px_per_m * np.cumsum(np.c_[np.cos(angles), np.sin(angles)], 0)
        cv2.polylines(mask, [path.astype(np.int32)], False, (255,), int(1.5 * px_per_m) + 1)
    blend_layer(mask, thermal + 14, 0.4 * color + np.array([80, 90, 100], np.float32))

    mask = np.zeros(shape, np.uint8)
    for _ in range(rng.poisson(area_m2 / 160)):  # rocks
        corners = sample_point() + rng.normal(0, rng.uniform(0.5, 1.1) * px_per_m, (9, 2))
        cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), (rng.uniform(90, 255),))
    for _ in range(rng.poisson(area_m2 / 700)):  # fallen trunks
        start, angle = sample_point(), rng.uniform(0, 7)
        end = start + rng.uniform(4, 10) * px_per_m * np.array([np.cos(angle), np.sin(angle)])
        ends = np.array([start, end], np.int32)
        cv2.polylines(mask, [ends], False, (160,), int(0.3 * px_per_m) + 1)
    stone = np.repeat((150 + 16 * grain)[..., None], 3, axis=2)
    blend_layer(mask, thermal + 25 + 70 * sunshine + 4 * grain, stone)

    crowns = np.zeros(shape, np.uint8)
    for _ in range(rng.poisson(tree_cover * area_m2 / 28)):
        radius = int(rng.uniform(1.8, 4) * px_per_m)
        cv2.circle(crowns, sample_point().astype(int).tolist(), radius, (255,), -1)
    leaves = generate_fractal_noise(rng, shape, 2, 1.2 * px_per_m)
    dome = cv2.blur(crowns, (int(2 * px_per_m) + 1,) * 2) / np.float32(255)
    canopy = ((dome > 0.1) & (dome + 0.2 * leaves > 0.45)).astype(np.uint8) * 255
    sunlight = np.maximum(leaves, 0) ** 1.5 * dome
    green = np.array([45, 85, 50], np.float32) * (1 + 0.25 * leaves)[..., None]
    blend_layer(canopy, 70 + 6 * leaves + sunshine * (25 + 35 * sunlight), green)
    return GroundTexture(to_uint8(thermal), to_uint8(color), canopy)


def add_sunlit_conifers(rng: np.random.Generator, thermal: ImageArray) -> None:
    """Draw warm radial branches in place: hard negatives that resemble limbs."""
    branches = np.zeros_like(thermal)

    def draw_branch(start: Array, angle: float, length: float, depth: int) -> None:
        end = start + length * np.array([np.cos(angle), np.sin(angle)])
        line = np.array([start, end], np.int32)
        cv2.polylines(branches, [line], False, (rng.uniform(70, 255),), 1 + depth // 2, cv2.LINE_AA)
        for _ in range(4 if depth else 0):
            branch_point = start + rng.uniform(0.3, 1) * (end - start)
            draw_branch(
                branch_point, angle + rng.normal(0, 0.7), length * rng.uniform(0.2, 0.45), depth - 1
            )

    for _ in range(rng.integers(3, 12)):
        trunk, radius = rng.random(2) * thermal.shape[::-1], 12 * 9 ** rng.random()
        mean_angle, angle_std = rng.uniform(0, 7), rng.uniform(0.5, 3)
        for _ in range(rng.integers(6, 16) + int(radius / 5)):
            depth = int(rng.integers(1, 3)) + (radius > 60)
            draw_branch(
                trunk, mean_angle + rng.normal(0, angle_std), radius * rng.uniform(0.4, 1), depth
            )
    modulation = np.clip(0.7 + 0.35 * generate_fractal_noise(rng, thermal.shape, 2, 12), 0, None)
    glow = cv2.GaussianBlur(branches * modulation, (0, 0), rng.uniform(0.6, 1.8))
    thermal[:] = to_uint8(thermal * rng.uniform(0.3, 1) + glow * rng.uniform(0.2, 0.8))


def to_uint8(image: Array) -> ImageArray:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
