"""Two cores against one, on eight short recordings and on one long one."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import footage
from benchmarks.harness import (
    Cell,
    Table,
    get_cache_directory,
    measure_warmtrace,
    open_temporary_paths,
)
from warmtrace.lab.simulate.window import Window

_RECORDING_COUNT = 8


def run(quick: bool) -> Iterator[Table]:
    short_s, long_s = (2, 3) if quick else (15, 600)

    def write_card(card: Path) -> None:
        for seed in range(_RECORDING_COUNT):
            flight = Window(footage.read_thermal_stills(), short_s, seed=seed)
            flight.write(card / str(seed), seed + 1)

    cards = {
        f"{_RECORDING_COUNT} of {short_s} s": get_cache_directory(f"eight-{short_s}s", write_card),
        f"1 of {long_s} s": footage.make_window_video(long_s).directory,
    }
    rows: list[list[Cell]] = []
    with open_temporary_paths() as paths:
        for name, card in cards.items():
            one, two = (
                measure_warmtrace("track", card, "--threads", n, "--out", next(paths), cores=n)
                for n in (1, 2)
            )
            rows.append([name, one.wall_s, two.wall_s, one.wall_s / two.wall_s])
    yield Table("Two cores", ["Recordings", "One core, s", "Two cores, s", "Speed-up"], rows)
