"""Options that several commands share."""

from pathlib import Path

import click

# Paths are validated by the code that opens them, which exits with 1 and redacts passwords.
PATH = click.Path(readable=False, path_type=Path)
FILE = click.Path(readable=False, path_type=Path, dir_okay=False)
COUNT = click.IntRange(1)
_SOURCE_HELP = "a video, an image, a folder of images or, for `track`, a stream address"

thermal = click.option("--thermal", metavar="SRC", help=f"Thermal camera: {_SOURCE_HELP}.")
visible = click.option("--visible", metavar="SRC", help=f"Visible camera: {_SOURCE_HELP}.")
method = click.option(
    "--method",
    type=click.Choice(["fused", "kummerle", "heattrack"]),
    help="The default method (fused), or one of the two published systems.",
)
config = click.option("--config", type=PATH, metavar="FILE", help="Settings, in TOML.")
terrain = click.option(
    "--terrain",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="Ground heights: a GeoTIFF, or a folder of tiles. May be repeated.",
)
rig = click.option(
    "--rig",
    type=PATH,
    metavar="FILE",
    help="From `warmtrace calibrate`. By default, estimated from the footage.",
)
threads = click.option(
    "--threads", type=COUNT, metavar="N", help="Total CPU threads. By default, one per core."
)
device = click.option(
    "--device",
    metavar="NAME",
    default="cpu",
    help="Where the networks run: cpu, or with another build of ONNX Runtime, cuda, coreml, "
    "directml or openvino.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
