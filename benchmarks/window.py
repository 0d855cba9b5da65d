"""Long flights over new ground: a window flown over real stills that were not trained on."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import warmtrace
from benchmarks import footage
from benchmarks.harness import Cell, Table, format_percent, get_data_directory
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.evaluate.search import score_search
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.base import SimulationFiles
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.window import Window

_OPTICS_10_FPS = Optics((640, 512), 40, 10)


def run(quick: bool) -> Iterator[Table]:
    duration_s = 3 if quick else 600
    rows = [_score_flight("`hit-uav/val`", duration_s, footage.make_window_video(duration_s))]
    if not quick:
        stills = read_coco(get_data_directory() / "thermal" / "pop" / "val.json")
        forest = Window(stills, 120, px_per_m=16, optics=_OPTICS_10_FPS, seed=2)
        rows.append(_score_flight("`pop/val`", 120, footage.write_to_cache("forest", forest)))
        stills = footage.read_thermal_stills()
        two_passes = Window(stills, 50, passes=2, optics=_OPTICS_10_FPS, telemetry=None, seed=2)
        files = footage.write_to_cache("return", two_passes)
        rows.append(_score_flight("`hit-uav/val`, out and back, no telemetry", 50, files))
    columns = ["Stills", "Seconds", "People", "Likely %", "Listed %", "False likely"]
    note = "A person whom the labels miss counts as a false entry."
    yield Table("Window flights", [*columns, "False possible", "Entries per person"], rows, note)


def _score_flight(name: str, duration_s: int, files: SimulationFiles) -> list[Cell]:
    with TemporaryDirectory() as directory:
        warmtrace.track(thermal=files.video("thermal"), out=directory, threads=1)
        scores = score_search(read_mot(files.get_truth_path("thermal")), Path(directory))
    return [
        *(name, duration_s, scores.people),
        *map(format_percent, (scores.likely_share, scores.listed_share)),
        *(scores.false_likely, scores.false_possible, scores.entries_per_person),
    ]
