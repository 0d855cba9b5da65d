"""One camera's frame, with its mapping to the tracker's reference frame."""

from dataclasses import dataclass

import numpy as np

from warmtrace.core.boxes import is_center_inside
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.rig import Rig
from warmtrace.core.types import Array, Boxes, Homography
from warmtrace.detection.scoring import ScoreKind

_IDENTITY = np.eye(3)


@dataclass(frozen=True, eq=False)
class CameraInput:
    camera: Camera
    frame: Frame
    score_kind: ScoreKind
    reliability: float
    miss_weight: float  # how much a miss by this camera counts, from 0 to 1
    rig: Rig | None = None  # set for the visible camera when the reference frame is thermal

    @property
    def homography_to_reference(self) -> Homography:
        return self.rig.visible_to_thermal if self.rig else _IDENTITY

    def to_reference(self, boxes: Boxes) -> Boxes:
        return self.rig.boxes_to_thermal(boxes) if self.rig else boxes

    def from_reference(self, boxes: Boxes) -> Boxes:
        return self.rig.boxes_to_visible(boxes) if self.rig else boxes

    def is_truncated(self, boxes: Boxes) -> Array:
        """Return which `boxes`, in this camera's pixels, touch the image border."""
        return np.asarray(((boxes[:, :2] <= 1) | (boxes[:, 2:] + 1 >= self.frame.size)).any(1))

    def is_in_view(self, boxes: Boxes) -> Array:
        """Return which `boxes`, in this camera's pixels, have their center inside the image."""
        return is_center_inside(boxes, *self.frame.size)
