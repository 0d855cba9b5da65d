"""A photo's EXIF and XMP tags, as one lookup."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from warmtrace.core.errors import InputError
from warmtrace.telemetry.formats.xmp import parse_xmp

_XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"
_HEIF_SUFFIXES = (".heic", ".heif", ".hif")
_MAX_MAGNITUDE = 1e9


@dataclass(frozen=True)
class PhotoTags:
    """EXIF tags go by Pillow's names, and XMP tags by `xmp.` and their path, in any case."""

    values: dict[str, Any]  # by lowercase name
    size: tuple[int, int]  # as stored, before the EXIF orientation

    @property
    def make(self) -> str:
        return self.get_text("Make").lower()

    @property
    def model(self) -> str:
        return self.get_text("Model").lower()

    def get_text(self, name: str) -> str:
        return str(self.values.get(name.lower(), "")).strip("\0 ")

    def get_number(self, *names: str) -> float | None:
        """Return the first of these tags that holds a number. XMP writes some as fractions."""
        for name in names:
            with suppress(KeyError, ValueError, TypeError, ZeroDivisionError, OverflowError):
                value = self.values[name.lower()]
                is_fraction = isinstance(value, str) and re.fullmatch(r"[-+]?\d+/\d+", value)
                number = float(Fraction(value) if is_fraction else value)
                if abs(number) < _MAX_MAGNITUDE:
                    return number
        return None

    def get_angles(self, *patterns: str) -> tuple[float | None, float | None, float | None]:
        """Return yaw, pitch and roll from tags whose names have the axis in place of `{}`."""
        yaw, pitch, roll = (
            self.get_number(*(pattern.format(axis) for pattern in patterns))
            for axis in ("Yaw", "Pitch", "Roll")
        )
        return yaw, pitch, roll

    def get_gps_degrees(self, name: str) -> float | None:
        with suppress(KeyError, ValueError, TypeError, ZeroDivisionError):
            degrees, minutes, seconds = map(float, self.values[name.lower()])
            sign = {"N": 1, "E": 1, "S": -1, "W": -1}[self.get_text(name + "Ref")[:1].upper()]
            return sign * (degrees + minutes / 60 + seconds / 3600)
        return None


def read_photo_tags(path: Path, page: int = 0) -> PhotoTags:
    from PIL import ExifTags, Image

    if path.suffix.lower() in _HEIF_SUFFIXES:
        import pi_heif

        pi_heif.register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            image.seek(page)
            # Pillow decodes a whole PNG to look for EXIF that might follow the pixels.
            has_exif = image.format != "PNG" or "exif" in image.info
            exif = image.getexif() if has_exif else Image.Exif()
            numbered = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
            packets = [
                *(
                    data
                    for _, data in getattr(image, "applist", ())
                    if data.startswith(_XMP_HEADER)
                ),
                image.info.get("xmp") if image.format != "JPEG" else None,
                numbered.get(ExifTags.Base.XMLPacket),
            ]
            size = image.size
            if image.format == "TIFF":  # Pillow has applied the orientation to `size`
                size = _read_tiff_size(path, page)
    except Exception as error:  # on corrupt tags, Pillow raises arbitrary exceptions
        raise InputError(f"{path}: not a readable picture: {error}") from error
    values = {ExifTags.TAGS.get(number, "").lower(): value for number, value in numbered.items()}
    values |= {ExifTags.GPSTAGS.get(number, "").lower(): value for number, value in gps.items()}
    for packet in packets:
        if isinstance(packet, bytes | str):
            xmp = parse_xmp(packet if isinstance(packet, bytes) else packet.encode())
            values = {f"xmp.{name}": value for name, value in xmp.items()} | values
    return PhotoTags(values, size)


def _read_tiff_size(path: Path, page: int) -> tuple[int, int]:
    """A DNG's first image is a thumbnail, and its photo is in a sub-directory of that."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages[page].aspage()
        images = [first, *(child.aspage() for child in first.pages or ())]
        return max((image.imagewidth, image.imagelength) for image in images)
