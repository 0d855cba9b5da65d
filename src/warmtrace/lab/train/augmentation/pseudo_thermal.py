"""Thermal-like images from visible ones, whose sets hold more postures and more wilderness."""

import cv2
import numpy as np

from warmtrace.lab.simulate.texture import to_uint8
from warmtrace.lab.train.augmentation.cutouts import extract_cutout
from warmtrace.lab.train.augmentation.sample import Sample

_SCALE_RANGE = (0.45, 0.8)
_BACKGROUND_STD_RANGE = (10, 45)  # gray levels
_PERSON_CONTRAST_RANGE = (45, 170)  # gray levels above the surrounding ground


def convert_to_pseudo_thermal(rng: np.random.Generator, sample: Sample) -> Sample:
    """Sunlit and bare ground becomes warm, and people warmer.

    A person whose silhouette cannot be separated becomes an ignore region.
    """
    lightness, redness, _ = cv2.split(cv2.cvtColor(sample.image, cv2.COLOR_BGR2Lab))
    heat = lightness * np.float32(rng.uniform(-0.3, 1)) + redness * np.float32(rng.uniform(0.5, 4))
    diffused = cv2.GaussianBlur(heat, (0, 0), rng.uniform(2, 6))
    heat = cv2.addWeighted(heat, sharpness := rng.uniform(0.3, 1), diffused, 1 - sharpness, 0)
    gain = rng.uniform(*_BACKGROUND_STD_RANGE) / (heat.std() + 1)
    heat = ((heat - heat.mean()) * gain + rng.uniform(60, 130)).astype(np.float32)
    is_separated = np.zeros(len(sample.people), bool)
    for index, box in enumerate(sample.people):
        if cutout := extract_cutout(sample.image, box):
            background, texture = heat[cutout.region], lightness[cutout.region].astype(np.float32)
            texture = (texture - texture.mean()) / (texture.std() + 1) * rng.uniform(-0.2, 0.2)
            level = np.median(background) + rng.uniform(*_PERSON_CONTRAST_RANGE) * (1 + texture)
            background += cutout.alpha * (level - background)
            is_separated[index] = True
    scale = rng.uniform(*_SCALE_RANGE)
    heat = cv2.resize(heat, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = to_uint8(cv2.GaussianBlur(heat, (0, 0), rng.uniform(0.3, 0.9)))
    ignored = np.vstack([sample.ignored, sample.people[~is_separated]])
    return Sample(image, scale * sample.people[is_separated], scale * ignored)
