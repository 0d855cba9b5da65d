"""The sensor's raw counts inside DJI and FLIR radiometric JPEGs. Higher is hotter."""

import struct
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core.types import Array
from warmtrace.footage.files import MAX_PIXELS
from warmtrace.footage.images.metadata import DJI_RAW_SIZES, ImageMetadata

_FLIR_RAW_RECORD = 1
_FLIR_ENTRY_BYTES = 32  # of a directory entry, and of a raw record's header


class FlirRecord(NamedTuple):
    content: bytes
    byte_order: str  # for `struct`


def read_raw_counts(data: bytes, metadata: ImageMetadata) -> Array | None:
    """Return uint16 counts in the displayed orientation; None if absent or corrupt."""
    try:
        if metadata.dji_raw:
            block = b"".join(data[start:end] for start, end in metadata.dji_raw)
            counts = np.frombuffer(block, "<u2").reshape(DJI_RAW_SIZES[len(block)][::-1])
        else:
            counts = _decode_flir_counts(read_flir_record(data, metadata, _FLIR_RAW_RECORD))
    except ValueError, KeyError, struct.error, cv2.error:
        return None
    return metadata.apply_orientation(counts.astype(np.uint16))


def read_flir_record(data: bytes, metadata: ImageMetadata, record_type: int) -> FlirRecord:
    """Return a record of the JPEG's FFF block. Raises ValueError or struct.error if it has none."""
    block = b"".join(data[start:end] for start, end in metadata.flir_raw)
    if not block.startswith(b"FFF\0"):
        raise ValueError("no FFF signature")
    byte_order = ">" if block[20:22] == b"\0\0" else "<"  # the version is a small number
    directory_offset, entry_count = struct.unpack_from(byte_order + "II", block, 24)
    for index in range(entry_count):
        entry_type, start, length = struct.unpack_from(
            byte_order + "H10xII", block, directory_offset + index * _FLIR_ENTRY_BYTES
        )
        if entry_type == record_type:
            content = block[start : start + length]
            return FlirRecord(content, "<" if content.startswith(b"\2\0") else ">")
    raise ValueError(f"no FFF record of type {record_type}")


def _decode_flir_counts(record: FlirRecord) -> Array:
    width, height = struct.unpack_from(record.byte_order + "2xHH", record.content)
    pixels = record.content[_FLIR_ENTRY_BYTES:]
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"invalid raw size {width} x {height}")
    if not pixels.startswith(b"\x89PNG"):
        counts = np.frombuffer(pixels, record.byte_order + "u2", width * height)
        return counts.reshape(height, width)
    if struct.unpack_from(">II", pixels, 16) != (width, height):
        raise ValueError(f"the raw PNG is not {width} x {height}")
    decoded = cv2.imdecode(np.frombuffer(pixels, np.uint8), cv2.IMREAD_ANYDEPTH)
    if decoded is None:
        raise ValueError("the raw PNG is corrupt")
    # Most cameras put little-endian words into the big-endian PNG. The right order is smooth.
    return min(decoded, decoded.byteswap(), key=lambda c: np.abs(np.diff(c.astype(int))).sum())
