"""Test-time augmentation: a second, enlarged and mirrored pass over a photo of small people."""

import math

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.types import ImageArray
from warmtrace.detection.proposal import ProposalNetwork, merge_detections
from warmtrace.detection.tiling import compute_scales

_MAX_PIXEL_COUNT = 1920 * 1080
_ENLARGEMENT = 1.6
# By the image's dimension count: thermal, and visible, in which people are harder to see.
_SMALL_LENGTH_PX = {2: 12, 3: 30}
# Proposals vote with this power of their score, so one confident one outweighs many weak ones.
_VOTE_EXPONENT, _MIN_VOTE_MARGIN = 4, 0.2
_MATCH_IOU = 0.4
_MISS_SCORE = 0.01  # of a pass that proposes nothing there


def propose_with_tta(network: ProposalNetwork, image: ImageArray) -> Detections:
    """Return proposals, highest score first."""
    proposals = network.detect(image)
    is_small = boxes.get_sizes(proposals.boxes).max(1) < _SMALL_LENGTH_PX[image.ndim]
    margin = proposals.scores**_VOTE_EXPONENT @ np.where(is_small, 1, -1)
    if margin < _MIN_VOTE_MARGIN or math.prod(image.shape[:2]) > _MAX_PIXEL_COUNT:
        return proposals
    height, width = image.shape[:2]
    mirrored_image = np.ascontiguousarray(image[:, ::-1])
    mirrored = network.detect(mirrored_image, compute_scales(width, height, _ENLARGEMENT))
    left, top, right, bottom = mirrored.boxes.T
    second = Detections(np.c_[width - right, top, width - left, bottom], mirrored.scores)
    return average_passes([proposals, second])


def average_passes(passes: list[Detections]) -> Detections:
    """Keep what any pass proposes, with the root mean square score and the weighted mean box."""
    anchors = merge_detections(passes).boxes
    scores = np.full((len(passes), len(anchors)), _MISS_SCORE)
    pass_boxes = np.tile(anchors, (len(passes), 1, 1))
    for index, detections in enumerate(passes):
        if len(detections):
            iou = boxes.compute_iou(anchors, detections.boxes)
            best = iou.argmax(1)
            is_match = (iou.max(1) > _MATCH_IOU) & (iou.argmax(0)[best] == np.arange(len(anchors)))
            scores[index, is_match] = detections.scores[best[is_match]]
            pass_boxes[index, is_match] = detections.boxes[best[is_match]]
    weights = scores**2
    mean_boxes = (pass_boxes * weights[..., None]).sum(0) / weights.sum(0)[:, None]
    return Detections(mean_boxes, np.sqrt(weights.mean(0)))[np.argsort(-weights.sum(0))]
