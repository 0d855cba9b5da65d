"""The verifier: a pretrained network that scores one proposal at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core import boxes
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, Boxes, ImageArray
from warmtrace.detection.predictions import decode_boxes
from warmtrace.detection.preprocessing import compute_local_contrast
from warmtrace.detection.runtime import Network, open_network

CROP_PX = 48
_CROP_CONTEXT = 2.2  # the crop's side, in lengths of the proposal
_MIN_CROP_SIDE_PX = 28  # in the source image
_MATCH_IOU = 0.25  # between the proposal and a cell's box
MIN_LOGIT = -10.0
_MIN_REFINEMENT_LOGIT = -3.0  # below it, the network's box is noise


@dataclass(frozen=True, eq=False)
class Crop:
    """All that verification needs, so that the frame can be released."""

    image: ImageArray
    box: Array  # the proposal, in the source image
    side_px: int  # of the square round the proposal's center, in the source image


def compute_crop_side(box: Array) -> int:
    return round(max(_CROP_CONTEXT * boxes.get_sizes(box).max(), _MIN_CROP_SIDE_PX))


class Verifier:
    """Thread-safe. The network is loaded on first use."""

    def __init__(self, camera: Camera, path: Path, threads: int = 1, device: str = "cpu") -> None:
        self._arguments = (path, camera, threads, device)

    @cached_property
    def _network(self) -> Network:
        return open_network(*self._arguments)

    def extract_crop(self, image: ImageArray, box: Array) -> Crop:
        """Pixels outside `image` replicate its border."""
        side_px = compute_crop_side(box)
        center = (boxes.get_centers(box) - 0.5).clip(0, np.array(image.shape[1::-1]) - 1)
        patch = cv2.getRectSubPix(image, (side_px, side_px), center.tolist())
        interpolation = cv2.INTER_AREA if side_px > CROP_PX else cv2.INTER_LINEAR
        resized = cv2.resize(patch, (CROP_PX, CROP_PX), interpolation=interpolation)
        return Crop(resized, np.array(box, float), side_px)

    def verify(self, crops: Sequence[Crop]) -> tuple[Array, Boxes]:
        """Return each proposal's logit, and its refined box in the source image."""
        # One crop per call: dynamic quantization would make a score depend on its batch.
        results = [self._verify_crop(crop) for crop in crops]
        logits = np.array([logit for logit, _ in results], float)
        return logits, np.reshape([box for _, box in results], (-1, 4))

    def _verify_crop(self, crop: Crop) -> tuple[float, Array]:
        (predictions,) = self._network(compute_local_contrast(crop.image)[None])
        rows, columns = np.indices(predictions.shape[1:]).reshape(2, -1)
        cell_boxes = (decode_boxes(predictions, rows, columns) / CROP_PX - 0.5) * crop.side_px
        cell_boxes += np.tile(boxes.get_centers(crop.box), 2)
        is_match = boxes.compute_iou(crop.box[None], cell_boxes)[0] >= _MATCH_IOU
        logits = np.where(is_match, predictions[0].ravel(), MIN_LOGIT).clip(min=MIN_LOGIT)
        best = logits.argmax()
        return logits[best], cell_boxes[best] if logits[best] > _MIN_REFINEMENT_LOGIT else crop.box
