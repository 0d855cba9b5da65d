"""`warmtrace demo`."""

from pathlib import Path

import click

from warmtrace.cli import options


@click.command()
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    default="demo",
    help="The results folder. The simulated footage is written to footage/ inside it.",
)
def demo(out: Path) -> None:
    """Simulate a short flight, and search it like any memory card."""
    from warmtrace.cli.track import run_search
    from warmtrace.lab.simulate.demo import FLIGHT, write_footage

    click.echo(f"Simulating a flight over {len(FLIGHT.people)} people...", err=True)
    run_search(cards=[write_footage(out)], out=out)
    click.echo(
        f"This footage is simulated, with {len(FLIGHT.people)} people in it. "
        "To search your own: warmtrace track CARD --out found"
    )
