"""Copy-paste augmentation: real cutouts, rendered people and distractors on any background."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.imaging import body_renderer
from warmtrace.lab.simulate.texture import generate_fractal_noise, to_uint8
from warmtrace.lab.train.augmentation.cutouts import Cutout
from warmtrace.lab.train.augmentation.distractors import render_distractor

_POSTURES: tuple[body_renderer.Posture, ...] = ("lying", "walking", "standing", "sitting")
_POSTURE_PROBABILITIES = (0.5, 0.2, 0.08, 0.22)
_BODY_POOL_SIZE = 200
_BODY_LENGTH_PX = 72  # on the renderer's canvas
_MIN_CUTOUT_COUNT = 20
_DISTRACTOR_PROBABILITY, _CUTOUT_PROBABILITY, _OCCLUSION_PROBABILITY = 0.33, 0.62, 0.22
_GROUP_PROBABILITY = 0.3  # of placing a sprite right beside someone
_MIN_CHANGE_COLOR, _MIN_CHANGE_THERMAL = 30, 14  # mean gray levels, for a sprite to be visible


class SpritePaster:
    def __init__(self, rng: np.random.Generator, cutouts: list[Cutout], is_color: bool) -> None:
        self._rng, self._cutouts, self._is_color = rng, cutouts, is_color
        self._noise = generate_fractal_noise(rng, (512, 512), 2, 9)
        self._bodies: list[Array] = []

    def paste_sprite(self, image: ImageArray, people: Boxes) -> Boxes:
        """Paste one sprite into `image`, if it fits and is visible. Return the updated `people`."""
        rng = self._rng
        is_distractor = rng.random() < _DISTRACTOR_PROBABILITY
        has_cutouts = len(self._cutouts) >= _MIN_CUTOUT_COUNT
        if not is_distractor and has_cutouts and rng.random() < _CUTOUT_PROBABILITY:
            alpha, intensity = self._warp_cutout()
        else:
            alpha, intensity = self._render_sprite(is_distractor)
        side = len(alpha)
        left, top, width, height = cv2.boundingRect((alpha > 0.3).view(np.uint8))
        if side >= len(image) or width == 0:
            return people
        x, y = self._sample_corner(people, side, len(image), np.array([width, height]))
        # Labellers leave about one pixel of margin.
        box = np.array([[x + left - 1.0, y + top - 1, x + left + width + 1, y + top + height + 1]])
        min_areas = np.minimum(boxes.compute_areas(people), boxes.compute_areas(box))
        if (boxes.compute_intersection_areas(box, people) > 0.25 * min_areas).any():
            return people
        region = image[y : y + side, x : x + side]
        pasted = self._blend_sprite(region.astype(np.float32), alpha, intensity)
        mean_change = np.atleast_3d(cv2.absdiff(pasted, region)).max(2).sum() / alpha.sum()
        min_change = _MIN_CHANGE_COLOR if self._is_color else _MIN_CHANGE_THERMAL
        if mean_change < max(min_change, 1.1 * region.std((0, 1)).mean()):
            return people
        region[:] = pasted
        return people if is_distractor else np.vstack([people, box])

    def _sample_corner(self, people: Boxes, side: int, image_side: int, extent: Array) -> Array:
        rng = self._rng
        if not (len(people) and rng.random() < _GROUP_PROBABILITY):
            return rng.integers(0, image_side - side, 2)
        neighbor, angle = people[-1], rng.uniform(0, 2 * np.pi)
        distance = (boxes.get_sizes(neighbor) + extent) / 2 * rng.uniform(0.8, 1.3)
        center = boxes.get_centers(neighbor) + distance * np.array([np.cos(angle), np.sin(angle)])
        return np.clip(center - side / 2, 0, image_side - side).astype(int)

    def _blend_sprite(self, background: Array, alpha: Array, intensity: Array) -> ImageArray:
        rng, side = self._rng, len(alpha)
        if self._is_color:
            delta = intensity - alpha[..., None] * background
        else:
            contrast = max(np.exp(rng.uniform(np.log(30), np.log(190))), 3 * background.std())
            delta = alpha * (background.mean() - background) + intensity * contrast
        if rng.random() < _OCCLUSION_PROBABILITY:
            x, y = rng.integers(0, len(self._noise) - side, 2)
            foliage = self._noise[y : y + side, x : x + side]
            visibility = np.clip((rng.uniform(0.3, 1.2) - foliage) * 2, 0, 1)
            delta *= visibility[..., None] if self._is_color else visibility
        return to_uint8(background + delta)

    def _warp_cutout(self) -> tuple[Array, Array]:
        rng = self._rng
        cutout = self._cutouts[rng.integers(len(self._cutouts))]
        side = int(1.5 * max(cutout.alpha.shape))
        center = (np.array(cutout.alpha.shape[::-1]) - 1) / 2
        angle = rng.uniform(0, 360) * (rng.random() < 0.6)
        matrix = cv2.getRotationMatrix2D(center.tolist(), angle, rng.uniform(0.55, 1.2))
        matrix[:, 2] += side / 2 - center
        alpha = cv2.warpAffine(cutout.alpha, matrix, (side, side))
        return alpha, cv2.warpAffine(cutout.intensity, matrix, (side, side))

    def _sample_body(self) -> Array:
        """Rendering is slow, so bodies come from a pool that is renewed gradually."""
        rng = self._rng
        if len(self._bodies) < _BODY_POOL_SIZE or rng.random() < 0.2:
            posture = _POSTURES[rng.choice(len(_POSTURES), p=_POSTURE_PROBABILITIES)]
            depression = np.radians(rng.uniform(35 if posture == "lying" else 15, 90))
            body = body_renderer.render_body(rng, posture, rng.uniform(0, 2 * np.pi), depression)
            self._bodies = [*self._bodies[-_BODY_POOL_SIZE:], body]
        return self._bodies[rng.integers(len(self._bodies))]

    def _render_sprite(self, is_distractor: bool) -> tuple[Array, Array]:
        """Return alpha and premultiplied intensity. Distractors are shaded as people are."""
        rng = self._rng
        parts = render_distractor(rng) if is_distractor else self._sample_body()
        appearance, (x, y) = body_renderer.sample_appearance(rng), rng.integers(0, 400, 2)
        noise = cv2.resize(self._noise[y : y + 24, x : x + 24], parts.shape)
        texture = 1 + rng.uniform(0.03, 0.22) * noise
        if self._is_color:
            intensity = appearance.colors[parts] * (texture * rng.uniform(0.5, 1.1))[..., None]
        else:
            levels = appearance.intensities.copy()
            if rng.random() < 0.35:  # insulated clothing is near air temperature
                levels[[body_renderer.TORSO, body_renderer.ARMS]] *= rng.uniform(0.15, 0.8)
            intensity = levels[parts] * texture
        length_px = np.exp(rng.uniform(np.log(16 if is_distractor else 11), np.log(70)))
        size = (round(length_px * body_renderer.CANVAS_PX / _BODY_LENGTH_PX),) * 2
        sigma = rng.uniform(0.35, 1.0) * max(length_px / 30, 1) ** 0.7
        alpha, intensity = (
            cv2.GaussianBlur(
                cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA),
                (0, 0),
                sigma,
            )
            for plane in (parts > 0, intensity)
        )
        return alpha, intensity
