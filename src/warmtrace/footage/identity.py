"""Identifying a video or image by its content, including after truncation or repair."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

_PROBE_BYTES = 1 << 14
_FINGERPRINT_LENGTH = 32  # hexadecimal digits
_PADDING_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class Signature:
    """Checksums at positions that are the same in a truncated copy and in the whole file.

    Positions and `length` count packets in a video, and bytes in an image.
    """

    is_video: bool
    length: int
    checksums: dict[int, int]  # by position
    is_truncated: bool = False
    byte_count: int | None = None  # only where equal sizes are unlikely to be a coincidence

    @property
    def can_be_prefix(self) -> bool:
        """A video in a streaming container can be truncated with no trace."""
        return self.is_video or self.is_truncated

    def is_same_footage(self, other: Signature, allow_corruption: bool = False) -> bool:
        """Return whether one file is a truncated or remuxed copy of the other.

        With `allow_corruption`, files of equal size may differ at a minority of the positions.
        """
        shorter = min(self, other, key=lambda signature: signature.length)
        if self.is_video != other.is_video or not shorter.can_be_prefix:
            return False
        positions = self.checksums.keys() & other.checksums.keys()
        matches = (self.checksums[position] == other.checksums[position] for position in positions)
        if allow_corruption and self.byte_count and self.byte_count == other.byte_count:
            return sum(matches) > len(positions) / 2
        return bool(positions) and all(matches)


@dataclass(frozen=True)
class MediaItem:
    """One video file or one image of a source."""

    path: Path
    first_frame: int  # its first frame's number in the source
    compute_fingerprint: Callable[[], str]  # equal for equal bytes
    compute_signature: Callable[[], Signature]  # slower, so only for an unknown fingerprint


class FileSource(Protocol):
    """What a source of files offers in addition to `Source`."""

    def list_media(self) -> list[MediaItem]: ...

    def iterate_prefix_fingerprints(self) -> Iterator[tuple[str, int]]:
        """Yield `compute_fingerprint` of the first n files, with the first frame of the nth."""


def compute_fingerprint(paths: Iterable[Path], probe_count: int) -> str:
    """Hash each file's size and `probe_count` evenly spaced blocks, including both ends."""
    *_, fingerprint = iterate_prefix_fingerprints(paths, probe_count)
    return fingerprint


def iterate_prefix_fingerprints(paths: Iterable[Path], probe_count: int) -> Iterator[str]:
    """Yield the fingerprint of the first file, of the first two, and so on."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                digest.update(size.to_bytes(8, "big"))
                for index in range(probe_count):
                    file.seek(max(size - _PROBE_BYTES, 0) * index // (probe_count - 1))
                    digest.update(file.read(_PROBE_BYTES))
        except OSError:  # reading its frames reports the cause
            digest.update(b"unreadable")
        yield digest.hexdigest()[:_FINGERPRINT_LENGTH]


def hash_blocks(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def find_data_end(file: BinaryIO) -> int:
    """Return the size without trailing zeros, which an interrupted copy leaves on Windows."""
    end = file.seek(0, os.SEEK_END)
    while end > 0:
        start = file.seek(max(end - _PADDING_BLOCK_BYTES, 0))
        block = file.read(end - start)
        if block != bytes(len(block)):
            return start + len(block.rstrip(b"\0"))
        end = start
    return 0
