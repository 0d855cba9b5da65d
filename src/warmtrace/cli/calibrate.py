"""`warmtrace calibrate`."""

import sys
from pathlib import Path

import click

from warmtrace.cli import options


@click.command(short_help="Fit the two cameras to each other.")
@click.option("--thermal", metavar="SRC", required=True, help="A video, image or directory.")
@click.option(
    "--visible", metavar="SRC", required=True, help="The visible camera's footage of the same time."
)
@click.option(
    "--out", "rig_path", type=options.FILE, default="rig.json", help="The rig file to write."
)
@click.option(
    "--point",
    metavar="TX,TY,VX,VY",
    multiple=True,
    help="One point, in thermal and visible pixels. Repeatable.",
)
@click.option("--thermal-lens", type=options.FILE, help="Lens parameters, as JSON.")
@click.option("--visible-lens", type=options.FILE, help="Lens parameters, as JSON.")
@click.option(
    "--baseline-mm",
    type=click.FloatRange(0, 1e5),
    metavar="MM",
    help="The distance between the lenses.",
)
@options.config
def calibrate(
    thermal: str,
    visible: str,
    rig_path: Path,
    point: tuple[str, ...],
    thermal_lens: Path | None,
    visible_lens: Path | None,
    baseline_mm: float | None,
    config: Path | None,
) -> None:
    """Fit the two cameras to each other, and save the rig with an overlay image."""
    if (thermal_lens is None) != (visible_lens is None):
        raise click.UsageError("give both --thermal-lens and --visible-lens, or neither")
    points = tuple(map(_parse_point, point))

    from warmtrace.footage.discovery.recordings import open_source
    from warmtrace.registration.output import CalibrationInputs, save_calibration
    from warmtrace.search.options import resolve_settings

    settings = resolve_settings(config)
    lenses = (thermal_lens, visible_lens) if thermal_lens and visible_lens else None
    inputs = CalibrationInputs(points, lenses, None if baseline_mm is None else baseline_mm / 1000)
    sources = open_source(thermal, "thermal", settings), open_source(visible, "visible", settings)
    saved = save_calibration(*sources, inputs, rig_path)

    for warning in saved.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    content = saved.content
    print(f"Rig from the {content['origin']}, good to about {content['error_px']:.1f} thermal px.")
    if not sources[0].has_stills:
        status = "measured" if content["time_offset_measured"] else "not certain: too little motion"
        print(f"Clock offset {content['time_offset_s']:+.3f} s ({status}).")
    if "min_depth_m" in content:
        errors = ", ".join(f"{px} px at {depth}" for depth, px in content["parallax_px"].items())
        print(f"Parallax is under one thermal pixel beyond {content['min_depth_m']} m: {errors}.")
    print(f"Saved {rig_path} and {saved.overlay_path}")


def _parse_point(text: str) -> tuple[float, ...]:
    try:
        thermal_x, thermal_y, visible_x, visible_y = map(float, text.replace(",", " ").split())
    except ValueError:
        raise click.UsageError(f"--point takes four numbers, got {text!r}") from None
    return thermal_x, thermal_y, visible_x, visible_y
