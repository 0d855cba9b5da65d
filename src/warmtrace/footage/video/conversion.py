"""Converting decoded frames to `Frame`s. Color conversion is deferred until it is needed."""

import re
import threading
from functools import cache, partial

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose
from warmtrace.core.settings.footage import PaletteName
from warmtrace.core.types import Array, ImageArray
from warmtrace.footage.thermal.conversion import ThermalConverter

type Region = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the width and height."""

_PLANAR_YUV = re.compile(r"yuvj?4(?:20|22|44)p(?:(10|12)le)?")
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_LIMITED_RANGE_BLACK, _LIMITED_RANGE_SCALE = 16, 255 / 219
_ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


class _ThreadState(threading.local):
    """A reformatter caches its conversion tables, and must not be shared between threads."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


_thread_state = _ThreadState()


class FrameConverter:
    """Converts one camera's consecutive frames."""

    def __init__(self, camera: Camera, palette: PaletteName, region: Region | None = None) -> None:
        self._region = region
        self._thermal_converter = ThermalConverter(palette) if camera == "thermal" else None

    def __call__(
        self, decoded: av.VideoFrame, time_s: float, number: int, pose: Pose | None, file_name: str
    ) -> Frame:
        rotation = _ROTATIONS.get(round(decoded.rotation) % 360)
        pixel_format = decoded.format.name
        if self._thermal_converter and pixel_format.startswith("gray1"):  # 10- to 16-bit counts
            counts = self._crop_and_rotate(decoded.to_ndarray(format="gray16le"), rotation)
            gray = self._thermal_converter(counts)
            return Frame(time_s, number, gray, None, pose, file_name, raw=counts)
        get_bgr = cache(partial(self._convert_color, decoded, rotation))
        planar = _PLANAR_YUV.fullmatch(pixel_format)
        bit_depth = int(planar[1] or 8) if planar else None
        if self._thermal_converter and bit_depth == 8:
            cr, cb = (crop_region(_get_plane(decoded, index), self._region) for index in (2, 1))
            luma = self._crop_and_rotate(_get_luma(decoded, bit_depth), rotation)
            gray = self._thermal_converter.convert_planes(luma, cr, cb, get_bgr)
        elif self._thermal_converter:
            gray = self._thermal_converter(get_bgr())
        elif bit_depth:
            gray = self._crop_and_rotate(_get_luma(decoded, bit_depth), rotation)
        else:
            gray = cv2.cvtColor(get_bgr(), cv2.COLOR_BGR2GRAY)
        return Frame(time_s, number, gray, get_bgr, pose, file_name)

    def _convert_color(self, decoded: av.VideoFrame, rotation: int | None) -> ImageArray:
        return self._crop_and_rotate(convert_to_bgr(decoded), rotation)

    def _crop_and_rotate(self, image: Array, rotation: int | None) -> Array:
        image = np.ascontiguousarray(crop_region(image, self._region))
        return image if rotation is None else cv2.rotate(image, rotation)


def convert_to_bgr(decoded: av.VideoFrame) -> ImageArray:
    return _thread_state.reformatter.reformat(decoded, format="bgr24", threads=1).to_ndarray()


def crop_region(image: Array, region: Region | None) -> Array:
    if region is None:
        return image
    left, top, right, bottom = convert_region_to_pixels(region, image.shape[1], image.shape[0])
    return image[top:bottom, left:right]


def convert_region_to_pixels(region: Region, width: int, height: int) -> list[int]:
    sides = (width, height) * 2
    return [round(fraction * side) for fraction, side in zip(region, sides, strict=True)]


def _get_plane(decoded: av.VideoFrame, index: int, bit_depth: int = 8) -> Array:
    """Return a view of the decoder's buffer."""
    plane, dtype = decoded.planes[index], np.dtype(np.uint8 if bit_depth == 8 else "<u2")
    shape, strides = (plane.height, plane.width), (plane.line_size, dtype.itemsize)
    return np.ndarray(shape, dtype, memoryview(plane), 0, strides)


def _get_luma(decoded: av.VideoFrame, bit_depth: int) -> ImageArray:
    """Return the luma plane as full-range 8-bit values, in a new array."""
    luma = _get_plane(decoded, 0, bit_depth)
    if bit_depth > 8:
        luma = cv2.convertScaleAbs(luma, alpha=2.0 ** (8 - bit_depth))
    if decoded.format.name.startswith("yuvj") or decoded.color_range == _FULL_RANGE:
        return luma.copy()
    offset = -_LIMITED_RANGE_BLACK * _LIMITED_RANGE_SCALE
    return cv2.addWeighted(luma, _LIMITED_RANGE_SCALE, luma, 0, offset)
