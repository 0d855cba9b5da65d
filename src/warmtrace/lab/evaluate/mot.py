"""Boxes with identities over a sequence, and the MOTChallenge text format."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, Boxes
from warmtrace.lab.categories import Categories, select_categories
from warmtrace.results.ingest.box_buffer import BoxBuffer

_MAX_EXACT_INTEGER = 2**53
# The eighth column's classes, and those that are ignore regions.
_MOT17_CLASSES = dict(
    enumerate(
        (
            *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike"),
            *("non-motorized vehicle", "static person", "distractor", "occluder"),
            *("occluder on ground", "occluder full", "reflection", "crowd"),
        ),
        1,
    )
)
_VISDRONE_CLASSES = dict(
    enumerate(
        (
            *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck"),
            *("tricycle", "awning-tricycle", "bus", "motor", "others"),
        )
    )
)
_IGNORED_CLASSES = {
    *("person on vehicle", "static person", "distractor", "reflection", "crowd"),
    *("ignored region", "others"),
}


@dataclass(frozen=True, eq=False)
class MotTable:
    """One row per person and frame. In labels, a score of 0 marks an ignore region."""

    frames: Array  # (n,), counted from 1
    ids: Array
    boxes: Boxes
    scores: Array

    @classmethod
    def from_array(cls, table: Array | Sequence[Sequence[float]]) -> MotTable:
        """From rows of frame, id, left, top, right, bottom, score."""
        table = np.asarray(table, float).reshape(-1, 7)
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6])

    @classmethod
    def from_tracks(cls, frames: Iterable[tuple[int, list[Track]]], camera: Camera) -> MotTable:
        """The rows that a search would write, from a pipeline's tracks by frame number.

        These are the tracks that end `likely`, with occlusions interpolated, and with the boxes
        of tracks that were merged into them.
        """
        buffer, last_reports = BoxBuffer(), {}
        for number, tracks in frames:
            buffer.advance_frame()
            for track in tracks:
                last_reports[track.id] = track
                if (box := track.get_box(camera)) is not None:
                    buffer.add_box(number, track.id, box, track.state)

        def find_survivor(track: Track) -> Track:
            while track.same_as in last_reports:
                track = last_reports[track.same_as]
            return track

        survivors = {id_: find_survivor(track) for id_, track in last_reports.items()}
        rows = {}
        # Within a frame the most reliable state wins, and then the surviving track's own box.
        for row in sorted(
            buffer.pending_rows, key=lambda row: (row.state, survivors[row.track].id == row.track)
        ):
            track = survivors[row.track]
            if track.tier == "likely" and not track.withdrawn:
                rows[row.frame, track.id] = (row.frame, track.id, *row[2:6], track.score)
        return cls.from_array(sorted(rows.values()))

    def to_array(self) -> Array:
        return np.column_stack([self.frames, self.ids, self.boxes, self.scores])

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Array) -> MotTable:
        return MotTable(self.frames[index], self.ids[index], self.boxes[index], self.scores[index])

    def select_frame(self, frame: int) -> MotTable:
        order, sorted_frames = self._frame_index
        start, end = np.searchsorted(sorted_frames, [frame, frame + 1])
        return self[order[start:end]]

    def subsample_frames(self, step: int) -> MotTable:
        """Frames 1, 1 + `step`, ..., renumbered: the same sequence at a lower frame rate."""
        selected = self[(self.frames - 1) % step == 0]
        return replace(selected, frames=(selected.frames - 1) // step + 1)

    @cached_property
    def _frame_index(self) -> tuple[Array, Array]:
        order = np.argsort(self.frames, kind="stable")
        return order, self.frames[order]


def read_mot(path: Path) -> MotTable:
    """Frame, id, left, top, width, height and an optional score. Pixels are counted from 1."""
    return _parse_file(path)[0]


def read_mot_labels(
    path: Path, person_categories: Collection[str] = ()
) -> tuple[MotTable, Categories]:
    """As `read_mot`, but rows of other classes are dropped or become ignore regions."""
    table, extra_columns = _parse_file(path)
    names = _get_class_names(extra_columns) or ["person"] * len(table)
    box_counts = Counter(names)
    if box_counts.keys() & {*_MOT17_CLASSES.values(), *_VISDRONE_CLASSES.values()}:
        box_counts.setdefault("pedestrian", 0)  # a file of only cars has no people
    categories = select_categories(path, box_counts, person_categories, _IGNORED_CLASSES)
    is_person = np.array([name in categories.counted for name in names], bool)
    is_ignored = np.array([name in categories.ignored for name in names], bool)
    scores = np.where(is_person, table.scores, 0)
    for name in categories.counted if person_categories else ():
        is_class = np.array(names) == name
        if not scores[is_class].any():  # MOT17 gives a score of 0 to every class but pedestrian
            scores[is_class] = 1
    return replace(table, scores=scores)[is_person | is_ignored], categories


def write_mot(path: Path, table: MotTable) -> None:
    ltwh = boxes.to_ltwh(table.boxes) + np.array([1, 1, 0, 0])
    rows = np.column_stack([table.frames, table.ids, ltwh, table.scores])
    np.savetxt(path, rows, "%d,%d,%.2f,%.2f,%.2f,%.2f,%g,-1,-1,-1")


def _parse_file(path: Path) -> tuple[MotTable, list[list[str]]]:
    """The table, and each row's fields after the seventh."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not MOTChallenge text (not UTF-8)") from error
    rows, extra_columns = [], []
    for line_number, line in enumerate(lines, 1):
        if not (line := line.replace('"', "").rstrip(",; \t")):
            continue
        fields = line.split(next((separator for separator in ";,\t" if separator in line), None))
        try:
            frame, id_, left, top, width, height, score = map(float, [*fields, "1"][:7])
            if not all(n.is_integer() and abs(n) < _MAX_EXACT_INTEGER for n in (frame, id_)):
                raise ValueError
            if not np.isfinite(left + top + width + height + score) or min(width, height) < 0:
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {line_number}: expected frame, id, left, top, width, height as "
                "numbers"
            ) from None
        rows.append((frame, id_, left - 1, top - 1, left - 1 + width, top - 1 + height, score))
        extra_columns.append(fields[7:])
    return MotTable.from_array(rows), extra_columns


def _get_class_names(extra_columns: list[list[str]]) -> list[str] | None:
    """Each row's class, if the file has them. A shorter row is a person.

    MOT16 to MOT20 add class and visibility. VisDrone adds class, truncation and occlusion. MOT15
    adds three world coordinates, or -1.
    """
    column_count = max(map(len, extra_columns), default=0)
    try:
        values = np.array([row for row in extra_columns if len(row) == column_count], float)
    except ValueError:
        return None
    if not values.size or (values[:, 0] < 0).any() or (values[:, 0] % 1).any():
        return None
    if column_count <= 2:
        classes = _MOT17_CLASSES
    elif column_count == 3 and np.isin(values[:, 1:], (0, 1, 2)).all() and values[:, 0].any():
        classes = _VISDRONE_CLASSES
    else:
        return None
    names = (classes.get(number, f"class {number}") for number in values[:, 0].astype(int).tolist())
    return [next(names) if len(row) == column_count else "person" for row in extra_columns]
