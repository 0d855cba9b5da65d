"""The benchmarks' footage, generated once and cached."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import format_percent, get_cache_directory, get_data_directory
from warmtrace.core.frame import Camera
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.search import score_search
from warmtrace.lab.labels import LabeledImage, read_coco
from warmtrace.lab.simulate.base import Simulation, SimulationFiles
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.scenes import survey
from warmtrace.lab.simulate.window import Window

FPS = 30


def read_thermal_stills() -> list[LabeledImage]:
    return read_coco(get_data_directory() / "thermal" / "hit-uav" / "val.json")


def copy_to_cache(name: str, paths: Iterable[Path]) -> Path:
    """A directory with copies of `paths`."""
    return get_cache_directory(
        name, lambda directory: [shutil.copyfile(path, directory / path.name) for path in paths]
    )


def make_photo_directory(count: int) -> Path:
    return copy_to_cache(f"photos-{count}", (still.path for still in read_thermal_stills()[:count]))


def write_to_cache(name: str, simulation: Simulation) -> SimulationFiles:
    return SimulationFiles(
        get_cache_directory(f"{name}-{simulation.duration_s:g}s", simulation.write)
    )


def make_window_video(duration_s: float, seed: int = 0) -> SimulationFiles:
    """640x512 thermal at 30 fps over real stills, with no ground seen twice."""
    return write_to_cache(f"window-{seed}", Window(read_thermal_stills(), duration_s, seed=seed))


def make_two_camera_card(duration_s: float) -> SimulationFiles:
    """Simulated 640x512 thermal and 1080p visible at 30 fps, with no ground seen twice."""
    flight = survey(duration_s, people=int(duration_s) + 2)
    return write_to_cache("both", replace(flight, visible=Optics((1920, 1080), 30, FPS)))


def make_hillside_card(duration_s: float) -> tuple[SimulationFiles, Path]:
    """A simulated card of thermal and 720p visible over a slope, and its terrain file."""
    flight = replace(survey(duration_s, int(duration_s) + 3), slope=(0.08, 0.05))
    terrain = get_cache_directory(
        f"slope-{duration_s:g}s-terrain",
        lambda directory: flight.write_terrain(directory / "dem.tif"),
    )
    return write_to_cache("slope", flight), terrain / "dem.tif"


def get_ground_truth_boxes(truth: MotTable, frame_count: int) -> list[np.ndarray]:
    """Each frame's people as rows of box and score, as from a perfect detector."""
    people = truth[truth.scores != 0]
    frame_boxes = (people.select_frame(number).boxes for number in range(1, frame_count + 1))
    return [np.c_[boxes, np.full(len(boxes), 0.9)] for boxes in frame_boxes]


def describe_recall(files: SimulationFiles, results: Path, camera: Camera = "thermal") -> str:
    """A summary of the scores of the search in `results`."""
    scores = score_search(read_mot(files.get_truth_path(camera)), results, camera)
    return (
        f"of {scores.people} people, {format_percent(scores.likely_share)}% `likely` and "
        f"{format_percent(scores.listed_share)}% listed; {scores.false_likely} false `likely`"
    )
