"""Queries for handing an earlier run's entries over to a later run of the same footage."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from warmtrace.core.detections import Box
from warmtrace.core.frame import Camera
from warmtrace.storage.boxes import INTERPOLATED
from warmtrace.storage.database import Database


class RunPair(NamedTuple):
    old_run_id: int
    new_run_id: int
    is_same_recording: bool


class TrackBox(NamedTuple):
    track: int
    camera: Camera
    frame: int
    box: Box


class ContextBox(NamedTuple):
    """A track's box in a photo that belongs to an earlier run."""

    track: int
    footage_id: str
    box: Box


def list_run_pairs(db: Database) -> list[RunPair]:
    """Return the runs that searched the same footage and are not yet matched, oldest first."""
    query = """SELECT old.id, new.id, 1 FROM runs AS old JOIN runs AS new USING (recording)
               WHERE old.id < new.id AND old.state != 'replaced' AND new.state != 'replaced'
               UNION
               SELECT old.id, new.id, 0 FROM runs AS new
               CROSS JOIN run_media AS new_media ON new_media.run = new.id
               CROSS JOIN run_media AS old_media USING (footage)
               CROSS JOIN runs AS old ON old.id = old_media.run
               WHERE NOT new.is_matched AND new.state != 'begun' AND old.id < new.id
               AND old.recording != new.recording
               ORDER BY 2, 3 DESC, 1"""
    return [RunPair(old, new, bool(is_same)) for old, new, is_same in db.execute(query)]


def list_unmatched_run_ids(db: Database) -> list[int]:
    query = "SELECT id FROM runs WHERE NOT is_matched AND state != 'begun' ORDER BY id"
    return [run_id for (run_id,) in db.execute(query)]


def set_run_matched(db: Database, run_id: int, is_matched: bool) -> None:
    db.execute("UPDATE runs SET is_matched = ? WHERE id = ?", (is_matched, run_id))
    db.execute("DELETE FROM context_boxes WHERE run = ?", (run_id,))


def iterate_clustered_boxes(db: Database, run_id: int) -> Iterator[TrackBox]:
    """Yield the observed boxes of the tracks that have an entry, including those added by hand."""
    query = """SELECT track, camera, frame, x1, y1, x2, y2 FROM boxes JOIN tracks ON id = track
               WHERE boxes.run = ? AND state != ? AND person IS NOT NULL"""
    for track, camera, frame, *box in db.execute(query, (run_id, INTERPOLATED)):
        yield TrackBox(track, camera, frame, tuple(box))
    query = """SELECT track, camera, frame, box FROM crops JOIN tracks ON id = track
               WHERE run = ? AND person IS NOT NULL"""
    for track, camera, frame, text in db.execute(query, (run_id,)):
        yield TrackBox(track, camera, frame, tuple(json.loads(text)))


def read_frame_boxes(db: Database, run_id: int, camera: Camera, frame: int) -> dict[int, Box]:
    """Return one frame's boxes by track key, without withdrawn tracks."""
    query = """SELECT track, x1, y1, x2, y2 FROM boxes JOIN tracks ON id = track
               WHERE boxes.run = ? AND camera = ? AND frame = ? AND NOT overlay"""
    return {row[0]: row[1:] for row in db.execute(query, (run_id, camera, frame))}


def read_photo_boxes(db: Database, footage_id: str, excluded_run_id: int) -> dict[int, Box]:
    """Return the boxes in a photo by track key, from whichever run has searched it."""
    query = "SELECT run, camera, first_frame FROM run_media WHERE footage = ? AND run != ?"
    frames = db.execute(query, (footage_id, excluded_run_id)).fetchall()
    return {key: box for frame in frames for key, box in read_frame_boxes(db, *frame).items()}


def insert_context_boxes(db: Database, run_id: int, rows: Iterable[ContextBox]) -> None:
    db.executemany(
        "INSERT INTO context_boxes (run, track, footage, x1, y1, x2, y2) VALUES (?,?,?,?,?,?,?)",
        [(run_id, track, footage_id, *map(float, box)) for track, footage_id, box in rows],
    )


def read_context_boxes(db: Database, run_id: int) -> list[ContextBox]:
    """Return the boxes of the tracks that continue into the run's own photos."""
    query = """SELECT track, footage, x1, y1, x2, y2 FROM context_boxes JOIN tracks ON id = track
               WHERE context_boxes.run = ?"""
    return [ContextBox(row[0], row[1], row[2:]) for row in db.execute(query, (run_id,))]


def delete_unreviewed_tracks(db: Database, keys: Collection[int]) -> None:
    query = """DELETE FROM tracks WHERE id IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM people WHERE people.id = person AND touched)"""
    db.execute(query, (json.dumps(list(keys)),))


def mark_run_replaced(db: Database, run_id: int) -> None:
    """Delete the run's rows, except those of entries that a reviewer has acted on."""
    for statement in (
        """DELETE FROM tracks WHERE run = ?1
           AND NOT EXISTS (SELECT 1 FROM people WHERE people.id = person AND touched)""",
        """DELETE FROM pictures WHERE run = ?1 AND (camera, frame) NOT IN
           (SELECT camera, frame FROM crops JOIN tracks ON id = track WHERE run = ?1)""",
        "DELETE FROM boxes WHERE run = ?1 AND track NOT IN (SELECT id FROM tracks WHERE run = ?1)",
        "DELETE FROM footprints WHERE run = ?1",
        "DELETE FROM run_media WHERE run = ?1",
        "UPDATE runs SET state = 'replaced' WHERE id = ?1",
        """UPDATE recordings SET inputs = coalesce((
               SELECT json_extract(facts, '$.inputs') FROM current_runs
               WHERE recording = recordings.id), inputs)
           WHERE id = (SELECT recording FROM runs WHERE id = ?1)""",
    ):
        db.execute(statement, (run_id,))


def absorb_replaced_recording(db: Database, old_run_id: int, new_run_id: int) -> None:
    """If the old run's recording has no run left, move its history to the new run's recording."""
    old_id, new_id = (
        db.fetch_value("SELECT recording FROM runs WHERE id = ?", run_id)
        for run_id in (old_run_id, new_run_id)
    )
    if not db.fetch_value("SELECT 1 FROM current_runs WHERE recording = ?", old_id):
        db.execute("UPDATE runs SET recording = ? WHERE recording = ?", (new_id, old_id))
        db.execute("DELETE FROM recordings WHERE id = ?", (old_id,))
