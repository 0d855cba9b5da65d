"""Decoding an image file's pixels, with the library that suits its format."""

import io
import mmap
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.footage.images.metadata import ImageMetadata, TiffPageInfo

END_OF_JPEG = b"\xff\xd9"
_OPENCV_FLAGS = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
_MAX_TIFF_BYTES = 2**31 - 1  # OpenCV's limit for a buffer


class DecodedImage(NamedTuple):
    pixels: Array  # grayscale or BGR, oriented as a viewer shows it
    data: bytes = b""  # where raw counts and calibration are: a JPEG file, or a TIFF's XMP
    is_complete: bool = True


def decode_pixels(path: Path, metadata: ImageMetadata) -> DecodedImage:
    # OpenCV and its codecs would otherwise print their own diagnostics beside the InputError.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # its module differs between releases
    try:
        if metadata.format == "jpeg":
            return _decode_jpeg(path, metadata)
        if metadata.page:
            pixels = _decode_tiff_page(path, metadata.page)
        elif metadata.format == "dng":
            pixels = _decode_dng(path)
        elif metadata.format == "heif":
            pixels = _decode_heif(path)
        else:
            data = path.read_bytes()
            is_truncated = metadata.format == "png" and b"IEND" not in data
            pixels = None if is_truncated else _decode_buffer(data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if pixels is None:
        raise _make_damage_error(path)
    return DecodedImage(pixels, metadata.page.xmp if metadata.page else b"")


def _make_damage_error(path: Path) -> InputError:
    return InputError(f"{path}: the image is damaged or cut off")


def _decode_buffer(data: bytes | mmap.mmap, flags: int = _OPENCV_FLAGS) -> Array | None:
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        return None


def _decode_jpeg(path: Path, metadata: ImageMetadata) -> DecodedImage:
    data = path.read_bytes()
    # OpenCV's releases differ on truncated files, and on EXIF that is not the first segment.
    is_complete = data.rfind(END_OF_JPEG) >= metadata.scan_offset
    if is_complete:
        pixels = _decode_buffer(data, _OPENCV_FLAGS | cv2.IMREAD_IGNORE_ORIENTATION)
    else:
        pixels = _decode_truncated_jpeg(data)
    if pixels is None:
        raise _make_damage_error(path)
    return DecodedImage(metadata.apply_orientation(pixels), data, is_complete)


def _decode_truncated_jpeg(data: bytes) -> Array | None:
    """With an end marker appended, the decoder fills the missing rows with gray."""
    from PIL import Image

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data.rstrip(b"\0") + END_OF_JPEG), formats=["JPEG"]) as image,
        ):
            return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
    except OSError, ValueError, LookupError:
        return None


def _decode_tiff_page(path: Path, page: TiffPageInfo) -> Array | None:
    """Point the header of a copy-on-write mapping at `page`, to seek in constant time."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as data:
        if len(data) > _MAX_TIFF_BYTES:
            raise InputError(f"{path}: over the limit of 2 GB for a TIFF file")
        if any(end > len(data) for _, end in page.pixel_ranges):
            return None
        byte_order, is_big_tiff = "<" if data[:2] == b"II" else ">", b"+" in data[2:4]
        offset_format, field_offset = ("Q", 8) if is_big_tiff else ("I", 4)
        struct.pack_into(byte_order + offset_format, data, field_offset, page.offset)
        return _decode_buffer(data)


def _decode_dng(path: Path) -> Array | None:
    import rawpy

    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            rgb = raw.postprocess(
                demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG, use_camera_wb=True
            )
    except rawpy.LibRawError:
        return None
    return rgb[..., 0] if rgb.shape[2] == 1 else cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, dst=rgb)


def _decode_heif(path: Path) -> Array | None:
    import pi_heif

    try:
        heif = pi_heif.open_heif(path, bgr_mode=True)
        pixels = np.array(heif, copy=True)  # a view would outlive the buffer that `heif` owns
    except ValueError, EOFError, SyntaxError, RuntimeError:
        return None
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else pixels[..., :3])
