"""One image on disk: a file, or a page of a TIFF file."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.identity import Signature, compute_fingerprint, find_data_end, hash_blocks
from warmtrace.footage.images.metadata import ImageMetadata, read_all_metadata
from warmtrace.footage.images.pixels import END_OF_JPEG

FINGERPRINT_PROBE_COUNT = 3
_CHECKSUM_BYTES = 64


@dataclass(frozen=True)
class ImageFile:
    path: Path
    name: ParsedFileName
    metadata: ImageMetadata | None  # None if the file is unreadable

    @property
    def capture_time(self) -> datetime | None:
        return (self.metadata and self.metadata.capture_time) or self.name.timestamp

    def compute_fingerprint(self) -> str:
        """Compressed formats are sampled. In the others a person may change only a few bytes."""
        if self.metadata and (page := self.metadata.page):
            with self.path.open("rb") as file:
                blocks = [_read_range(file, start, end) for start, end in page.pixel_ranges]
            return hash_blocks([f"{page.index} {page.tag_checksum}".encode(), *blocks])
        if self.metadata and self.metadata.format == "other":
            return hash_blocks([self.path.read_bytes()])
        return compute_fingerprint([self.path], FINGERPRINT_PROBE_COUNT)

    def compute_signature(self) -> Signature:
        """Only JPEG needs checksums, since a truncated image in another format is not searched."""
        if self.metadata is None or self.metadata.format != "jpeg":
            return Signature(is_video=False, length=1, checksums={})
        scan_offset = self.metadata.scan_offset
        with self.path.open("rb") as file:
            length = find_data_end(file)
            checksums = {0: zlib.crc32(_read_range(file, 0, scan_offset + _CHECKSUM_BYTES))}
            for exponent in range(length.bit_length()):
                start = scan_offset + (_CHECKSUM_BYTES << exponent)
                if start + _CHECKSUM_BYTES <= length:
                    checksums[start] = zlib.crc32(_read_range(file, start, start + _CHECKSUM_BYTES))
            is_truncated = _read_range(file, length - len(END_OF_JPEG), length) != END_OF_JPEG
        return Signature(False, length, checksums, is_truncated)


def open_images(path: Path) -> list[ImageFile]:
    """Return the images in `path`, or raise InputError."""
    name = ParsedFileName.parse(path)
    return [ImageFile(path, name, metadata) for metadata in read_all_metadata(path)]


def open_images_leniently(path: Path) -> list[ImageFile]:
    """As `open_images`, but an unreadable file keeps its frame number and fails when it is read."""
    try:
        return open_images(path)
    except InputError:
        return [ImageFile(path, ParsedFileName.parse(path), None)]


def _read_range(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
