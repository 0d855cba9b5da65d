"""Reading a COCO results list, and assigning its entries to labeled images or video frames."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.footage.files import VIDEO_SUFFIXES
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.labels import LabeledImage


class _Entry(NamedTuple):
    file_name: str | None
    image_id: Any
    row: Array  # left, top, width, height, score

    @property
    def is_video_frame(self) -> bool:
        return PureWindowsPath(self.file_name or "").suffix.lower() in VIDEO_SUFFIXES


def read_results(
    path: Path, truth: Sequence[LabeledImage], camera: str | None = None
) -> tuple[list[Detections], list[str]]:
    """Each labeled image's detections, and warnings about skipped entries.

    Entries are matched by `file_name`, or by `image_id` if they have none or name a video.
    """
    entries, warnings = _read_entries(path, camera)
    _check_single_sequence(path, [entry for entry in entries if entry.is_video_frame])
    image_index, rows, unmatched = _ImageIndex(truth), defaultdict(list), []
    for entry in entries:
        if entry.file_name and not entry.is_video_frame:
            index = image_index.find_by_name(entry.file_name)
        else:
            index = image_index.by_id.get(entry.image_id)
        if index is None:
            unmatched.append(entry.file_name or entry.image_id)
        else:
            rows[index].append(entry.row)
    if unmatched and not rows:
        raise InputError(f"{path}: none of its images, such as {unmatched[0]!r}, is in the labels")
    if unmatched:
        warnings.append(
            f"skipped {len(unmatched)} detections in unlabeled images, such as {unmatched[0]!r}"
        )
    tables = (np.array(rows[index]).reshape(-1, 5) for index in range(len(truth)))
    return [Detections(boxes.from_ltwh(table[:, :4]), table[:, 4]) for table in tables], warnings


def read_video_results(path: Path, camera: str | None = None) -> tuple[MotTable, list[str]]:
    """One sequence's detections, with `image_id` as the frame number and no identities."""
    entries, warnings = _read_entries(path, camera)
    _check_single_sequence(path, entries)
    for entry in entries:
        if not isinstance(entry.image_id, int) or entry.image_id < 1:
            raise InputError(f"{path}: image_id must be a frame number, got {entry.image_id!r}")
    rows = np.array([entry.row for entry in entries]).reshape(-1, 5)
    frames = np.array([entry.image_id for entry in entries], int)
    table = MotTable(frames, np.arange(len(rows)), boxes.from_ltwh(rows[:, :4]), rows[:, 4])
    return table, warnings


def _read_entries(path: Path, camera: str | None) -> tuple[list[_Entry], list[str]]:
    try:
        items = json.loads(path.read_bytes())
        if not isinstance(items, list):
            raise ValueError("expected a list; give the labels first and the results second")
        has_many_categories = len({item.get("category_id") for item in items}) > 1
        has_two_cameras = len({item.get("camera") for item in items}) > 1
        entries = [
            _parse_entry(item) for item in items if camera in (None, item.get("camera", camera))
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a COCO results list ({error!r})") from error
    if has_many_categories:
        raise InputError(f"{path}: has several categories; keep only the people")
    if has_two_cameras and camera is None:
        raise InputError(f"{path}: has boxes of two cameras; choose one with --camera")
    skipped = len(items) - len(entries)
    return entries, [f"skipped {skipped} detections of the other camera"] if skipped else []


def _parse_entry(item: dict[str, Any]) -> _Entry:
    row = np.array([*item["bbox"], item["score"]], float)
    if row.shape != (5,) or not np.isfinite(row).all() or row[2:4].min() < 0:
        raise ValueError(f"bbox {item['bbox']} with score {item['score']}")
    file_name = item.get("file_name")
    image_id = item.get("image_id") if file_name else item["image_id"]
    if not isinstance(file_name, str | None) or not isinstance(image_id, int | float | str | None):
        raise ValueError(f"file_name {file_name!r} with image_id {image_id!r}")
    return _Entry(file_name, image_id, row)


def _check_single_sequence(path: Path, entries: list[_Entry]) -> None:
    names_by_frame: dict[Any, str | None] = {}
    for name, frame, _ in entries:
        if (other := names_by_frame.setdefault(frame, name)) != name:
            raise InputError(
                f"{path}: {other} and {name} both have frame {frame}; score one video at a time"
            )


class _ImageIndex:
    def __init__(self, truth: Sequence[LabeledImage]) -> None:
        self.by_id = {image.image_id: index for index, image in enumerate(truth)}
        self._by_suffix: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index, image in enumerate(truth):
            for suffix in _list_path_suffixes(str(image.path)):
                self._by_suffix[suffix].append(index)

    def find_by_name(self, name: str) -> int | None:
        """The image whose path shares the longest suffix with `name`."""
        for suffix in _list_path_suffixes(name):
            if len(indices := self._by_suffix.get(suffix, [])) > 1:
                raise InputError(f"several labeled images are named {name!r}")
            if indices:
                return indices[0]
        return None


def _list_path_suffixes(name: str) -> list[tuple[str, ...]]:
    parts = PureWindowsPath(name).parts  # splits at either kind of slash
    return [parts[start:] for start in range(len(parts))]
