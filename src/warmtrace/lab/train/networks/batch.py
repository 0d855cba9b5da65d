"""Conversion of labeled crops to tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.detection.predictions import STRIDE
from warmtrace.detection.preprocessing import compute_local_contrast
from warmtrace.lab.train.augmentation.sample import Sample

_MAX_TARGETS = 48
_PERSON_RANGE_PX = (5, 110)
_MIN_VISIBLE_FRACTION = 0.5


class Batch(NamedTuple):
    planes: Tensor  # the networks' input
    targets: Tensor  # boxes, padded with zeros
    valid: Tensor  # for each cell: 0 in ignore regions


def clip_labels(image: ImageArray, people: Boxes, ignored: Boxes) -> Sample:
    """People who are mostly truncated, or outside the size range, become ignore regions."""
    side = len(image)
    clipped, length = boxes.clip_to_image(people, side, side), boxes.get_sizes(people).max(1)
    is_target = boxes.compute_areas(clipped) > _MIN_VISIBLE_FRACTION * boxes.compute_areas(people)
    is_target &= (length >= _PERSON_RANGE_PX[0]) & (length <= _PERSON_RANGE_PX[1])
    ignored = np.vstack([boxes.clip_to_image(ignored, side, side), clipped[~is_target]])
    return Sample(image, clipped[is_target], ignored)


def create_batch(crops: list[Sample]) -> Batch:
    """The planes are channels-last, which torch's CPU kernels prefer."""
    planes = torch.from_numpy(np.array([compute_local_contrast(crop.image) for crop in crops]))
    target_count = min(max(1, *(len(crop.people) for crop in crops)), _MAX_TARGETS)
    targets, valid = zip(*(_encode_targets(crop, target_count) for crop in crops), strict=True)
    return Batch(
        planes.contiguous(memory_format=torch.channels_last),
        torch.from_numpy(np.array(targets)),
        torch.from_numpy(np.array(valid)),
    )


def _encode_targets(crop: Sample, target_count: int) -> tuple[Array, Array]:
    targets = np.zeros((target_count, 4), np.float32)
    targets[: len(crop.people)] = crop.people[:target_count]
    valid = np.ones((len(crop.image) // STRIDE,) * 2, np.uint8)
    for left, top, right, bottom in np.vstack([crop.ignored, crop.people[target_count:]]) / STRIDE:
        valid[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 0
    return targets, valid
