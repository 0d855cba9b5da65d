"""Random batches of the verifier's crops: people, and the proposal network's false positives."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.detection.proposal import ProposalNetwork
from warmtrace.detection.verifier import CROP_PX, compute_crop_side
from warmtrace.lab.train.augmentation.geometric import warp_crop
from warmtrace.lab.train.augmentation.photometric import apply_camera_effects
from warmtrace.lab.train.augmentation.sample import Sample
from warmtrace.lab.train.networks.batch import Batch, clip_labels, create_batch
from warmtrace.lab.train.networks.mining import HardNegatives

_POSITIVE_FRACTION = 0.38
_LOG_SCALE_STD, _CENTER_STD_PX = 0.15, 1.5  # the error of a proposal, in the crop
_PHOTOMETRIC_PROBABILITY = 0.5


class VerifierSampler:
    def __init__(
        self,
        rng: np.random.Generator,
        datasets: list[list[Sample]],
        weights: list[float],
        proposal: ProposalNetwork,
    ) -> None:
        self._rng, self._weights = rng, np.array(weights) / sum(weights)
        self._people = [[(s, box) for s in samples for box in s.people] for samples in datasets]
        self._negatives = [HardNegatives(proposal, samples) for samples in datasets]
        self._datasets = datasets

    def sample_batch(self, count: int) -> Batch:
        return create_batch([self._sample_crop() for _ in range(count)])

    def _sample_crop(self) -> Sample:
        rng = self._rng
        index = rng.choice(len(self._weights), p=self._weights)
        people, negatives, samples = (
            self._people[index],
            self._negatives[index],
            self._datasets[index],
        )
        if people and rng.random() < _POSITIVE_FRACTION:
            sample, box = people[rng.integers(len(people))]
        elif negatives:
            sample, box = negatives.sample_box(rng)
        else:
            sample = samples[rng.integers(len(samples))]
            box = np.tile(rng.random(2) * sample.image.shape[1::-1], 2)
        scale = CROP_PX / compute_crop_side(box) * np.exp(rng.normal(0, _LOG_SCALE_STD))
        center = boxes.get_centers(box) + rng.normal(0, _CENTER_STD_PX, 2) / scale
        crop = warp_crop(rng, sample, center, scale, CROP_PX, cv2.BORDER_REPLICATE)
        image = apply_camera_effects(rng, crop.image, _PHOTOMETRIC_PROBABILITY)
        return clip_labels(image, crop.people, crop.ignored)
