"""Random rotation, mirroring and scaling of a crop and its boxes."""

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes
from warmtrace.lab.train.augmentation.sample import Sample

# Of a slight tilt, no rotation, a multiple of 90 degrees, and any angle.
_ROTATION_PROBABILITIES = (0.2, 0.58, 0.15, 0.07)
_TILT_STD_RAD, _LOG_ASPECT_STD = 0.1, 0.07
_ANTIALIAS_BELOW_SCALE = 0.7
_BLACK_BORDER_PROBABILITY = 0.2


def warp_crop(
    rng: np.random.Generator, sample: Sample, center: Array, scale: float, side: int, border: int
) -> Sample:
    """A square of `side` pixels round `center`. `border` is an OpenCV border mode."""
    angles = (rng.normal(0, _TILT_STD_RAD), 0, rng.integers(1, 4) * np.pi / 2, rng.uniform(0, 7))
    angle = rng.choice(angles, p=_ROTATION_PROBABILITIES)
    cos, sin = np.cos(angle), np.sin(angle)
    aspect = np.exp(rng.normal(0, _LOG_ASPECT_STD)) * rng.choice([-1, 1])
    linear = scale * np.array([[cos * aspect, -sin], [sin * aspect, cos]])
    center = np.clip(center, 0, sample.image.shape[1::-1])
    extent = side / 2 * abs(np.linalg.inv(linear)).sum(1) + 3
    low, high = np.maximum(center - extent, 0).astype(int), (center + extent).astype(int)
    source = sample.image[low[1] : high[1], low[0] : high[0]]
    if scale < _ANTIALIAS_BELOW_SCALE and rng.random() < 0.7:  # video is downscaled without it
        source = cv2.GaussianBlur(source, (0, 0), 0.3 / scale)
    matrix = np.c_[linear, side / 2 - 0.5 + linear @ (low + 0.5 - center)]
    flags = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    fill = (float(source[::16, ::16].mean()) * (rng.random() > _BLACK_BORDER_PROBABILITY),) * 3
    image = cv2.warpAffine(source, matrix, (side, side), None, flags, border, fill)

    def transform_boxes(group: Boxes, norm: int) -> Boxes:
        """`norm` 2 bounds the inscribed ellipse (people); 1 bounds the corners (regions)."""
        sizes = (boxes.get_sizes(group) ** norm @ (abs(linear) ** norm).T) ** (1 / norm)
        group = boxes.from_centers((boxes.get_centers(group) - center) @ linear.T + side / 2, sizes)
        return group[(group[:, 2:] > 0).all(1) & (group[:, :2] < side).all(1)]

    return Sample(image, transform_boxes(sample.people, 2), transform_boxes(sample.ignored, 1))
