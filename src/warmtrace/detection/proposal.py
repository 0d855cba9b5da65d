"""The proposal network: a one-stage detector that is fast enough for whole images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, ImageArray
from warmtrace.detection.predictions import STRIDE, decode_boxes
from warmtrace.detection.preprocessing import compute_local_contrast
from warmtrace.detection.runtime import open_network
from warmtrace.detection.tiling import compute_scales, compute_tiles, get_length_range, resize_image

_MAX_STRIDE = 16  # input sides are padded to a multiple of it
_TILE_PX, _TILE_MARGIN_PX = 1024, 32  # tiles bound the memory; the margin gives them context
_SEAM_PX = 2  # cores overlap, or two tiles could each leave a person on their seam to the other
_MIN_LOGIT = -3.9
_MAX_CELLS = 4000  # per tile
_NMS_IOU, _VOTING_IOU = 0.45, 0.6


class ProposalNetwork:
    def __init__(self, camera: Camera, path: Path, threads: int = 1, device: str = "cpu") -> None:
        self._network = open_network(path, camera, threads, device)
        self._channel_count = 1 if camera == "thermal" else 3

    def detect(self, image: ImageArray, scales: Sequence[float] = ()) -> Detections:
        """Detect in an image pyramid. `scales` descend; by default they start at 1."""
        size = np.array(image.shape[1::-1])
        scales = scales or compute_scales(*size)
        return merge_detections(
            [
                self.detect_tile(image, core, scales, index)
                for index, scale in enumerate(scales)
                for core in compute_tiles(size, _TILE_PX / scale)
            ]
        )

    def detect_tile(
        self, image: ImageArray, core: Array, scales: Sequence[float], index: int
    ) -> Detections:
        """Detect the people centered in the box `core`, in the length range of `scales[index]`."""
        size, margin = image.shape[1::-1], _TILE_MARGIN_PX / scales[index]
        low = np.maximum(core[:2] - margin, 0).astype(int)
        high = np.minimum(core[2:] + margin, size).astype(int)
        tile = resize_image(image[low[1] : high[1], low[0] : high[0]], scales[index])
        (detections,) = self.detect_crops([tile])
        shifted = detections.boxes * np.tile((high - low) / tile.shape[1::-1], 2) + np.tile(low, 2)
        clipped = boxes.clip_to_image(shifted, *size)
        centers, lengths = boxes.get_centers(clipped), boxes.get_sizes(shifted).max(1)
        min_length, max_length = get_length_range(scales, index)
        mask = ((centers >= core[:2] - _SEAM_PX) & (centers <= core[2:] + _SEAM_PX)).all(1)
        mask &= (lengths >= min_length) & (lengths <= max_length)
        return Detections(clipped, detections.scores)[mask & (boxes.get_sizes(clipped).min(1) >= 1)]

    def detect_crops(self, crops: Sequence[ImageArray]) -> list[Detections]:
        """Detect in a batch of images of one size."""
        height, width = crops[0].shape[:2]
        padded_shape = (height + -height % _MAX_STRIDE, width + -width % _MAX_STRIDE)
        batch = np.zeros((len(crops), self._channel_count, *padded_shape), np.float32)
        for planes, crop in zip(batch, crops, strict=True):
            planes[:, :height, :width] = compute_local_contrast(crop)
        output = self._network(batch)[:, :, : -(-height // STRIDE), : -(-width // STRIDE)]
        return [_decode_detections(predictions) for predictions in output]


def merge_detections(parts: list[Detections]) -> Detections:
    """Concatenate and apply NMS."""
    detections = Detections.concatenate(parts)
    return detections[boxes.apply_nms(detections.boxes, detections.scores, _NMS_IOU)]


def _decode_detections(predictions: Array) -> Detections:
    """NMS over the cells' boxes, then box voting (Gidaris and Komodakis 2015)."""
    logits = predictions[0].ravel()
    cells = np.flatnonzero(logits > _MIN_LOGIT)
    if len(cells) == 0:
        return Detections.empty()
    cells = cells[np.argsort(-logits[cells], kind="stable")[:_MAX_CELLS]]
    cell_boxes = decode_boxes(predictions, *np.divmod(cells, predictions.shape[2]))
    scores = 1 / (1 + np.exp(-logits[cells].astype(float)))
    kept = boxes.apply_nms(cell_boxes, scores, _NMS_IOU)
    votes = (boxes.compute_iou(cell_boxes[kept], cell_boxes) > _VOTING_IOU) * scores
    return Detections(votes @ cell_boxes / votes.sum(1, keepdims=True), scores[kept])
