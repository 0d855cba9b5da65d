"""Parsing the camera, timestamp and sequence number from file and directory names."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from warmtrace.core.frame import Camera

_CAMERA_WORDS: dict[Camera, set[str]] = {
    "thermal": {"thermal", "thrm", "therm", "ir", "irx", "tir", "lwir", "infrared"},
    "visible": {"visible", "visual", "vis", "rgb", "eo", "wide", "zoom"},
}
_DJI_CAMERA_LETTERS: dict[str, Camera] = {
    "t": "thermal",
    "r": "thermal",
    "w": "visible",
    "v": "visible",
    "z": "visible",
}
_DJI_SUFFIX = re.compile(r"(?<=[0-9])_([trwvzs])(?![a-z0-9])")  # text can follow it
_DJI_SEQUENCE_NUMBER = re.compile(r"dji_(?:[0-9]{14}_)?([0-9]{4})(?![0-9])")
_LAST_NUMBER = re.compile(r"([0-9]{1,9})[^0-9]*$")
_AUTEL_VISIBLE_PREFIX = re.compile(r"^max(?=_[0-9]+$)")
_WORD = re.compile(r"[^\W\d_]+")
_TIMESTAMP = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})[-_.]?([0-9]{2})[-_.]?([0-9]{2})[-_t ]?"
    r"([0-9]{2})([-_.:]?)([0-9]{2})\5([0-9]{2})(?:[-_.,]?([0-9]{3}|[0-9]{6}))?(?![0-9])"
)


@dataclass(frozen=True)
class ParsedFileName:
    camera: Camera | None
    pair_key: str  # the stem without camera markers, which is equal for paired files
    directory_key: tuple[str, ...]  # the parent directory without camera markers
    is_zoom: bool  # a second visible camera, besides the wide-angle one
    is_screen_recording: bool
    timestamp: datetime | None
    sequence_number: int | None

    @classmethod
    def parse(cls, path: Path) -> ParsedFileName:
        stem = path.stem.casefold()
        letter = suffix[1] if (suffix := _DJI_SUFFIX.search(stem)) else ""
        camera = _DJI_CAMERA_LETTERS.get(letter) or _find_camera_word(stem)
        if _AUTEL_VISIBLE_PREFIX.search(stem):
            camera = "visible"
        directory_camera, directory_key = parse_directory_name(path.parent)
        number = _DJI_SEQUENCE_NUMBER.search(stem) or _LAST_NUMBER.search(stem)
        return cls(
            camera or directory_camera,
            _strip_camera_words(_AUTEL_VISIBLE_PREFIX.sub("", _DJI_SUFFIX.sub("", stem))),
            directory_key,
            letter == "z" or "zoom" in _WORD.findall(stem),
            letter == "s",
            _parse_timestamp(stem),
            int(number[1]) if number else None,
        )


@lru_cache(maxsize=16)
def parse_directory_name(directory: Path) -> tuple[Camera | None, tuple[str, ...]]:
    """Return the camera that `directory` is named for, and its path without camera markers."""
    parts = [part.casefold() for part in directory.parts]
    # Only a one-word name counts: "thermal search" may contain both cameras' files.
    camera = _find_camera_word(parts[-1]) if parts and parts[-1].isalpha() else None
    return camera, tuple(filter(None, map(_strip_camera_words, parts)))


def _find_camera_word(text: str) -> Camera | None:
    words = set(_WORD.findall(text))
    cameras = [camera for camera, markers in _CAMERA_WORDS.items() if words & markers]
    return cameras[0] if len(cameras) == 1 else None


def _strip_camera_words(text: str) -> str:
    return _WORD.sub(lambda word: "" if _find_camera_word(word[0]) else word[0], text)


def _parse_timestamp(stem: str) -> datetime | None:
    if match := _TIMESTAMP.search(stem):
        year, month, day, hour, minute, second = map(int, match.group(1, 2, 3, 4, 6, 7))
        with suppress(ValueError):
            microsecond = int((match[8] or "").ljust(6, "0"))
            return datetime(year, month, day, hour, minute, second, microsecond)
    return None
