"""The operations of a search on a results directory's database."""

import os
import re
import time
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from warmtrace.core.frame import Camera
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.result import SkippedFile
from warmtrace.footage.identity import compute_fingerprint
from warmtrace.footage.source import Recording
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.ingest.recorder import Recorder
from warmtrace.results.ingest.search_settings import (
    check_directory_settings,
    serialize_recording_settings,
)
from warmtrace.storage import runs, skipped_files
from warmtrace.storage.database import Database
from warmtrace.storage.media import RunMedia, insert_run_media
from warmtrace.storage.meta import read_settings
from warmtrace.storage.run_import import copy_run
from warmtrace.storage.run_replacement import set_run_matched
from warmtrace.telemetry.missing_fields import score_missing_fields

_MAX_NAME_BYTES = 200
_TERRAIN_PROBE_COUNT = 16


class SearchStore:
    """Several processes may each open the same directory."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.directory = db.directory
        self.opened_at = time.time()

    @classmethod
    def open(cls, directory: str | Path, settings: Settings | None = None) -> Self:
        """With `settings`, create the database or add to it. Without, it must exist."""
        store = cls(Database(directory, create=settings is not None))
        try:
            if settings is not None:
                check_directory_settings(store.db, settings)
        except BaseException:
            store.close()
            raise
        return store

    def reserve_recording(
        self, recording: Recording, key: str, media: Sequence[RunMedia] = ()
    ) -> None:
        """Assign the recording's id and name now, so that they do not depend on worker timing.

        A new recording gets an empty run with `media`, by which a later search recognizes it.
        """
        with self.db.write_transaction():
            if runs.find_recording(self.db, key) is None:
                metadata = self._create_metadata(recording, (), None)
                recording_id, _ = self._ensure_recording(key, recording.name, metadata["inputs"])
                run_id = runs.insert_run(self.db, recording_id, metadata)
                runs.update_run(self.db, run_id, "stopped", 0, metadata)
                insert_run_media(self.db, run_id, media)

    def begin_run(
        self,
        recording: Recording,
        key: str,
        terrain: Sequence[Path] = (),
        write_video: bool = False,
        settings: Settings | None = None,
        media: Sequence[RunMedia] = (),
    ) -> Recorder:
        """`key` identifies the recording. `settings` defaults to the directory's latest."""
        if recording.is_live:  # a stream never repeats its content
            key += f" {uuid.uuid4()}"
        metadata = self._create_metadata(recording, terrain, settings)
        with self.db.write_transaction():
            recording_id, name = self._ensure_recording(key, recording.name, metadata["inputs"])
            runs.delete_empty_runs(self.db, recording_id)
            run_id = runs.insert_run(self.db, recording_id, metadata)
            insert_run_media(self.db, run_id, media)
            set_run_matched(self.db, run_id, not media)
        return Recorder(self.directory, run_id, name, recording.sources, metadata, write_video)

    def import_runs(self, worker_directory: str | Path) -> None:
        """Copy what a worker searched into a database of its own."""
        with Database(worker_directory) as worker_db, self.db.write_transaction():
            for row in runs.list_recordings(worker_db):
                if row.current_run is not None:
                    recording_id, _ = self._ensure_recording(row.fingerprint, row.name, row.inputs)
                    runs.delete_empty_runs(self.db, recording_id)
                    copy_run(worker_db, row.current_run.id, self.db, recording_id)
            skipped_files.write_skipped_files(self.db, skipped_files.list_skipped_files(worker_db))

    def record_skipped_files(
        self, files: Iterable[SkippedFile], cleared_paths: Iterable[Path] = ()
    ) -> None:
        """List `files` in the report until a later search passes them as `cleared_paths`."""
        rows = [
            skipped_files.SkippedFileRow(
                normalize_path(file.path), sanitize_text(file.message), file.is_error
            )
            for file in files
        ]
        # Format 1 stored paths as they were typed.
        names = (n for p in cleared_paths for n in (normalize_path(p), sanitize_text(str(p))))
        with self.db.write_transaction():
            skipped_files.delete_skipped_files(self.db, names)
            skipped_files.write_skipped_files(self.db, rows)

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _create_metadata(
        self, recording: Recording, terrain: Sequence[Path], settings: Settings | None
    ) -> runs.RunMetadata:
        sections = serialize_recording_settings(settings or Settings())
        if settings is None:
            stored = read_settings(self.db)
            sections = {name: stored.get(name, {}) for name in sections}
        return {
            "live": recording.is_live,
            "stills": recording.has_stills,
            "inputs": {c: sanitize_text(s.label) for c, s in recording.sources.items()},
            "settings": sections,
            "terrain": [str(path.absolute()) for path in terrain],
            "terrain_fingerprint": compute_terrain_fingerprint(terrain),
            "shortfall": score_missing_fields(recording.first_pose),
            "warnings": list(map(sanitize_text, recording.warnings)),
        }

    def _ensure_recording(self, key: str, name: str, inputs: dict[Camera, str]) -> tuple[int, str]:
        """Return the id and name of the recording with `key`, inserting it if it is new."""
        if row := runs.find_recording(self.db, key):
            return row.id, row.name
        name = _make_unique_name(name, runs.list_recording_names(self.db))
        return runs.insert_recording(self.db, key, name, inputs), name


def normalize_path(path: Path) -> str:
    return sanitize_text(os.path.abspath(path))


def compute_terrain_fingerprint(paths: Sequence[Path]) -> str | None:
    """Identify terrain by content, since a disk may be mounted elsewhere next time."""
    if not paths:
        return None
    return compute_fingerprint(sorted(paths, key=lambda path: path.name), _TERRAIN_PROBE_COUNT)


def _make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """The name must be a valid file name, and unique on a case-insensitive file system."""
    stem = unicodedata.normalize("NFC", sanitize_text(name))
    stem = re.sub(r'[<>:"/\\|?*]|[^\S ]', "_", stem)
    stem = stem.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(". ") or "recording"
    used_names = {existing.casefold() for existing in existing_names}
    unique_name, number = stem, 1
    while unique_name.casefold() in used_names:
        number += 1
        unique_name = f"{stem}-{number}"
    return unique_name
