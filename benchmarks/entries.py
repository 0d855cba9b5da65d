"""Reading, reviewing and exporting a search with 20 entries and with 2,000."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from benchmarks.harness import Table
from warmtrace.core.detections import Track
from warmtrace.core.frame import FramePair
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import FORMATS, build_export, open_search, write_outputs
from warmtrace.footage.source import Recording
from warmtrace.lab.simulate.scenes import scene
from warmtrace.locate.geodesy import meters_to_degrees
from warmtrace.results.editing.actions import set_verdicts
from warmtrace.results.editing.history import undo_action
from warmtrace.results.ingest.store import SearchStore
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.results.people import read_people
from warmtrace.storage.changes import get_revision
from warmtrace.storage.database import Database

_TRACKS_PER_FRAME = 10
_FRAME_SPACING_M = 50
_REPEAT_COUNT = 3


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    small_count, large_count = 20, 200 if quick else 2000
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            measure_operations(record_search(Path(scratch, str(count)), count))
            for count in (small_count, large_count)
        )
    baseline_ms = next(iter(large.values()))
    yield Table(
        "Entries (simulated), CPU ms",
        ["Operation", f"{small_count} entries", f"{large_count} entries", "Ratio to the first row"],
        [[name, small[name], large[name], large[name] / baseline_ms] for name in large],
        f"The best of {_REPEAT_COUNT}. Every entry has a position and a crop.",
    )


def record_search(directory: Path, entry_count: int) -> Path:
    flight = scene("empty", visible=None)
    frame = flight.render_frame("thermal", 1)
    with SearchStore.open(directory, Settings()) as store:
        recorder = store.begin_run(Recording("flight", flight.source("thermal")), "flight")
    for index in range(entry_count // _TRACKS_PER_FRAME):
        boxes = [(30.0 + 60 * n, 240.0, 42.0 + 60 * n, 260.0) for n in range(_TRACKS_PER_FRAME)]
        tracks = [
            Track(_TRACKS_PER_FRAME * index + n, 0.9, "detected", box, None, ("thermal",), 0.8)
            for n, box in enumerate(boxes, 1)
        ]
        north_m, time_s = _FRAME_SPACING_M * index, 5.0 * index
        latitude, _ = meters_to_degrees(frame.pose.latitude, frame.pose.longitude, 0, north_m)
        pose = replace(frame.pose, latitude=latitude)
        pair = FramePair(time_s, replace(frame, time_s=time_s, number=index + 1, pose=pose))
        recorder.add_frame(pair, tracks)
    recorder.finish_run(True)
    assert len(write_outputs(directory).people) == entry_count
    return directory


def measure_operations(directory: Path) -> dict[str, float]:
    with open_search(directory) as (search, db):
        export_ms = {
            f"Export {name}": _measure_ms(partial(build_export, search, db, name))
            for name in FORMATS
        }
    ids = [person.id for person in search.people]
    with Database(directory) as db:
        operations = {
            "Parse people.geojson": partial(
                json.loads, (directory / "people.geojson").read_bytes()
            ),
            "Read all entries": partial(read_people, db),
            "Read one entry": partial(read_people, db, ids[:1]),
            "Open the database": lambda: Database(directory).close(),
            "Poll with no change": lambda: (cluster_tracks(db), get_revision(db)),
            "One verdict": partial(set_verdicts, db, "A", ids[:1], "unsure"),
            "Reject all": partial(set_verdicts, db, "A", ids, "rejected"),
            "Undo that": partial(undo_action, db, "A"),
        }
        return {name: _measure_ms(operation) for name, operation in operations.items()} | export_ms


def _measure_ms(operation: Callable[[], object]) -> float:
    durations_s = []
    for _ in range(_REPEAT_COUNT):
        start_s = time.process_time()
        operation()
        durations_s.append(time.process_time() - start_s)
    return 1000 * min(durations_s)
