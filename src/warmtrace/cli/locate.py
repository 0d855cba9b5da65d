"""`warmtrace locate`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from warmtrace.cli import options
from warmtrace.core.errors import InputError


@click.command()
@click.argument("path", metavar="PICTURE", type=options.PATH)
@click.argument("x", type=float)
@click.argument("y", type=float)
@options.terrain
@options.config
@options.as_json
def locate(
    path: Path, x: float, y: float, terrain: tuple[Path, ...], config: Path | None, as_json: bool
) -> None:
    """Say where on the ground one pixel of a photo is.

    PICTURE is a photo as the drone saved it. X and Y are pixels from its left and top edges.
    """
    from warmtrace.locate.photo import locate_pixel
    from warmtrace.locate.position import NoPosition
    from warmtrace.search.options import resolve_settings

    result = locate_pixel(path, x, y, terrain, resolve_settings(config).flight)
    if as_json:
        print(json.dumps({"latitude": None, "longitude": None, "error_m": None, **asdict(result)}))
    if isinstance(result, NoPosition):
        drone = ""
        if result.drone_latitude is not None:
            drone = f" (the drone was at {result.drone_latitude:.6f}, {result.drone_longitude:.6f})"
        raise InputError(f"{path}: no position: {result.reason}{drone}")
    if not as_json:
        print(f"{result.latitude:.6f}, {result.longitude:.6f}")
        print(f"Within {result.error_m:.1f} m, 95 times in 100. Assumes: {result.assumption}.")
