"""A view's images with its box drawn in, for programs that cannot overlay it."""

import cv2

from warmtrace.core.detections import Box
from warmtrace.core.types import ImageArray
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import TrackView, read_crop_jpeg, read_image_jpeg

MAX_CONTEXT_COUNT = 200  # whole frames in one export, to bound its size
_BOX_COLOR_BGR = (0, 140, 255)
_BOX_THICKNESS_PX = 2
_CROP_SIDE_PX, _CROP_BOX_MARGIN_PX = 256, 4
_CONTEXT_SIDE_PX, _CONTEXT_BOX_MARGIN_PX = 640, 8


def render_crop(db: Database, view: TrackView) -> bytes:
    """Return the enlarged crop as a JPEG."""
    data = read_crop_jpeg(db, view.track, view.camera)
    assert data is not None
    image = jpeg.decode_jpeg(data)
    return _draw_box(image, view.region, view.box, _CROP_SIDE_PX, _CROP_BOX_MARGIN_PX)


def render_context(db: Database, view: TrackView) -> bytes:
    """Return the whole frame as a JPEG."""
    data = read_image_jpeg(db, view.image_key)
    assert data is not None
    image = jpeg.downscale_image(jpeg.decode_jpeg(data), _CONTEXT_SIDE_PX)
    return _draw_box(image, (0, 0, *view.size), view.box, _CONTEXT_SIDE_PX, _CONTEXT_BOX_MARGIN_PX)


def _draw_box(
    image: ImageArray, region: jpeg.Region, box: Box, side_px: int, margin_px: int
) -> bytes:
    """Resize `image`, which shows `region` of a frame, to `side_px`, and outline `box` in it."""
    width, height = region[2] - region[0], region[3] - region[1]
    scale = side_px / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    image = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    left, top, right, bottom = (round((box[i] - region[i % 2]) * scale) for i in range(4))
    corners = (left - margin_px, top - margin_px), (right + margin_px, bottom + margin_px)
    cv2.rectangle(image, *corners, _BOX_COLOR_BGR, _BOX_THICKNESS_PX)
    return jpeg.encode_jpeg(image)
