"""Cluttered synthetic scenes of rendered people and distractors.

The real sets show mostly isolated blobs on plain terrain. Trained on them alone, a network misses
sharp figures in groups, behind wires or in front of walls.
"""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.imaging import body_renderer
from warmtrace.lab.simulate.texture import generate_fractal_noise, to_uint8
from warmtrace.lab.train.augmentation.distractors import render_distractor

_PERSON_ON_CANVAS_PX = 72
_LENGTH_RANGE_PX = (15, 62)
_MIN_DISTRACTOR_PX = 13  # smaller ones are indistinguishable from people
_POSTURES: tuple[body_renderer.Posture, ...] = (
    "walking",
    "standing",
    "sitting",
    "lying",
)


class SceneSynthesizer:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._noise = generate_fractal_noise(rng, (512, 512), 4, 24)

    def synthesize_scene(self, background: ImageArray) -> tuple[ImageArray, Boxes, Boxes]:
        """Return the image, its people, and ignore regions for those who are barely visible."""
        rng, side = self._rng, len(background)
        scene = background.reshape(side, side, -1).astype(np.float32)
        level = scene.mean((0, 1))
        gain = min(rng.uniform(1, 2.5), max(45 / (float(scene.std()) + 1), 1))
        scene = np.clip((scene - level) * gain + level + rng.normal(0, 15), 0, 255)
        length = np.exp(rng.uniform(*np.log(_LENGTH_RANGE_PX)))
        depression = np.radians(rng.uniform(5, 45) if rng.random() < 0.65 else rng.uniform(45, 85))
        self._draw_lines(scene, rng.poisson(2))
        for _ in range(rng.poisson(7)):
            size = max(length * rng.uniform(0.4, 1.5), _MIN_DISTRACTOR_PX)
            self._composite_sprite(
                scene, render_distractor(rng), rng.random(2) * side, size, is_distractor=True
            )

        contrast = np.exp(rng.uniform(np.log(40), np.log(190)))
        people: list[Array] = []
        visible_flags = []
        positions = self._sample_positions(side, length)
        for position in positions[np.argsort(positions[:, 1])]:  # far to near
            lying_probability = 0.08 if depression < np.radians(35) else 0.45
            posture = _POSTURES[
                3 if rng.random() < lying_probability else rng.choice(3, p=[0.65, 0.27, 0.08])
            ]
            body = body_renderer.render_body(rng, posture, rng.uniform(0, 2 * np.pi), depression)
            size = length * rng.uniform(0.88, 1.12)
            extent = np.array(cv2.boundingRect(body)[2:]) * size / _PERSON_ON_CANVAS_PX
            footprint = boxes.from_centers(position[None], extent)
            if (
                boxes.compute_intersection_areas(footprint, np.reshape(people, (-1, 4))).sum()
                < 0.3 * extent.prod()
            ):
                box, is_visible = self._composite_sprite(
                    scene, self._add_coat(body), position, size, contrast
                )
                people.append(box)
                visible_flags.append(is_visible)
        self._draw_lines(scene, rng.poisson(0.7))
        person_boxes = np.array(people)
        is_occluded = np.triu(boxes.compute_intersection_areas(person_boxes, person_boxes), 1).max(
            1
        ) > 0.65 * boxes.compute_areas(person_boxes)
        is_target = (
            np.array(visible_flags) & ~is_occluded & (boxes.get_sizes(person_boxes).max(1) >= 8)
        )
        return (
            to_uint8(scene).reshape(background.shape),
            person_boxes[is_target],
            person_boxes[~is_target],
        )

    def _sample_positions(self, side: int, length: float) -> Array:
        """Single people, and rows of two or three."""
        rng, positions = self._rng, []
        for _ in range(rng.integers(2, 5)):
            first = rng.uniform(0.6 * length, side - 0.6 * length, 2)
            positions.append(first)
            for step in range(1, rng.choice([1, 1, 2, 2, 3])):
                positions.append(
                    first + length * (rng.normal(0, 0.1, 2) + np.array([0.36 * step, 0]))
                )
        return np.minimum(positions, side - 0.3 * length)

    def _add_coat(self, body: Array) -> Array:
        """Winter clothes hide the gaps between arms and body."""
        thickness_px = int(self._rng.integers(1, 5))
        coat = cv2.dilate(
            (body == body_renderer.TORSO).view(np.uint8), np.ones((thickness_px + 2, thickness_px))
        )
        return np.where((body == 0) & (coat > 0), body_renderer.TORSO, body)

    def _composite_sprite(
        self,
        scene: Array,
        parts: Array,
        centre: Array,
        length_px: float,
        contrast: float = 0,
        is_distractor: bool = False,
    ) -> tuple[Array, bool]:
        """Return the box, and whether the sprite differs enough from the scene to be seen."""
        rng, is_color = self._rng, scene.shape[2] == 3
        scale = length_px / _PERSON_ON_CANVAS_PX * np.array([rng.uniform(0.8, 1.1), 1])
        sprite_size = np.maximum(body_renderer.CANVAS_PX * scale, 4).astype(int)
        corner = (centre - sprite_size / 2).astype(int)
        low, high = np.maximum(corner, 0), np.minimum(corner + sprite_size, len(scene))
        region = scene[low[1] : high[1], low[0] : high[0]]
        visible_slice = np.s_[
            low[1] - corner[1] : high[1] - corner[1], low[0] - corner[0] : high[0] - corner[0]
        ]

        appearance = body_renderer.sample_appearance(rng)
        x, y = rng.integers(0, len(self._noise) - body_renderer.CANVAS_PX, 2)
        noise = self._noise[y : y + body_renderer.CANVAS_PX, x : x + body_renderer.CANVAS_PX, None]
        if is_color:
            levels = (
                rng.permutation(appearance.colors[1:])[[0, 0, 1, 2, 3, 4]]
                if is_distractor
                else appearance.colors
            )
            intensity = levels[parts] * rng.uniform(0.5, 1.1) * (1 + rng.uniform(0.05, 0.3) * noise)
        else:
            levels = appearance.intensities.copy()
            if rng.random() < 0.4:  # insulated clothing is near air temperature
                levels[[body_renderer.TORSO, body_renderer.ARMS]] *= rng.uniform(0.1, 0.8)
            contrast = (
                rng.uniform(30, 170) * rng.choice([1, 1, -0.6]) if is_distractor else contrast
            )
            texture = levels[parts][..., None] + rng.uniform(0.02, 0.16) * noise
            intensity = np.median(region) + contrast * texture
        sigma = rng.uniform(0.3, 0.8)
        mask = (parts > 0)[..., None].astype(np.float32)
        alpha, intensity = (
            cv2.GaussianBlur(
                cv2.resize(plane, sprite_size.tolist(), interpolation=cv2.INTER_AREA), (3, 3), sigma
            ).reshape(sprite_size[1], sprite_size[0], -1)[visible_slice]
            for plane in (mask, (mask * intensity).astype(np.float32))
        )
        delta = np.clip(region * (1 - alpha) + intensity, 0, 255) - region
        min_delta = max(18, 0.8 * float(region.std((0, 1)).mean()))
        region += delta
        left, top, width, height = cv2.boundingRect(parts)
        box = np.array([left, top, left + width, top + height]) * np.tile(
            sprite_size / body_renderer.CANVAS_PX, 2
        )
        # Labellers leave about a pixel round a person.
        box += np.tile(corner, 2) + np.array([-1, -1, 1, 1])
        return box, np.abs(delta).max(2).sum() > min_delta * (alpha.sum() + 1)

    def _draw_lines(self, scene: Array, count: int) -> None:
        """Wires, kerbs, poles and trunks."""
        rng, side = self._rng, len(scene)
        for _ in range(count):
            angle = np.pi / 2 + rng.normal(0, 0.06 if rng.random() < 0.4 else 1)
            half_extent = rng.uniform(0.3, 1) * side * np.array([np.cos(angle), np.sin(angle)])
            endpoints = (rng.random(2) * side + [[-1], [1]] * half_extent).astype(int).tolist()
            mask = cv2.line(
                np.zeros((side, side), np.uint8),
                *endpoints,
                (255,),
                int(rng.choice([1, 1, 1, 2, 3])),
                cv2.LINE_AA,
            )
            color = rng.uniform(0, 255) + rng.normal(0, 10, scene.shape[2])
            pixels = np.nonzero(mask)
            scene[pixels] += (
                (color - scene[pixels]) * mask[pixels][:, None] * (rng.uniform(0.4, 1) / 255)
            )
