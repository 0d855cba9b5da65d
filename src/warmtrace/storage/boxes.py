"""The `boxes` table: every track's box in every frame."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from warmtrace.core.frame import Camera
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageKey

# Values of `boxes.state`, in order of reliability.
INTERPOLATED, FOLLOWED, DETECTED = range(3)


class BoxRow(NamedTuple):
    frame: int
    track: int
    left: float
    top: float
    right: float
    bottom: float
    state: int


class EntryBox(NamedTuple):
    frame: int
    person_id: int
    left: float
    top: float
    right: float
    bottom: float
    score: float  # of the entry


def insert_boxes(db: Database, run_id: int, camera: Camera, rows: Iterable[BoxRow]) -> None:
    db.executemany(
        """INSERT OR IGNORE INTO boxes (run, camera, frame, track, x1, y1, x2, y2, state)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [(run_id, camera, *row) for row in rows],
    )


def iterate_boxes(
    db: Database, run_id: int, camera: Camera, tracks: Collection[int]
) -> Iterator[BoxRow]:
    """Yield the boxes of `tracks` in one run and camera, in frame order."""
    query = """SELECT frame, track, x1, y1, x2, y2, state FROM boxes
               WHERE run = ? AND camera = ? AND +track IN (SELECT value FROM json_each(?))
               ORDER BY frame"""
    return map(BoxRow._make, db.execute(query, (run_id, camera, json.dumps(list(tracks)))))


def list_observed_tracks(db: Database, key: ImageKey) -> set[int]:
    """Return the keys of the tracks that were detected or followed in one frame."""
    query = "SELECT track FROM boxes WHERE run = ? AND camera = ? AND frame = ? AND state != ?"
    return {track for (track,) in db.execute(query, (*key, INTERPOLATED))}


def read_entry_boxes(db: Database, camera: Camera) -> list[EntryBox]:
    """Return each listed entry's most reliable box in each frame of a single recording."""
    query = """SELECT frame, person, x1, y1, x2, y2, best_score, max(state) FROM boxes
               JOIN (SELECT *, max(score) OVER (PARTITION BY person) AS best_score
                     FROM active_tracks) AS entry
               ON entry.id = boxes.track AND entry.run = boxes.run
               WHERE camera = ? AND person IN listed_people GROUP BY frame, person"""
    return [EntryBox._make(row[:-1]) for row in db.execute(query, (camera,))]
