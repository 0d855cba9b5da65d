"""Random batches of the proposal network's crops."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.lab.simulate.texture import (
    add_sunlit_conifers,
    generate_fractal_noise,
    generate_ground_texture,
)
from warmtrace.lab.train.augmentation.copy_paste import SpritePaster
from warmtrace.lab.train.augmentation.cutouts import Cutout, extract_cutout
from warmtrace.lab.train.augmentation.geometric import warp_crop
from warmtrace.lab.train.augmentation.photometric import apply_camera_effects, draw_overlay
from warmtrace.lab.train.augmentation.sample import NO_BOXES, Sample
from warmtrace.lab.train.augmentation.synthetic_scenes import SceneSynthesizer
from warmtrace.lab.train.networks.batch import Batch, clip_labels, create_batch
from warmtrace.lab.train.networks.mining import HardNegatives

_CROP_PX = 256
_RESCALED_RANGE_PX = (7, 90)
_SCALE_RANGE = (0.3, 2.4)
_CUTOUT_IMAGE_COUNT = 1500  # per set
_BACKGROUND_POOL_SIZE = 24
# Probabilities per crop or mosaic tile.
_MOSAIC, _CENTERED_ON_PERSON, _RESCALED, _GENERATED_BACKGROUND = 0.7, 0.52, 0.2, 0.15
_SYNTHETIC_SCENE, _OVERLAY, _PASTED_IF_EMPTY, _PASTED = 0.15, 0.1, 0.5, 0.1
_SHADOWS, _PHOTOMETRIC = 0.15, 0.55
_HARD_NEGATIVE = 0.6  # of the tiles that are not centered on a person


class CropSampler:
    def __init__(
        self,
        rng: np.random.Generator,
        datasets: list[list[Sample]],
        weights: list[float],
        synthetic_scenes: bool,
    ) -> None:
        self._rng, self._datasets, self._weights = rng, datasets, np.array(weights) / sum(weights)
        self._is_color = datasets[0][0].image.ndim == 3
        # The square root keeps crowds from dominating.
        self._person_cdfs = [np.cumsum([len(s.people) ** 0.5 for s in d]) for d in datasets]
        self._paster = SpritePaster(rng, _collect_cutouts(datasets), self._is_color)
        self._synthesizer = SceneSynthesizer(rng) if synthetic_scenes else None
        self._shadow_noise = generate_fractal_noise(rng, (2 * _CROP_PX, 2 * _CROP_PX), 6, 60)
        self._negatives: list[HardNegatives] = []
        self._backgrounds: list[Sample] = []

    def mine_hard_negatives(self, network: ProposalNetwork) -> None:
        """From now on, center some crops on the false positives of `network`."""
        self._negatives = [HardNegatives(network, samples) for samples in self._datasets]

    def sample_batch(self, count: int) -> Batch:
        return create_batch([self.sample_crop() for _ in range(count)])

    def sample_crop(self) -> Sample:
        """One crop, or a 2x2 mosaic."""
        if self._rng.random() > _MOSAIC:
            return self._sample_tile(_CROP_PX)
        tiles = [self._sample_tile(_CROP_PX // 2) for _ in range(4)]
        offsets = _CROP_PX // 2 * np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], 2)
        return Sample(
            np.vstack([np.hstack([tile.image for tile in row]) for row in (tiles[:2], tiles[2:])]),
            np.vstack([tile.people + offset for tile, offset in zip(tiles, offsets, strict=True)]),
            np.vstack([tile.ignored + offset for tile, offset in zip(tiles, offsets, strict=True)]),
        )

    def _sample_tile(self, side: int) -> Sample:
        rng = self._rng
        sample, center, scale = self._sample_location(side)
        size = np.array(sample.image.shape[1::-1])
        margin = np.minimum(0.95 * side / 2 / scale, size / 2)
        center = np.clip(center, margin, size - margin)
        crop = warp_crop(rng, sample, center, scale, side, cv2.BORDER_CONSTANT)
        image, people, ignored = crop.image, crop.people, crop.ignored
        is_empty = len(people) == 0
        if self._synthesizer and is_empty and side < _CROP_PX and rng.random() < _SYNTHETIC_SCENE:
            image, people, low_contrast = self._synthesizer.synthesize_scene(image)
            ignored = np.vstack([ignored, low_contrast])
        elif is_empty and rng.random() < _OVERLAY:
            draw_overlay(rng, image)
        elif rng.random() < (_PASTED_IF_EMPTY if is_empty else _PASTED):
            for _ in range(rng.integers(1, 3 + side // 96)):
                people = self._paster.paste_sprite(image, people)
        if self._is_color and rng.random() < _SHADOWS:
            x, y = rng.integers(0, _CROP_PX, 2)
            shadow = np.clip(4 * self._shadow_noise[y : y + side, x : x + side], 0, 1)
            gain = rng.uniform(1, 1.4) * (1 - rng.uniform(0.3, 0.7) * shadow)
            image = cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)
        return clip_labels(apply_camera_effects(rng, image, _PHOTOMETRIC), people, ignored)

    def _sample_location(self, side: int) -> tuple[Sample, Array, float]:
        """Return a sample, a crop center in it, and a scale factor."""
        rng = self._rng
        index = rng.choice(len(self._datasets), p=self._weights)
        samples, cdf = self._datasets[index], self._person_cdfs[index]
        if rng.random() < _CENTERED_ON_PERSON and cdf[-1] > 0:
            sample = samples[np.searchsorted(cdf, rng.random() * cdf[-1], "right")]
            box = sample.people[rng.integers(len(sample.people))]
            length = max(boxes.get_sizes(box).max(), 1)
            min_length, max_length = _RESCALED_RANGE_PX[0], min(_RESCALED_RANGE_PX[1], side / 2)
            new_length = length * np.exp(rng.normal(0, 0.2))
            if rng.random() < _RESCALED or new_length > max_length:
                new_length = np.exp(rng.uniform(np.log(min_length), np.log(max_length)))
            scale = float(np.clip(new_length / length, *_SCALE_RANGE))
            return (
                sample,
                boxes.get_centers(box) + rng.uniform(-0.42, 0.42, 2) * side / scale,
                scale,
            )
        if self._negatives and self._negatives[index] and rng.random() < _HARD_NEGATIVE:
            sample, box = self._negatives[index].sample_box(rng)
            center = boxes.get_centers(box) + rng.uniform(-0.35, 0.35, 2) * side
            return sample, center, float(np.exp(rng.normal(0, 0.15)))
        is_generated = rng.random() < _GENERATED_BACKGROUND
        sample = self._sample_background() if is_generated else samples[rng.integers(len(samples))]
        is_downscaled = side < _CROP_PX and rng.random() < 0.5  # as in the image pyramid
        scale = rng.uniform(0.2, 0.7) if is_downscaled else np.exp(rng.normal(0.03, 0.3))
        return sample, rng.random(2) * sample.image.shape[1::-1], float(scale)

    def _sample_background(self) -> Sample:
        """Generation is slow, so backgrounds come from a pool that is renewed gradually."""
        rng = self._rng
        if not self._backgrounds or rng.random() < 1 / len(self._backgrounds):
            px_per_m, tree_cover = rng.uniform(6, 20), rng.uniform(0, 1.2)
            ground = generate_ground_texture(rng, (320, 320), px_per_m, tree_cover, rng.random())
            image = ground.visible if self._is_color else ground.thermal
            if not self._is_color and rng.random() < 0.6:
                add_sunlit_conifers(rng, image)
            if not self._is_color and rng.random() < 0.4:
                cv2.normalize(image, image, 0, 255, cv2.NORM_MINMAX)
            self._backgrounds.append(Sample(image, NO_BOXES, NO_BOXES))
            del self._backgrounds[:-_BACKGROUND_POOL_SIZE]
        return self._backgrounds[rng.integers(len(self._backgrounds))]


def _collect_cutouts(datasets: list[list[Sample]]) -> list[Cutout]:
    """At most two per image, so that crowds do not dominate."""
    return [
        cutout
        for samples in datasets
        for sample in samples[:: len(samples) // _CUTOUT_IMAGE_COUNT + 1]
        for box in sample.people[np.argsort(-boxes.compute_areas(sample.people))[:2]]
        if (cutout := extract_cutout(sample.image, box))
    ]
