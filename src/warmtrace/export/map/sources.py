"""The files that a search's map is drawn from. They stay outside the results directory."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from warmtrace.storage.database import Database
from warmtrace.storage.meta import get_meta, set_meta
from warmtrace.storage.runs import list_recordings

type MapFileKind = Literal["terrain", "segments", "basemap"]


def read_map_files(db: Database, kind: MapFileKind) -> list[Path]:
    """Return the files chosen for `kind`. Terrain defaults to what the recordings were given."""
    if (text := get_meta(db, f"{kind}_files")) is not None:
        return [Path(path) for path in json.loads(text)]
    return _list_run_terrain(db) if kind == "terrain" else []


def write_map_files(db: Database, kind: MapFileKind, paths: Sequence[Path]) -> None:
    set_meta(db, f"{kind}_files", json.dumps([str(path.absolute()) for path in paths]))


def _list_run_terrain(db: Database) -> list[Path]:
    runs = (recording.current_run for recording in list_recordings(db))
    paths = dict.fromkeys(path for run in runs if run for path in run.metadata.get("terrain", ()))
    return [path for path in map(Path, paths) if path.exists()]
