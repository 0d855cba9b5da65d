"""JPEG encoding and crop geometry of the stored images."""

import cv2
import numpy as np

from warmtrace.core.detections import Box
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.types import ImageArray

type Region = tuple[int, int, int, int]
"""Left, top, right, bottom in whole pixels."""

CONTEXT_PX = 1280  # the longer side of a stored frame
LOOP_PX = 64  # the side of one animation frame
CROP_SCALE = 2.5  # a crop's side over the longer side of its box
CROP_QUALITY = 93
_DEFAULT_QUALITY = 80
_MIN_CROP_PX = 128  # the smallest crop that training can use
_LOOP_SCALE = 2.0
_MIN_HALVING_RATIO = 1.5


def encode_jpeg(image: ImageArray, quality: int = _DEFAULT_QUALITY) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def decode_jpeg(data: bytes, grayscale: bool = False) -> ImageArray:
    mode = cv2.IMREAD_GRAYSCALE if grayscale else cv2.IMREAD_UNCHANGED
    return cv2.imdecode(np.frombuffer(data, np.uint8), mode)


def get_display_image(camera: Camera, frame: Frame) -> ImageArray:
    return frame.grey if camera == "thermal" else frame.color


def compute_square_region(
    box: Box, size: tuple[int, int], min_side_px: int, scale: float
) -> Region:
    """Return a square `scale` times the box's longer side, shifted into an image of `size`."""
    side = max(min_side_px, round(scale * max(box[2] - box[0], box[3] - box[1])))
    width, height = min(side, size[0]), min(side, size[1])
    left = min(max(round((box[0] + box[2] - width) / 2), 0), size[0] - width)
    top = min(max(round((box[1] + box[3] - height) / 2), 0), size[1] - height)
    return left, top, left + width, top + height


def compute_crop_region(box: Box, size: tuple[int, int]) -> Region:
    return compute_square_region(box, size, _MIN_CROP_PX, CROP_SCALE)


def encode_crop(image: ImageArray, box: Box) -> tuple[Region, bytes]:
    left, top, right, bottom = region = compute_crop_region(box, image.shape[1::-1])
    return region, encode_jpeg(image[top:bottom, left:right], CROP_QUALITY)


def crop_loop_frame(image: ImageArray, box: Box) -> ImageArray:
    left, top, right, bottom = compute_square_region(box, image.shape[1::-1], LOOP_PX, _LOOP_SCALE)
    return cv2.resize(image[top:bottom, left:right], (LOOP_PX, LOOP_PX))


def downscale_image(image: ImageArray, max_side_px: int) -> ImageArray:
    """Halve repeatedly, the fast path of OpenCV's area filter, then interpolate the remainder."""
    while max(image.shape) >= _MIN_HALVING_RATIO * max_side_px and min(image.shape[:2]) > 1:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even_image = image[: 2 * height, : 2 * width]
        image = cv2.resize(even_image, (width, height), interpolation=cv2.INTER_AREA)
    if (scale := max_side_px / max(image.shape)) >= 1:
        return image
    return cv2.resize(image, [max(1, round(side * scale)) for side in image.shape[1::-1]])
