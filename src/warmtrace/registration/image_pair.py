"""The images that registration works on."""

from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from warmtrace.core.frame import Frame
from warmtrace.core.rig import Size
from warmtrace.core.types import ImageArray
from warmtrace.imaging.frame_quality import MIN_EDGE_STRENGTH, measure_edge_strength
from warmtrace.imaging.pyramid import ImagePyramid

REFERENCE_SIDE_PX = 572  # mean side of a 640x512 image, for which pixel thresholds are stated
MAX_SIDE_PX = 2048
_LOW_CONTRAST_EDGE_STRENGTH = 12.0  # gray levels

# On-screen displays
_OVERLAY_SIDE_PX = 1000
_MAX_STROKE_WIDTH_PX = 7
_MIN_STROKE_LEVEL = 235
_MIN_STROKE_CONTRAST = 40
_MAX_BORDER_LEVEL = 8


class CameraImage(ImagePyramid):
    """One camera's gray image, with cached quality measures."""

    def __init__(self, gray: ImageArray, max_side_px: int = MAX_SIDE_PX) -> None:
        super().__init__(gray, max_side_px)

    @cached_property
    def edge_strength(self) -> float:
        return measure_edge_strength(self)

    @property
    def is_textureless(self) -> bool:
        return self.edge_strength < MIN_EDGE_STRENGTH

    @property
    def is_low_contrast(self) -> bool:
        """As through smoke, or at dusk."""
        return self.edge_strength < _LOW_CONTRAST_EDGE_STRENGTH

    @cached_property
    def overlay_mask(self) -> ImagePyramid | None:
        """255 on black borders and thin white strokes, which unrelated videos can share."""
        gray = self.get_level_within(_OVERLAY_SIDE_PX)
        kernel = np.ones((_MAX_STROKE_WIDTH_PX, _MAX_STROKE_WIDTH_PX), np.uint8)
        top_hat = cv2.morphologyEx(gray, cv2.MORPH_TOPHAT, kernel)
        strokes = cv2.compare(gray, _MIN_STROKE_LEVEL, cv2.CMP_GT)
        strokes &= cv2.compare(top_hat, _MIN_STROKE_CONTRAST, cv2.CMP_GT)
        x, y, width, height = cv2.boundingRect(cv2.compare(gray, _MAX_BORDER_LEVEL, cv2.CMP_GT))
        mask = np.full_like(gray, 255)
        content = np.s_[y : y + height, x : x + width]
        mask[content] = strokes[content]
        return ImagePyramid(mask, size=self.size) if mask.any() else None


class ImagePair(NamedTuple):
    """Both cameras' images of one instant."""

    thermal: CameraImage
    visible: CameraImage

    @classmethod
    def from_arrays(cls, thermal: ImageArray, visible: ImageArray) -> Self:
        return cls(CameraImage(thermal), CameraImage(visible))

    @classmethod
    def from_frames(cls, thermal: Frame, visible: Frame) -> Self:
        return cls.from_arrays(thermal.grey, visible.grey)

    @property
    def sizes(self) -> tuple[Size, Size]:
        return self.thermal.size, self.visible.size

    @property
    def has_texture(self) -> bool:
        return not (self.thermal.is_textureless or self.visible.is_textureless)
