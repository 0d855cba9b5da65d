"""Thermal alone, visible alone and both, with no rig given."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import warmtrace
from benchmarks import clips, footage
from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.lab.evaluate.detection import compute_ap
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.evaluate.search import score_search
from warmtrace.lab.evaluate.tracking import score_target
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.scenes import scene

_CAMERA_SETS = (("thermal",), ("visible",), ("thermal", "visible"))


def _score_llvip(cameras: tuple[str, ...]) -> float:
    """The pairs are registered, so one set of labels serves both cameras."""
    directory = get_data_directory() / "pairs" / "llvip"
    rows_by_name = defaultdict(list)
    for entry in warmtrace.detect_people(threads=1, **{c: directory / c for c in cameras}).entries:
        rows_by_name[entry["file_name"]].append([*entry["bbox"], entry["score"]])
    truth = read_coco(directory / "thermal.json")
    tables = [np.reshape(rows_by_name[label.path.name], (-1, 5)) for label in truth]
    return compute_ap(truth, [Detections(boxes.from_ltwh(t[:, :4]), t[:, 4]) for t in tables])


def _score_aftertree(cameras: tuple[str, ...]) -> float:
    truth = read_mot(get_data_directory() / "clips" / "rgbt234-aftertree" / "target.txt")
    return score_target(truth, clips.track_clip("rgbt234-aftertree", *cameras)[1], 0.3).coverage


def _score_flight(name: str, cameras: tuple[str, ...]) -> float:
    """Return the F1 of the `likely` entries; duplicates count as false positives."""
    files = footage.write_to_cache(name, scene(name))
    truth = {camera: read_mot(files.get_truth_path(camera)) for camera in _CAMERA_SETS[-1]}
    people = {camera: set(rows.ids[rows.scores != 0].tolist()) for camera, rows in truth.items()}
    found_ids = set()
    with tempfile.TemporaryDirectory() as out:
        search = warmtrace.track(out=out, threads=1, **{c: files.video(c) for c in cameras})
        for camera in cameras:
            found_ids |= people[camera] - set(
                score_search(truth[camera], Path(out), camera).missed_ids
            )
    likely_count = sum(person.tier == "likely" for person in search.people)
    return 2 * len(found_ids) / (len(people["thermal"] | people["visible"]) + likely_count)


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for name in ("night",) if quick else ("night", "hot-day", "smoke", "all-conditions"):
        scores = [format_percent(_score_flight(name, cameras)) for cameras in _CAMERA_SETS]
        rows.append([f"{name} (simulated)", "F1 of `likely` entries", *scores])
    if not quick:
        rows.append(
            ["pairs/llvip", "AP50", *(format_percent(_score_llvip(c)) for c in _CAMERA_SETS)]
        )
        coverages = [format_percent(_score_aftertree(cameras)) for cameras in _CAMERA_SETS]
        rows.append(["rgbt234-aftertree", "Frames covered at IoU 0.3", *coverages])
    yield Table("One camera against both", ["Footage", "Score", "Thermal", "Visible", "Both"], rows)
