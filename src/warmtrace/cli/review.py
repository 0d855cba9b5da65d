"""`warmtrace review`."""

from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options
from warmtrace.cli.serving import add_server_options, serve_page


@click.command()
@click.argument("directory", metavar="DIR", type=options.PATH)
@click.option(
    "--basemap",
    type=options.PATH,
    metavar="FILE",
    help="Your own map, as MBTiles or GeoTIFF. The search remembers it.",
)
@add_server_options
def review(directory: Path, basemap: Path | None, **server_options: Any) -> None:
    """Confirm or reject each find, in a browser.

    DIR is the results directory of a finished or running search.
    """
    if basemap is not None:
        from warmtrace.export.map.basemap import validate_basemap
        from warmtrace.export.map.sources import write_map_files
        from warmtrace.storage.database import Database

        validate_basemap(basemap)
        with Database(directory) as db, db.write_transaction():
            write_map_files(db, "basemap", [basemap])
    serve_page(directory, **server_options)
