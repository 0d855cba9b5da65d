"""Detection passes over parts of a video frame: scan tiles and regions of interest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.detection.proposal import ProposalNetwork, merge_detections
from warmtrace.detection.scheduler import ScanPart
from warmtrace.detection.tiling import get_length_range, resize_image

_MIN_SCORE, _NESTED_FACTOR = 0.04, 0.3
_ROI_PX = 64
_ROI_SIDE_LENGTHS, _MIN_ROI_SIDE_PX = 2.2, 48  # a small person is enlarged by up to 64 / 48
_ROI_BORDER = 0.2  # of the side: a person centered in this border is cut off by the crop
_ROI_LENGTH_RATIO = 2  # a crop shows people from half to twice the expected length


@dataclass(frozen=True, eq=False)
class DetectionPass:
    """Detections, and what was searched for them: a miss counts only there."""

    detections: Detections
    regions: Boxes
    size_ranges: Array  # (region count, 2): the minimum and maximum detectable box length

    @classmethod
    def from_full_frame(cls, detections: Detections, size: tuple[int, int]) -> Self:
        return cls(detections, np.array([[0, 0, *size]]), np.array([[0, np.inf]]))

    @classmethod
    def concatenate(cls, passes: Sequence[Self]) -> Self:
        detections = merge_detections(
            [p.detections[p.detections.scores >= _MIN_SCORE] for p in passes]
        )
        # Soft NMS: a box that is nested with a better one is seldom a second person, but may be.
        is_nested = np.tril(boxes.is_nested(detections.boxes, detections.boxes), -1).any(1)
        return cls(
            Detections(
                detections.boxes, np.where(is_nested, _NESTED_FACTOR, 1) * detections.scores
            ),
            np.vstack([each.regions for each in passes]),
            np.vstack([each.size_ranges for each in passes]),
        )

    def get_coverage_mask(self, person_boxes: Boxes) -> Array:
        """Return which of `person_boxes` this pass could have detected."""
        centers = boxes.get_centers(person_boxes)[:, None]
        lengths = boxes.get_sizes(person_boxes).max(1)[:, None]
        is_inside = ((centers >= self.regions[:, :2]) & (centers <= self.regions[:, 2:])).all(2)
        is_in_range = (lengths >= self.size_ranges[:, 0]) & (lengths <= self.size_ranges[:, 1])
        return (is_inside & is_in_range).any(1)


def detect_part(
    network: ProposalNetwork,
    image: ImageArray,
    part: ScanPart,
    scales: Sequence[float],
    min_length_px: float = 0,
) -> DetectionPass:
    """Scan `part`. A miss of a box shorter than `min_length_px` does not count."""
    detections = [network.detect_tile(image, tile, scales, index) for tile, index in part]
    ranges = np.maximum([get_length_range(scales, index) for _, index in part], min_length_px)
    regions = np.array([tile for tile, _ in part])
    return DetectionPass(Detections.concatenate(detections), regions, ranges)


def detect_rois(network: ProposalNetwork, image: ImageArray, rois: Boxes) -> DetectionPass:
    """Detect in a square crop around each of `rois`, at the scale that suits its size."""
    size = np.array(image.shape[1::-1])
    lengths = boxes.get_sizes(rois).max(1)
    sides = np.maximum(_ROI_SIDE_LENGTHS * lengths, _MIN_ROI_SIDE_PX).astype(int)[:, None]
    corners = np.round(boxes.get_centers(rois) - sides / 2).astype(int)
    # A crop is shifted to lie inside the image; one larger than the image is padded.
    corners = np.maximum(np.minimum(corners, size - sides), 0)
    crops = [
        _extract_square(image, x, y, side) for x, y, side in np.hstack([corners, sides]).tolist()
    ]
    near, far = corners + _ROI_BORDER * sides, corners + (1 - _ROI_BORDER) * sides
    regions = np.hstack(
        [np.where(corners > 0, near, 0), np.where(corners + sides < size, far, size)]
    )
    parts = network.detect_crops(crops)
    crop_index = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    detections = Detections.concatenate(parts)
    mapped = detections.boxes * (sides / _ROI_PX)[crop_index] + np.tile(corners, 2)[crop_index]
    centers, bounds = boxes.get_centers(mapped), regions[crop_index]
    mapped = boxes.clip_to_image(mapped, *size)
    is_kept = (
        (centers >= bounds[:, :2]) & (centers <= bounds[:, 2:]) & (boxes.get_sizes(mapped) >= 1)
    )
    ranges = np.c_[lengths / _ROI_LENGTH_RATIO, lengths * _ROI_LENGTH_RATIO]
    return DetectionPass(Detections(mapped, detections.scores)[is_kept.all(1)], regions, ranges)


def _extract_square(image: ImageArray, x: int, y: int, side: int) -> ImageArray:
    crop = resize_image(image[y : y + side, x : x + side], _ROI_PX / side)
    bottom, right = _ROI_PX - crop.shape[0], _ROI_PX - crop.shape[1]
    return cv2.copyMakeBorder(crop, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
