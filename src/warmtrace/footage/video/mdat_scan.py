"""Finding video packets among the audio and metadata in an MP4 file's `mdat` box."""

import re
from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple

from warmtrace.footage.video.nal_units import LENGTH_BYTES, NalSyntax

_MAX_HEADER_BYTES = 1 << 24  # before `mdat`, including space reserved for `moov`
_MAX_LEADING_BYTES = 1 << 20  # of other data before the first key frame
_MAX_PREFIX_UNIT_BYTES = 1 << 16
# After other tracks' data, a slice may be this many times the largest so far, or the base size.
_MAX_SLICE_GROWTH, _BASE_SLICE_BYTES = 8, 1 << 16
# Emulation prevention keeps these sequences out of a real unit.
_FORBIDDEN_SEQUENCE = re.compile(rb"\x00\x00[\x00-\x02]")


class PacketLocation(NamedTuple):
    offset: int
    size: int
    is_key_frame: bool


class _Unit(NamedTuple):
    offset: int  # of the length prefix
    end: int
    type: int
    starts_frame: bool


def scan_packets(data: mmap, data_end: int, syntax: NalSyntax) -> Iterator[PacketLocation]:
    """Yield each whole frame before offset `data_end`, from the first key frame on."""
    if (type_offset := data.find(b"mdat", 4, _MAX_HEADER_BYTES)) < 0:
        return
    box_start, start = type_offset - 4, type_offset + 4
    box_size = int.from_bytes(data[box_start:type_offset])
    if box_size == 1:  # a 64-bit size follows
        box_size, start = int.from_bytes(data[start : start + 8]), start + 8
    # A recorder may update the size only periodically, so it is trusted only if `moov` follows.
    if data[box_start + box_size + 4 : box_start + box_size + 8] == b"moov":
        data_end = box_start + box_size
    has_key_frame = False
    for packet in _group_units(_UnitScanner(data, data_end, syntax).scan_units(start), syntax):
        if has_key_frame := has_key_frame or packet.is_key_frame:
            yield packet
        elif packet.offset - start > _MAX_LEADING_BYTES:
            return


def _group_units(units: Iterator[_Unit], syntax: NalSyntax) -> Iterator[PacketLocation]:
    offset = end = 0
    has_slice = is_key_frame = False
    for unit in units:
        if unit.offset != end or (has_slice and unit.starts_frame):
            if has_slice:
                yield PacketLocation(offset, end - offset, is_key_frame)
            offset, has_slice, is_key_frame = unit.offset, False, False
        end = unit.end
        has_slice |= unit.type in syntax.slice_types
        is_key_frame |= unit.type in syntax.key_frame_types
    if has_slice:
        yield PacketLocation(offset, end - offset, is_key_frame)


class _UnitScanner:
    """Follows the length prefixes, and resynchronizes after each chunk of another track."""

    def __init__(self, data: mmap, data_end: int, syntax: NalSyntax) -> None:
        self._data, self._data_end, self._syntax = data, data_end, syntax
        headers = bytes(b for b in range(128) if syntax.get_type(bytes([b, 1])) is not None)
        # A length from 1 to 2**24 - 1, then a valid first header byte.
        pattern = b"\0(?!\0\0\0)(?=...[" + re.escape(headers) + b"])"
        self._candidate = re.compile(pattern, re.DOTALL)
        self._max_slice_bytes = 0
        self._has_delimiters = False

    def scan_units(self, start: int) -> Iterator[_Unit]:
        unit = self._resynchronize(start, start + _MAX_LEADING_BYTES)
        self._has_delimiters = unit is not None and unit.type == self._syntax.delimiter_type
        while unit:
            yield unit
            if unit.type in self._syntax.slice_types:
                self._max_slice_bytes = max(self._max_slice_bytes, unit.end - unit.offset)
            following = self._parse_unit(unit.end)
            if following and following.starts_frame and not self._has_delimiters:
                following = None  # this may be another track's data, so it needs the full checks
            unit = following or self._resynchronize(unit.end, self._data_end)

    def _resynchronize(self, start: int, end: int) -> _Unit | None:
        return next(filter(self._is_frame_start, self._iterate_candidates(start, end)), None)

    def _iterate_candidates(self, start: int, end: int) -> Iterator[_Unit]:
        for match in self._candidate.finditer(self._data, start, end):
            if (unit := self._parse_unit(match.start())) and unit.starts_frame:
                yield unit

    def _parse_unit(self, offset: int) -> _Unit | None:
        syntax, start = self._syntax, offset + LENGTH_BYTES
        length = int.from_bytes(self._data[offset:start])
        header = self._data[start : start + min(length, syntax.header_bytes + 1)]
        unit_type = syntax.get_type(header)
        if unit_type is None or start + length > self._data_end or self._data[offset]:
            return None
        is_prefix = unit_type in syntax.prefix_types
        if is_prefix and not syntax.header_bytes < length <= _MAX_PREFIX_UNIT_BYTES:
            return None
        if unit_type == syntax.delimiter_type and length != syntax.header_bytes + 1:
            return None
        is_first_slice = unit_type in syntax.slice_types and syntax.is_first_slice(header)
        return _Unit(offset, start + length, unit_type, is_prefix or is_first_slice)

    def _is_frame_start(self, unit: _Unit) -> bool:
        """Return whether a candidate is real, and not a coincidence in another track's data."""
        if self._has_delimiters:
            return unit.type == self._syntax.delimiter_type
        payload = self._data[unit.offset + LENGTH_BYTES : unit.end]
        if _FORBIDDEN_SEQUENCE.search(payload.rstrip(b"\0")):
            return False
        if self._parse_unit(unit.end):
            return True
        max_bytes = max(_MAX_SLICE_GROWTH * self._max_slice_bytes, _BASE_SLICE_BYTES)
        is_key_frame = unit.type in self._syntax.key_frame_types
        if len(payload) > max_bytes and (self._max_slice_bytes or not is_key_frame):
            return False
        # A false length would span real units.
        inner_units = self._iterate_candidates(unit.offset + 1, unit.end)
        return unit.type in self._syntax.slice_types and not any(
            self._parse_unit(inner.end) for inner in inner_units
        )
