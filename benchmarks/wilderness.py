"""A real two-camera forest flight: the length of the list, and how much of the people it covers."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import warmtrace
from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core.frame import Camera
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.labels import read_coco

CLIP = "wisard-erie"
_IOU = 0.25
_CAMERA_SETS: tuple[tuple[Camera, ...], ...] = (("thermal", "visible"), ("thermal",), ("visible",))


def read_truth(camera: Camera) -> MotTable:
    """The labels have no identities, so each box gets an id of its own."""
    images = read_coco(get_data_directory() / "clips" / CLIP / f"{camera}.json")
    rows = [(image.image_id, *box, 1) for image in images for box in image.people]
    return MotTable.from_array(np.insert(np.array(rows, float), 1, range(len(rows)), axis=1))


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for cameras in _CAMERA_SETS[1:2] if quick else _CAMERA_SETS:
        sources = {c: get_data_directory() / "clips" / CLIP / f"{c}.mp4" for c in cameras}
        with tempfile.TemporaryDirectory() as directory:
            start_s = time.process_time()
            people = warmtrace.track(out=directory, threads=1, **sources).people
            cpu_s = time.process_time() - start_s
            coverage = dict.fromkeys(_CAMERA_SETS[0], "")
            for camera in cameras:
                tracks = read_mot(next(Path(directory).glob(f"tracks/*.{camera}.txt")))
                recall = score_tracks(read_truth(camera), tracks, _IOU).recall
                coverage[camera] = format_percent(recall)
        likely_count = sum(person.tier == "likely" for person in people)
        rows.append([" + ".join(cameras), likely_count, len(people), *coverage.values(), cpu_s])
    columns = ["Cameras", "Likely", "Entries", "Thermal boxes covered %", "Visible boxes covered %"]
    note = f"Four people. A labeled box is covered if a `likely` track matches it at IoU {_IOU}."
    yield Table(f"`{CLIP}`", [*columns, "CPU s"], rows, note)
