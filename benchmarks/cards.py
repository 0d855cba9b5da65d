"""Searching a card again: unchanged, and with a few more photos."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import (
    Cell,
    Table,
    format_percent,
    get_data_directory,
    measure_warmtrace,
    open_temporary_paths,
)

_ADDED_COUNT = 10


def run(quick: bool) -> Iterator[Table]:
    count = 20 if quick else 2000
    thermal = get_data_directory() / "thermal"
    photos = [*sorted(thermal.glob("hit-uav/*/*.jpg")), *sorted(thermal.glob("pop/val/*.jpg"))]
    steps = {
        f"First search of {count} photos": range(count),
        "The same card again": range(0),
        f"With {_ADDED_COUNT} more photos": range(count, count + _ADDED_COUNT),
    }
    times_s = {}
    with open_temporary_paths() as paths:
        card, output_directory = next(paths), next(paths)
        card.mkdir()
        for name, indices in steps.items():
            for index in indices:
                # Even numbers only, so that the photos are not taken for a video's frames.
                shutil.copyfile(photos[index], Path(card, f"DJI_{2 * index:04}_T.JPG"))
            arguments = "track", card, "--threads", 1, "--out", output_directory
            times_s[name] = measure_warmtrace(*arguments, cores=1).cpu_s
    first_s = next(iter(times_s.values()))
    rows: list[list[Cell]] = [
        [name, time_s, format_percent(time_s / first_s)] for name, time_s in times_s.items()
    ]
    note = "The whole command on one core. The photos are from `hit-uav` and `pop/val`."
    yield Table("Searching a card again", ["Step", "CPU, s", "Of the first search, %"], rows, note)
