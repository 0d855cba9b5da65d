"""`warmtrace track`."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options
from warmtrace.cli.startup import suspend_garbage_collection


@click.command()
@click.argument("cards", metavar="[CARD]...", type=options.PATH, nargs=-1)
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    required=True,
    help="Results. An earlier search here is added to.",
)
@options.thermal
@options.visible
@click.option(
    "--telemetry",
    metavar="SRC",
    help="Subtitles, a flight log or a MAVLink address. By default, the video's own.",
)
@options.terrain
@click.option(
    "--segments",
    type=options.PATH,
    metavar="FILE",
    help="Search segments, as CalTopo GeoJSON, KML or GPX: report each one's coverage.",
)
@click.option(
    "--color",
    metavar="COLOR",
    multiple=True,
    help="Also look for clothing or gear of this color: a name such as red, or a hex value. "
    "May be repeated.",
)
@click.option(
    "--temperature",
    type=(float, float),
    metavar="MIN MAX",
    help="Rank people lower if their peak temperature is known, and outside this range in °C.",
)
@options.rig
@options.method
@options.config
@options.threads
@options.device
@click.option("--video", is_flag=True, help="Also write an annotated MP4.")
@click.option("--scheduler", metavar="ADDRESS", help="Share the work on a Dask cluster.")
@click.option("--alerts", metavar="FILE", help="Live: add a JSON line for each find; - for stdout.")
@click.option("--cot", metavar="ADDRESS", help="Live: send markers to TAK here.")
def track(config: Path | None, **arguments: Any) -> None:
    """Find, follow and locate the people in footage.

    A CARD is a memory card, or any folder or file of footage. Or name each camera's footage with
    --thermal and --visible; one camera is enough.
    """
    if not (arguments["cards"] or arguments["thermal"] or arguments["visible"]):
        raise click.UsageError("give a CARD, --thermal or --visible")
    run_search(settings=config, **arguments)


def run_search(**arguments: Any) -> None:
    """Call `warmtrace.track` with a progress bar, and print its summary."""
    with suspend_garbage_collection():
        from warmtrace.cli.progress import ProgressBar, report_problems
        from warmtrace.cli.summary import format_summary
        from warmtrace.search.run import track as search_footage

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # handle a shutdown as Ctrl-C
    try:
        with ProgressBar() as bar:
            search = search_footage(**arguments, progress=bar)
    except KeyboardInterrupt:
        report_problems(
            [], [f"interrupted; what was found is in {arguments['out']}; run again to finish"]
        )
    else:
        print(format_summary(search), file=sys.stderr if arguments.get("alerts") == "-" else None)
        report_problems(search.warnings, search.errors)
