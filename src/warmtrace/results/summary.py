"""What was searched and skipped, with the warnings and errors."""

from collections import Counter
from pathlib import PurePath
from typing import Any

from warmtrace.results.formatting import format_media_time
from warmtrace.results.outages import describe_outages
from warmtrace.storage.database import Database
from warmtrace.storage.meta import read_settings
from warmtrace.storage.runs import RecordingRow, RunMetadata, list_recordings
from warmtrace.storage.skipped_files import SkippedFileRow, list_skipped_files


def read_summary(db: Database) -> dict[str, Any]:
    """Return the content of run.json, except the counts of people."""
    recordings = [_describe_recording(row) for row in list_recordings(db)]
    skipped_files = list_skipped_files(db)
    seconds: Counter[str] = Counter()
    warnings: list[str] = []
    errors = [row.message for row in skipped_files if row.is_error]
    for recording in recordings:
        seconds.update(recording["seconds"])
        warnings += [_prefix_name(recording["name"], text) for text in recording["warnings"]]
        errors += recording["errors"]
    return {
        "inputs": [path for recording in recordings for path in recording["inputs"].values()],
        "settings": read_settings(db),
        "frames": sum(recording["frames"] for recording in recordings),
        "seconds": {stage: round(elapsed_s, 4) for stage, elapsed_s in seconds.items()},
        "recordings": recordings,
        "skipped": [{"path": row.path, "reason": _get_reason(row)} for row in skipped_files],
        "warnings": [*warnings, *describe_outages(db)],
        "errors": list(dict.fromkeys(errors)),
    }


def _describe_recording(row: RecordingRow) -> dict[str, Any]:
    metadata: RunMetadata = row.current_run.metadata if row.current_run else {}
    is_complete = row.current_run is not None and row.current_run.state == "complete"
    frame_counts, warnings = metadata.get("frames", {}), metadata.get("warnings", [])
    frame_count = max(frame_counts.values(), default=0)
    if not frame_counts and not is_complete:
        warnings.append("not searched")
    elif not is_complete and not metadata["live"]:
        extent = f"up to {format_media_time(metadata['searched_to_s'])}"
        extent = f"for {frame_count} pictures" if metadata["stills"] else extent
        warnings.append(f"searched only {extent}, not to its end")
    terrain_files = metadata.get("terrain", [])
    return {
        "name": row.name,
        "inputs": row.inputs,
        "complete": is_complete,
        "frames": frame_count,
        "frames_by_camera": frame_counts,
        "settings": metadata.get("settings", {}),
        "terrain": next(iter(terrain_files), None),
        "terrain_files": terrain_files,
        "rig": metadata.get("rig"),
        "seconds": metadata.get("seconds", {}),
        "warnings": warnings,
        "errors": metadata.get("errors", []),
    }


def _get_reason(row: SkippedFileRow) -> str:
    """A message starts with the path as the user typed it, and `row.path` is absolute."""
    prefix, _, reason = row.message.partition(": ")
    return reason if PurePath(prefix).name == PurePath(row.path).name else row.message


def _prefix_name(name: str, text: str) -> str:
    return text if text.startswith(name) else f"{name}: {text}"
