"""`warmtrace inspect`."""

import json
from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options
from warmtrace.cli.progress import format_skipped_files, report_problems
from warmtrace.core.errors import InputError


@click.command()
@click.argument("path", type=options.PATH)
@options.as_json
@options.config
def inspect(path: Path, as_json: bool, config: Path | None) -> None:
    """Show which recordings are here, what each is missing, and which files would be skipped.

    PATH is a card, folder, video, image or telemetry file.
    """
    from warmtrace.footage.discovery.inspection import inspect_path
    from warmtrace.results.formatting import sanitize_text
    from warmtrace.search.options import resolve_settings

    result = inspect_path(path, resolve_settings(config))
    if as_json:
        print(json.dumps(result, indent=2))
    if not result["recordings"]:
        raise InputError(sanitize_text("; ".join(result["errors"])))
    if not as_json:
        blocks = [
            *map(_format_recording, result["recordings"]),
            format_skipped_files(result["skipped"]),
        ]
        print("\n\n".join("\n".join(map(sanitize_text, lines)) for lines in blocks if lines))
    report_problems([], map(sanitize_text, result["errors"]))


def _format_recording(recording: dict[str, Any]) -> list[str]:
    lines = [recording["name"]]
    for camera, details in recording["details"].items():
        lines.append(f"  {camera:<8} {recording[camera]} ({', '.join(_format_details(details))})")
    pose = recording["first_pose"]
    if pose and pose["latitude"] is not None:
        parts = [f"{pose['latitude']:.6f}, {pose['longitude']:.6f}"]
        if pose["height_m"] is not None:
            parts.append(f"{pose['height_m']:.0f} m above take-off")
        if pose["clock"]:
            parts.append(pose["clock"][:19].replace("T", " "))
        lines.append(f"  starts   {'; '.join(parts)}")
    return lines + [f"  missing  {text}" for text in recording["missing"] or ["nothing"]]


def _format_details(details: dict[str, Any]) -> list[str]:
    parts = ["{}x{}".format(*details["size"])]
    if details["kind"] != "video":
        image_count = details["frames"]
        return [*parts, "1 photo" if image_count == 1 else f"{image_count} {details['kind']}"]
    if details["duration_s"]:
        parts.append("{}:{:02}".format(*divmod(round(details["duration_s"]), 60)))
    if (file_count := len(details["files"])) > 1:
        parts.append(f"joined from {file_count} files")
    if region := details["region"]:
        parts.append(f"columns {region[0]} to {region[2]} of a side-by-side view")
    return parts
