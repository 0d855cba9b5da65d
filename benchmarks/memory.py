"""Time and peak memory at ten times the frames, people, photos and recordings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import footage
from benchmarks.harness import Cell, Table, get_cache_directory, measure_warmtrace
from warmtrace.lab.simulate.scenes import survey
from warmtrace.lab.simulate.window import Window


def run(quick: bool) -> Iterator[Table]:
    duration_s = 1 if quick else 4
    cases: list[tuple[str, int, Callable[[int], list[object]]]] = [
        ("Frames of thermal video", 15 if quick else 240, _make_video_arguments),
        (
            f"People in {duration_s} s (simulated)",
            10,
            lambda count: _make_crowd_arguments(count, duration_s),
        ),
        (
            "Thermal photos",
            2 if quick else 24,
            lambda count: ["--thermal", footage.make_photo_directory(count)],
        ),
        (
            f"Recordings of {duration_s / 2:g} s",
            1,
            lambda count: _make_card_arguments(count, duration_s / 2),
        ),
    ]
    rows: list[list[Cell]] = []
    for name, size, make_arguments in cases:
        runs = []
        for count in size, 10 * size:
            with TemporaryDirectory() as output_directory:
                runs.append(
                    measure_warmtrace(
                        "track",
                        *make_arguments(count),
                        "--threads",
                        1,
                        "--out",
                        output_directory,
                        cores=1,
                    )
                )
        small, large = runs
        times = small.wall_s, large.wall_s, large.wall_s / small.wall_s
        rows.append([name, f"{size}, {10 * size}", *times, small.peak_mb, large.peak_mb])
    columns = ["Input", "Sizes", "Small, s", "Large, s", "Time ratio", "Small, MB", "Large, MB"]
    note = "The whole `warmtrace track` command on one core. Memory is the peak resident size."
    yield Table("Ten times the input", columns, rows, note)


def _make_video_arguments(count: int) -> list[object]:
    return ["--thermal", footage.make_window_video(count / footage.FPS).video("thermal")]


def _make_crowd_arguments(count: int, duration_s: float) -> list[object]:
    flight = replace(survey(duration_s, count), visible=None)
    return ["--thermal", footage.write_to_cache(f"people-{count}", flight).video("thermal")]


def _make_card_arguments(count: int, duration_s: float) -> list[object]:
    def write_card(card: Path) -> None:
        # One directory each, so that they are not joined as parts of one recording.
        for number in range(1, count + 1):
            flight = Window(footage.read_thermal_stills(), duration_s, seed=number)
            flight.write(card / f"flight-{number}", number)

    return [get_cache_directory(f"recordings-{count}-{duration_s:g}s", write_card)]
