"""The `recordings` and `runs` tables. A run is one attempt to search a recording."""

import json
import time
from typing import Any, Literal, NamedTuple, TypedDict

from warmtrace.core.frame import Camera
from warmtrace.storage.database import Database

type RunState = Literal["begun", "stopped", "complete", "replaced"]


class RunMetadata(TypedDict, total=False):
    """The JSON object in `runs.facts`. These names are the stored keys."""

    live: bool
    stills: bool
    inputs: dict[Camera, str]  # path or URL
    settings: dict[str, dict[str, Any]]  # the sections that belong to a recording
    terrain: list[str]  # paths
    terrain_fingerprint: str | None  # absent in runs of format 1
    shortfall: Any  # the result of `score_missing_fields` for the first pose
    warnings: list[str]
    errors: list[str]
    seconds: dict[str, float]  # by stage
    rig: dict[str, Any] | None
    frames: dict[Camera, int]
    searched_to_s: float


class RunRow(NamedTuple):
    id: int
    state: RunState
    frame_count: int
    saved_at: float  # Unix time
    metadata: RunMetadata


class RecordingRow(NamedTuple):
    id: int
    fingerprint: str
    name: str
    inputs: dict[Camera, str]  # path or URL
    current_run: RunRow | None


def list_recordings(db: Database) -> list[RecordingRow]:
    return _read_recordings(db, "TRUE")


def find_recording(db: Database, fingerprint: str) -> RecordingRow | None:
    return next(iter(_read_recordings(db, "fingerprint = ?", fingerprint)), None)


def list_recording_names(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM recordings")]


def insert_recording(db: Database, fingerprint: str, name: str, inputs: dict[Camera, str]) -> int:
    query = "INSERT INTO recordings (fingerprint, name, inputs) VALUES (?, ?, ?)"
    return db.insert_row(query, fingerprint, name, json.dumps(inputs))


def insert_run(db: Database, recording_id: int, metadata: RunMetadata) -> int:
    query = "INSERT INTO runs (recording, state, saved_at, facts) VALUES (?, 'begun', ?, ?)"
    return db.insert_row(query, recording_id, time.time(), json.dumps(metadata))


def delete_empty_runs(db: Database, recording_id: int) -> None:
    """Delete the recording's runs that ended before their first frame."""
    query = "DELETE FROM runs WHERE recording = ? AND state = 'stopped' AND frames = 0"
    db.execute(query, (recording_id,))


def update_run(
    db: Database, run_id: int, state: RunState, frame_count: int, metadata: RunMetadata
) -> None:
    db.execute(
        "UPDATE runs SET state = ?, frames = ?, saved_at = ?, facts = ? WHERE id = ?",
        (state, frame_count, time.time(), json.dumps(metadata), run_id),
    )


def read_run_metadata(db: Database, run_id: int) -> RunMetadata:
    return json.loads(db.fetch_value("SELECT facts FROM runs WHERE id = ?", run_id))


def write_run_metadata(db: Database, run_id: int, metadata: RunMetadata) -> None:
    db.execute("UPDATE runs SET facts = ? WHERE id = ?", (json.dumps(metadata), run_id))


def read_run(db: Database, run_id: int) -> RunRow:
    query = "SELECT state, frames, saved_at, facts FROM runs WHERE id = ?"
    state, frame_count, saved_at, metadata = db.execute(query, (run_id,)).fetchone()
    return RunRow(run_id, state, frame_count, saved_at, json.loads(metadata))


def has_searched_frames(db: Database) -> bool:
    return bool(db.fetch_value("SELECT 1 FROM runs WHERE frames > 0"))


def list_current_run_ids(db: Database) -> list[int]:
    return [run_id for (run_id,) in db.execute("SELECT id FROM current_runs ORDER BY id")]


def list_photo_run_ids(db: Database) -> set[int]:
    query = "SELECT id FROM runs WHERE json_extract(facts, '$.stills')"
    return {run_id for (run_id,) in db.execute(query)}


def get_last_unfinished_save_time(db: Database) -> float | None:
    """Return the Unix time of the last commit by a run that has not ended."""
    return db.fetch_value("SELECT max(saved_at) FROM runs WHERE state = 'begun'")


def _read_recordings(db: Database, condition: str, *parameters: object) -> list[RecordingRow]:
    query = f"""SELECT recordings.id, fingerprint, name, inputs, run.id, state, frames, saved_at,
                facts FROM recordings LEFT JOIN current_runs AS run ON recording = recordings.id
                WHERE {condition} ORDER BY recordings.id"""
    rows = []
    for recording_id, fingerprint, name, inputs, *run_columns in db.execute(query, parameters):
        run_id, state, frame_count, saved_at, metadata = run_columns
        run = run_id and RunRow(run_id, state, frame_count, saved_at, json.loads(metadata))
        rows.append(RecordingRow(recording_id, fingerprint, name, json.loads(inputs), run))
    return rows
