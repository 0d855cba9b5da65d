"""Reading one image file as a frame."""

import warnings
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose
from warmtrace.core.settings import Settings
from warmtrace.core.types import Array, ImageArray
from warmtrace.footage.images.metadata import ImageMetadata, read_image_metadata
from warmtrace.footage.images.pixels import DecodedImage, decode_pixels
from warmtrace.footage.thermal.conversion import ThermalConverter, convert_to_gray

DEFAULT_SETTINGS = Settings()


class TruncatedImageError(InputError):
    """The file is cut off, but `frame` holds a part that is worth searching."""

    def __init__(self, message: str, frame: Frame) -> None:
        super().__init__(message)
        self.frame = frame


def read_image(
    path: str | Path,
    camera: Camera,
    settings: Settings = DEFAULT_SETTINGS,
    converter: ThermalConverter | None = None,
    metadata: ImageMetadata | None = None,
) -> Frame:
    """Return the image as a viewer orients it.

    `converter` keeps the gain stable over consecutive frames. `metadata` selects a TIFF page.
    """
    path = Path(path)
    metadata = metadata or read_image_metadata(path)
    image = decode_pixels(path, metadata)
    pixels = image.pixels
    if camera == "thermal":
        palette = settings.footage.palette
        if palette == "auto" and metadata.is_black_hot:
            palette, converter = "black-hot", None
        gray = (converter or ThermalConverter(palette))(pixels)
    else:
        pixels = _normalize_to_8_bits(pixels)
        gray = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    is_8_bit = pixels.dtype == np.uint8
    frame = Frame(
        0.0,
        1,
        gray,
        (lambda: pixels) if is_8_bit and pixels.ndim == 3 else None,
        read_image_pose(path, metadata, camera, settings),
        path.name,
        is_still=True,
        raw=None if is_8_bit else pixels,
    )
    if camera == "thermal" and (metadata.dji_raw or metadata.flir_raw):
        frame = _apply_raw_counts(frame, image, metadata)
    if camera == "thermal" and frame.raw is not None and (metadata.flir_raw or metadata.has_tags):
        from warmtrace.footage.thermal.temperature import read_temperatures

        frame = replace(frame, temperatures_c=read_temperatures(image.data, metadata, pixels))
    if not image.is_complete:
        raise TruncatedImageError(
            f"{path}: the image is cut off: only its upper part could be read", frame
        )
    if metadata.page and metadata.page.is_last_readable:
        raise TruncatedImageError(
            f"{path}: the file is cut off after page {metadata.page.index + 1}", frame
        )
    return frame


def read_image_pose(
    path: Path, metadata: ImageMetadata, camera: Camera, settings: Settings
) -> Pose | None:
    if not metadata.has_tags:
        return None
    from warmtrace.telemetry.photo import photo_pose

    try:
        with warnings.catch_warnings(action="ignore"):
            return photo_pose(
                path, camera, settings.flight, metadata.page.index if metadata.page else 0
            )
    except InputError:  # an image with unreadable tags is searched without a position
        return None


def _apply_raw_counts(frame: Frame, image: DecodedImage, metadata: ImageMetadata) -> Frame:
    """Replace the JPEG with its raw counts, which have no palette, overlay, clipping or zoom."""
    from warmtrace.footage.thermal.digital_zoom import estimate_digital_zoom
    from warmtrace.footage.thermal.radiometric import read_raw_counts

    counts = read_raw_counts(image.data, metadata)
    if counts is None or counts.min() == counts.max():
        return frame
    counts_gray = convert_to_gray(counts)
    zoom = estimate_digital_zoom(counts_gray, frame.grey) if image.is_complete else None
    pose = frame.pose
    if metadata.has_digital_zoom and pose and (lens := pose.lens):  # the tags describe the JPEG
        counts_lens = zoom and replace(
            lens,
            focal_diagonals=lens.focal_diagonals / zoom.factor,
            offset_x=zoom.offset_x,
            offset_y=zoom.offset_y,
        )
        pose = replace(pose, lens=counts_lens)
    return replace(
        frame,
        grey=cv2.resize(counts_gray, frame.size, interpolation=cv2.INTER_CUBIC),
        color_factory=frame.color_factory if zoom and zoom.factor == 1 else None,
        pose=pose,
        raw=counts,
    )


def _normalize_to_8_bits(pixels: Array) -> ImageArray:
    if pixels.dtype == np.uint8:
        return pixels
    # Cameras store 10, 12 or 16 bits in a 16-bit word, so the dtype does not give the white level.
    return cv2.normalize(np.nan_to_num(pixels), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
