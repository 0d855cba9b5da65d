"""`warmtrace detect`."""

import json
from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options
from warmtrace.cli.startup import suspend_garbage_collection


@click.command()
@click.option("--out", type=options.FILE, metavar="FILE.json", required=True, help="COCO results.")
@options.thermal
@options.visible
@options.method
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    metavar="S",
    default=0.01,
    help="Leave out boxes with a lower score.",
)
@options.rig
@options.config
@options.threads
@options.device
def detect(out: Path, config: Path | None, **arguments: Any) -> None:
    """Detect the people in each image on its own, without tracking.

    A folder's subfolders are included.
    """
    if not (arguments["thermal"] or arguments["visible"]):
        raise click.UsageError("give --thermal, --visible or both")
    with suspend_garbage_collection():
        from warmtrace.cli.progress import ProgressBar, format_skipped_files, report_problems
        from warmtrace.search.detect_images import detect_people

    out.parent.mkdir(parents=True, exist_ok=True)
    with ProgressBar("images") as bar:
        result = detect_people(settings=config, progress=bar, **arguments)
    out.write_text(json.dumps(result.entries) + "\n")
    print(f"{len(result.entries)} boxes in {result.image_count} images: {out}")
    for line in format_skipped_files(result.skipped):
        click.echo(line, err=True)
    report_problems(result.warnings, result.errors)
