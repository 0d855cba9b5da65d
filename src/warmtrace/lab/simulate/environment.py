"""The ground and the weather conditions of a simulated flight."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from warmtrace.core.types import Array, Homography
from warmtrace.lab.simulate.texture import GroundTexture, generate_ground_texture

PX_PER_M = 10.0
_MAX_SIDE_M = 280  # beyond this the ground is mirrored, so that long flights cost no more

Tree = tuple[float, float, float]
"""Meters east and north, and the crown's radius."""


@dataclass(frozen=True)
class Condition:
    sunshine: float = 0.2  # 0 to 1: how much rocks and crowns are warmed
    body_contrast: float = 125.0  # gray levels by which skin is warmer than the ground
    light: float = 1.0  # the visible camera's exposure
    smoke: float = 0.0  # the opacity of smoke in the visible image


DAY = Condition()
NIGHT = Condition(light=0.012)
HOT_DAY = Condition(sunshine=1.0, body_contrast=5.0)
SMOKE = Condition(body_contrast=105.0, smoke=0.985)


@dataclass(frozen=True)
class Environment:
    """A rectangle of ground. Trees are part of its texture: they occlude but have no parallax."""

    west_m: float
    north_m: float
    width_m: float
    depth_m: float
    trees: tuple[Tree, ...]
    seed: int

    @property
    def texture_to_ground(self) -> Homography:
        step = 1 / PX_PER_M
        return np.array([[step, 0, self.west_m], [0, -step, self.north_m], [0, 0, 1]])

    def get_texture(self, sunshine: float) -> GroundTexture:
        """Return the texture. `sunshine` changes its temperatures, not its layout."""
        return _render_texture(self, sunshine)


def generate_environment(
    ground_points: Array, clearings: Array, trees: tuple[Tree, ...], tree_cover: float, seed: int
) -> Environment:
    """Cover `ground_points`, with `trees` and with random trees that avoid `clearings`."""
    low = np.floor(np.maximum(ground_points.min(0), np.median(ground_points, 0) - _MAX_SIDE_M / 2))
    size = np.ceil(np.minimum(ground_points.max(0) - low, _MAX_SIDE_M))
    rng = np.random.default_rng((seed, 4))
    count = rng.poisson(tree_cover * size.prod() / 28)
    random_trees = np.column_stack(
        [low + rng.random((count, 2)) * size, rng.uniform(1.8, 4, count)]
    )
    # Fold the clearings as the ground is mirrored, so that no mirrored tree occludes anyone.
    folded = low + size - np.abs((clearings - low) % (2 * size) - size)
    kept = [
        t for t in random_trees if np.hypot(*(folded - t[:2]).T).min(initial=99) > 1.2 * t[2] + 2
    ]
    return Environment(
        low[0], low[1] + size[1], size[0], size[1], (*trees, *map(tuple, kept)), seed
    )


@lru_cache(4)
def _render_texture(environment: Environment, sunshine: float) -> GroundTexture:
    shape = (int(environment.depth_m * PX_PER_M), int(environment.width_m * PX_PER_M))
    ground = generate_ground_texture(
        np.random.default_rng((environment.seed, 5)), shape, PX_PER_M, 0, sunshine
    )
    forest = generate_ground_texture(
        np.random.default_rng((environment.seed, 6)), (256, 256), PX_PER_M, 30, sunshine
    )
    rng, angles = np.random.default_rng((environment.seed, 7)), np.linspace(0, 2 * np.pi, 40)
    for east, north, radius in environment.trees:
        center = np.array([east - environment.west_m, environment.north_m - north])
        radii = radius * rng.uniform(0.82, 1.15, (len(angles), 1))
        outline = (center + radii * np.column_stack([np.cos(angles), np.sin(angles)])) * PX_PER_M
        cv2.fillPoly(ground.canopy, [outline.astype(np.int32)], (255,), cv2.LINE_AA)
    rows, columns = np.nonzero(ground.canopy)
    alpha = ground.canopy[rows, columns] / np.float32(255)
    for texture, foliage in (ground.thermal, forest.thermal), (ground.visible, forest.visible):
        crown, soil = foliage[rows % 256, columns % 256].T, texture[rows, columns].T
        texture[rows, columns] = (alpha * crown + (1 - alpha) * soil).T
    return ground
