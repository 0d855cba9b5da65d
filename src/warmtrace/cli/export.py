"""`warmtrace export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warmtrace.cli import options

if TYPE_CHECKING:
    from warmtrace.export.selection import SelectionLevel

_FORMATS = ["gpx", "kmz", "caltopo", "cot", "sheet", "geojson", "csv", "labels"]


@click.command(short_help="Write the people for a map, a receiver or a ground team.")
@click.argument("directory", metavar="DIR", type=options.PATH)
@click.option(
    "--format",
    "export_format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    required=True,
    help="What to write.",
)
@click.option("--out", "output_path", type=options.PATH, help="Where to; by default inside DIR.")
@click.option(
    "--select",
    "level",
    type=click.Choice(["confirmed", "likely", "all"], case_sensitive=False),
    help="Only the confirmed, the confirmed and the likely, or the whole list (the default).",
)
@click.option("--include-weak", is_flag=True, help="Add the finds that are too weak for the list.")
@click.option(
    "--person",
    "person_ids",
    metavar="ID",
    type=int,
    multiple=True,
    help="Only this entry; repeatable.",
)
def export(
    directory: Path,
    export_format: str,
    output_path: Path | None,
    level: SelectionLevel | None,
    include_weak: bool,
    person_ids: tuple[int, ...],
) -> None:
    """Write the people in the results directory DIR for a map, a receiver or a ground team, or
    the verdicts as labels to train on."""
    if export_format == "labels" and (level or include_weak or person_ids):
        raise click.UsageError("labels always hold every confirmed and rejected entry")
    if (level in ("confirmed", "likely")) + include_weak + bool(person_ids) > 1:
        raise click.UsageError("give only one of --select, --include-weak and --person")

    from warmtrace.export import outputs
    from warmtrace.export.selection import Selection

    if export_format == "labels":
        print(*outputs.export_labels(directory, output_path), sep="\n")
        return
    selection = Selection(level or "all", include_weak, person_ids or None)
    path, manifest = outputs.export_search(directory, export_format, output_path, selection)
    print(manifest.summary, file=sys.stderr)
    for warning in manifest.position_warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(path)
