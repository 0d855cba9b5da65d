"""Parsing the NAL units of H.264 (ITU-T H.264, 7.3.1) and H.265 (ITU-T H.265, 7.3.1)."""

from collections.abc import Buffer, Container, Iterator
from dataclasses import dataclass

START_CODE = b"\0\0\1"
LENGTH_BYTES = 4  # of the prefix that replaces the start code in MP4 and Matroska


@dataclass(frozen=True)
class NalSyntax:
    codec_name: str
    header_bytes: int
    slice_types: Container[int]
    key_frame_types: Container[int]
    prefix_types: Container[int]  # parameter sets, SEI and delimiters, which precede the slices
    suffix_types: Container[int]  # end markers, filler and suffix SEI
    delimiter_type: int

    def get_type(self, unit: bytes) -> int | None:
        """Return the type of the unit that starts with `unit`, or None for an invalid header."""
        if len(unit) < self.header_bytes or unit[0] & 0x80:  # forbidden_zero_bit
            return None
        if self.codec_name == "h264":
            unit_type, is_reference = unit[0] & 0x1F, bool(unit[0] >> 5)
            # Key frames and parameter sets have a nonzero nal_ref_idc, and other non-slices zero.
            is_valid = unit_type == 1 or is_reference == (unit_type in (5, 7, 8))
        else:
            unit_type = unit[0] >> 1
            is_valid = not unit[0] & 1 and 1 <= unit[1] <= 7  # base layer, and a temporal id
        groups = self.slice_types, self.prefix_types, self.suffix_types
        return unit_type if is_valid and any(unit_type in group for group in groups) else None

    def is_first_slice(self, unit: bytes) -> bool:
        """In both codecs the first bit after the header is set in a frame's first slice."""
        return len(unit) > self.header_bytes and bool(unit[self.header_bytes] & 0x80)


SYNTAXES = {
    "h264": NalSyntax(
        "h264",
        header_bytes=1,
        slice_types={1, 5},
        key_frame_types={5},
        prefix_types={6, 7, 8, 9},
        suffix_types={10, 11, 12},
        delimiter_type=9,
    ),
    "hevc": NalSyntax(
        "hevc",
        header_bytes=2,
        slice_types={*range(10), *range(16, 22)},
        key_frame_types=range(16, 21),  # not CRA, whose leading frames are lost on a seek
        prefix_types={32, 33, 34, 35, 39},
        suffix_types={36, 37, 38, 40},
        delimiter_type=35,
    ),
}


def iterate_nal_units(packet: Buffer, has_length_prefixes: bool) -> Iterator[bytes]:
    data = bytes(packet)
    if not has_length_prefixes:
        yield from data.split(START_CODE)[1:]
        return
    start = LENGTH_BYTES
    while start < len(data) and (length := int.from_bytes(data[start - LENGTH_BYTES : start])):
        yield data[start : start + length]
        start += length + LENGTH_BYTES
