"""Reading an image file's metadata without decoding its pixels."""

import logging
import re
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.footage.files import MAX_PIXELS, MAX_THERMAL_PIXELS, require_file, require_size

if TYPE_CHECKING:
    from PIL.Image import Exif
    from tifffile import TiffPage

type ImageFormat = Literal["jpeg", "tiff", "dng", "heif", "png", "other"]

# JPEG
_APP1, _APP3, _START_OF_SCAN = 0xE1, 0xE3, 0xDA
_START_OF_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_PADDING_BYTES = 1 << 16
_FLIR_PREFIX_BYTES = 8  # "FLIR", a zero, a version, the segment's index and the last index
DJI_RAW_SIZES = {
    2 * width * height: (width, height) for width, height in ((640, 512), (1280, 1024))
}
# PNG and TIFF
_PNG_EXIF_SEARCH_BYTES = 4096
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_POSE_TAGS = ("GPSTag", "ExifTag", "XMP")
MAX_TIFF_PAGES = 20_000
# Camera identification
_XMP_CAMERA = re.compile(rb"(?:ImageSource|CameraSource|BandName)\W+(?:rdf:\w+\W+)*(\w+)")
_THERMAL_SOURCE = re.compile(r"infrared|lwir|thermal", re.IGNORECASE)
_VISIBLE_SOURCE = re.compile(r"wide|zoom|visible|colou?r|\beo\b", re.IGNORECASE)
# Sensors only: both cameras of a drone such as the Anafi Thermal write the drone's name.
_THERMAL_SENSOR_MODEL = re.compile(r"infrared|lwir|boson|lepton|\btau|\bvue\b", re.IGNORECASE)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # damage raises InputError instead


class ByteRange(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class TiffPageInfo:
    index: int  # in the file's chain of IFDs
    offset: int  # of its IFD
    pixel_ranges: tuple[ByteRange, ...]
    tag_checksum: int
    xmp: bytes
    is_last_readable: bool = False  # the file is cut off after this page


@dataclass(frozen=True)
class ImageMetadata:
    size: tuple[int, int]  # as stored, before the EXIF orientation is applied
    format: ImageFormat
    has_tags: bool = False  # EXIF or XMP, which may contain a pose
    camera: Camera | None = None
    capture_time: datetime | None = None
    orientation: int = 1
    is_black_hot: bool = False
    has_digital_zoom: bool = False
    is_geotiff: bool = False
    dji_raw: tuple[ByteRange, ...] = ()
    flir_raw: tuple[ByteRange, ...] = ()
    scan_offset: int = 0  # where a JPEG's compressed pixels begin
    page: TiffPageInfo | None = None

    def apply_orientation(self, stored: Array) -> Array:
        """Rotate and mirror `stored` as a viewer would."""
        if self.orientation in (5, 6, 7, 8):
            stored = stored.swapaxes(0, 1)
        row_step = -1 if self.orientation in (3, 4, 7, 8) else 1
        column_step = -1 if self.orientation in (2, 3, 6, 7) else 1
        return np.ascontiguousarray(stored[::row_step, ::column_step])


def read_image_metadata(path: Path) -> ImageMetadata:
    """Return the metadata of the first image in `path`."""
    return read_all_metadata(path)[0]


def read_all_metadata(path: Path) -> list[ImageMetadata]:
    """Return one item for each page of a TIFF file, and a single item for other formats."""
    require_file(path)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            magic = file.read(24)
            # Plain JPEG and PNG files are parsed here, which avoids importing Pillow.
            if magic.startswith(b"\xff\xd8"):
                images = [_read_jpeg_metadata(file)]
            elif magic.startswith(b"\x89PNG") and b"eXIf" not in file.read(_PNG_EXIF_SEARCH_BYTES):
                images = [ImageMetadata(struct.unpack(">II", magic[16:]), "png")]
            elif magic.startswith(_TIFF_SIGNATURES):
                images = _read_tiff_metadata(path)
            else:
                images = [_read_pillow_metadata(path, is_heif=magic[4:8] == b"ftyp")]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, struct.error) as error:
        raise InputError(f"{path}: not an image, or cut off before its first pixel") from error
    for image in images:
        require_size(path, *image.size)
    return images


def _iterate_jpeg_segments(file: BinaryIO) -> Iterator[tuple[int, ByteRange]]:
    """Yield each segment's marker and payload range, with `file` positioned at the payload."""
    position = 2
    while True:
        file.seek(position)
        prefix, marker, length = struct.unpack(">BBH", file.read(4))
        if prefix != 0xFF or marker in (0, 0xFF):  # some cameras pad between segments
            file.seek(position + 1)
            next_marker = re.search(rb"\xff[^\0\xff]", file.read(_MAX_PADDING_BYTES))
            if next_marker is None:
                raise ValueError(f"no JPEG marker after offset {position}")
            position += 1 + next_marker.start()
        elif marker == _START_OF_SCAN:
            return
        else:
            yield marker, ByteRange(position + 4, position + 2 + length)
            position += 2 + length


def _read_jpeg_metadata(file: BinaryIO) -> ImageMetadata:
    size, exif_data, xmp, dji_raw, flir_raw = None, b"", b"", [], []
    for marker, payload in _iterate_jpeg_segments(file):
        if marker in _START_OF_FRAME_MARKERS:
            height, width = struct.unpack(">xHH", file.read(5))
            size = width, height
        elif marker == _APP3:
            dji_raw.append(payload)
        elif marker == _APP1:
            identifier = file.read(5)
            remaining_bytes = max(payload.end - payload.start - len(identifier), 0)
            if identifier == b"FLIR\0":
                flir_raw.append(ByteRange(payload.start + _FLIR_PREFIX_BYTES, payload.end))
            elif identifier == b"Exif\0":
                exif_data = exif_data or identifier + file.read(remaining_bytes)
            elif identifier == b"http:":
                xmp += file.read(remaining_bytes)
    if size is None:
        raise ValueError("no start-of-frame segment")
    if sum(end - start for start, end in dji_raw) not in DJI_RAW_SIZES:
        dji_raw = []  # visible cameras store other data in APP3
    metadata = ImageMetadata(
        size,
        "jpeg",
        has_tags=bool(exif_data or xmp),
        camera="thermal" if dji_raw or flir_raw else _get_xmp_camera(xmp),
        dji_raw=tuple(dji_raw),
        flir_raw=tuple(flir_raw),
        scan_offset=file.tell(),
    )
    if exif_data:
        from PIL.Image import Exif

        with suppress(Exception):  # Pillow raises many types; damaged tags must not stop a search
            exif = Exif()
            exif.load(exif_data)
            metadata = _apply_exif_tags(metadata, _name_exif_tags(exif))
    return metadata


def _read_tiff_metadata(path: Path) -> list[ImageMetadata]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        if first.is_dng:  # the first IFD is usually a thumbnail, with the photo in a sub-IFD
            ifds = [first, *(page.aspage() for page in first.pages or ())]
            size = max((ifd.imagewidth, ifd.imagelength) for ifd in ifds)
            return [
                replace(
                    _describe_tiff_page(first, 0),
                    size=size,
                    format="dng",
                    camera="visible",
                    page=None,
                )
            ]
        if len(tiff.pages) > MAX_TIFF_PAGES:
            raise InputError(f"{path}: over the limit of {MAX_TIFF_PAGES} pages")
        images, has_missing_pages = [], False
        try:
            for index in range(len(tiff.pages)):
                page = tiff.pages[index].aspage()
                if index == 0 or not (page.is_reduced or page.is_mask):
                    images.append(_describe_tiff_page(page, index))
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            has_missing_pages = any(tiff.filehandle.read(tiff.tiff.offsetsize))
        except ValueError, LookupError, struct.error:
            has_missing_pages = True
    if has_missing_pages and (last := images[-1]).page:
        images[-1] = replace(last, page=replace(last.page, is_last_readable=True))
    return images


def _describe_tiff_page(page: TiffPage, index: int) -> ImageMetadata:
    pose_tags = [page.tags.valueof(name) for name in _TIFF_POSE_TAGS]
    ranges = zip(page.dataoffsets, page.databytecounts, strict=False)
    pixel_ranges = tuple(ByteRange(start, start + size) for start, size in ranges)
    xmp = page.tags.valueof("XMP") or b""
    xmp = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
    metadata = ImageMetadata(
        (int(page.imagewidth), int(page.imagelength)),
        "tiff",
        has_tags=any(pose_tags),
        camera="thermal" if page.samplesperpixel == 1 and page.bitspersample > 8 else None,
        is_geotiff=page.is_geotiff,
        page=TiffPageInfo(
            index, page.offset, pixel_ranges, zlib.crc32(repr(pose_tags).encode()), xmp
        ),
    )
    with suppress(ValueError, TypeError):
        tags = {
            name: page.tags.valueof(name) for name in ("ImageDescription", "Model", "Orientation")
        }
        exif = page.tags.valueof("ExifTag") or {}
        metadata = _apply_exif_tags(metadata, tags | exif)
    return metadata


def _read_pillow_metadata(path: Path, is_heif: bool) -> ImageMetadata:
    from PIL import Image

    if is_heif:
        import pi_heif

        pi_heif.register_heif_opener()
    try:
        image = Image.open(path, formats=["HEIF"] if is_heif else ["PNG", "BMP", "WEBP", "PPM"])
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    with image:
        xmp = image.info.get("xmp") or b""
        metadata = ImageMetadata(
            image.size,
            "heif" if is_heif else "png" if image.format == "PNG" else "other",
            has_tags=bool(xmp),
            camera="thermal" if image.mode[0] in "IF" else None,
        )
        with suppress(Exception):  # as for JPEG
            tags = _name_exif_tags(image.getexif())
            has_tags = metadata.has_tags or "GPSInfo" in tags or "ExifOffset" in tags
            metadata = _apply_exif_tags(replace(metadata, has_tags=has_tags), tags)
    return metadata


def _name_exif_tags(exif: Exif) -> dict[str, Any]:
    from PIL.ExifTags import IFD, TAGS

    return {TAGS.get(code, ""): value for code, value in {**exif, **exif.get_ifd(IFD.Exif)}.items()}


def _apply_exif_tags(metadata: ImageMetadata, tags: Mapping[str, Any]) -> ImageMetadata:
    capture_time, has_digital_zoom = None, False
    with suppress(ValueError):
        text = str(tags.get("DateTimeOriginal")).strip("\0 ")
        capture_time = datetime.strptime(text, "%Y:%m:%d %H:%M:%S")
        fraction_s = float("0." + str(tags.get("SubsecTimeOriginal", 0)).strip("\0 "))
        capture_time = capture_time.replace(microsecond=int(fraction_s * 1e6))
    with suppress(ValueError, TypeError):
        has_digital_zoom = float(tags.get("DigitalZoomRatio", 1)) > 1
    palette = re.sub(r"[^a-z]", "", str(tags.get("ImageDescription")).lower())
    has_thermal_tags = palette in ("whitehot", "blackhot") or _THERMAL_SENSOR_MODEL.search(
        str(tags.get("Model"))
    )
    width, height = metadata.size
    is_thermal = has_thermal_tags and width * height <= MAX_THERMAL_PIXELS
    return replace(
        metadata,
        camera=metadata.camera or ("thermal" if is_thermal else None),
        capture_time=capture_time,
        orientation=int(tags.get("Orientation") or 1),
        is_black_hot=palette == "blackhot",
        has_digital_zoom=has_digital_zoom,
    )


def _get_xmp_camera(xmp: bytes) -> Camera | None:
    for name in _XMP_CAMERA.findall(xmp):
        if _THERMAL_SOURCE.search(name.decode()):
            return "thermal"
        if _VISIBLE_SOURCE.search(name.decode()):
            return "visible"
    return None
