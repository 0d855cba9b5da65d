"""Clips and plots shared by the `kummerle`, `heattrack` and `methods` benchmarks."""

import argparse
import importlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.harness import ROOT, Table, get_cache_directory, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.detections import Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.types import Boxes
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.pairing import pair_frames
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.labels import LabeledImage, read_coco
from warmtrace.registration.calibrate import calibrate_rig
from warmtrace.registration.monitor import RigMonitor
from warmtrace.tracking.association import solve_assignment

ASL_CLIPS = ("asl-building", "asl-street-a", "asl-street-b")
TRACKING_IOU = 0.3
_MAX_LINK_DISTANCE_HEIGHTS = 1.5


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    pairs: Sequence[FramePair]
    truth: MotTable
    camera: Camera = "thermal"  # whose pixels and frame numbers `truth` is in

    def get_labeled_pairs(self) -> list[tuple[LabeledImage, FramePair]]:
        labeled = []
        for pair in self.pairs:
            if frame := pair.frames.get(self.camera):
                rows = self.truth.select_frame(frame.number)
                people, ignored = rows.boxes[rows.scores > 0], rows.boxes[rows.scores == 0]
                labeled.append((LabeledImage(Path(), people, ignored), pair))
        return labeled

    def collect_tracks(self, process_pair) -> MotTable:
        """Pass each pair to `process_pair`, and return the tracks that end `likely`."""
        reports: list[tuple[int, list[Track]]] = []
        for pair in self.pairs:
            tracks = process_pair(pair)
            if frame := pair.frames.get(self.camera):
                reports.append((frame.number, tracks))
            elif reports:  # these have no box in that camera, but may change a score
                reports[-1][1].extend(tracks)
        return MotTable.from_tracks(reports, self.camera)


def read_pairs(name: str) -> Iterable[FramePair]:
    """Read the cameras that the clip has. A clip with both must be registered."""
    paths = [get_data_directory() / "clips" / name / f"{c}.mp4" for c in ("thermal", "visible")]
    streams = [
        open_source(path, path.stem).read_frames() if path.exists() else None for path in paths
    ]
    rig = None if None in streams else Rig(np.eye(3))
    return (replace(pair, rig=rig) for pair in pair_frames(*streams))


def load_clip(name: str, max_frames: int | None = None) -> Clip:
    pairs = list(islice(read_pairs(name), max_frames))
    truth = read_mot(next((get_data_directory() / "clips" / name).glob("*.txt")))
    return Clip(name, pairs, truth[truth.frames <= len(pairs)], next(iter(pairs[0].frames)))


@cache
def load_wisard(max_frames: int | None = None) -> Clip:
    """The rig is estimated from the footage. The labels have no ids, so they are linked."""
    directory = get_data_directory() / "clips" / "wisard-erie"
    sources = [open_source(directory / f"{c}.mp4", c) for c in ("thermal", "visible")]
    calibration = calibrate_rig(*sources)
    monitor = RigMonitor(calibration.rig)
    frames = pair_frames(*(source.read_frames() for source in sources), calibration.time_offset_s)
    pairs = [replace(pair, rig=monitor.update(pair)) for pair in islice(frames, max_frames)]
    labels = read_coco(directory / "thermal.json")[: sum(bool(pair.thermal) for pair in pairs)]
    return Clip("wisard-erie", pairs, link_boxes(image.people for image in labels))


def link_boxes(boxes_per_frame: Iterable[Boxes]) -> MotTable:
    """Assign ids by matching each frame's boxes to the nearest ones of the previous frame."""
    rows, previous, ids, next_id = [], np.zeros((0, 4)), np.zeros(0, int), 1
    for number, current in enumerate(boxes_per_frame, 1):
        offsets = boxes.get_centers(current)[:, None] - boxes.get_centers(previous)
        costs = np.linalg.norm(offsets, axis=2) / boxes.get_sizes(previous)[:, 1]
        matched, sources = solve_assignment(costs, _MAX_LINK_DISTANCE_HEIGHTS)
        inherited, ids = ids[sources], next_id + np.arange(len(current))
        ids[matched], previous, next_id = inherited, current, next_id + len(current)
        rows += [(number, id_, *box, 1) for id_, box in zip(ids, current, strict=True)]
    return MotTable.from_array(rows)


def pool_idf1(results: Iterable[tuple[MotTable, MotTable]]) -> float:
    """Return the IDF1 of the concatenation of several (truth, tracks) pairs."""
    scores, weights = np.transpose(
        [(score_tracks(*pair, TRACKING_IOU).idf1, sum(map(len, pair))) for pair in results]
    )
    return float(np.average(scores, weights=weights))


@dataclass(frozen=True)
class Panel:
    """A line plot. A line of one point is drawn as a cross."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    axes_options: Mapping[str, object] = field(default_factory=dict)


def save_plot(name: str, panels: Sequence[Panel], quick: bool) -> None:
    """Write docs/images/`name`.png. Plots contain no pixels of the data."""
    figure = Figure((3.7 * len(panels), 3.2), dpi=85, layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for label, (xs, ys) in panel.lines.items():
            axes.plot(xs, ys, "kx" if len(xs) == 1 else "-", label=label, linewidth=1.3)
        options = {"xlim": (0, None), "ylim": (0, None), **panel.axes_options}
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label, **options)
        axes.set_title(panel.title, fontsize=10)
        axes.grid(alpha=0.3)
        axes.legend(fontsize=8)
    figure.savefig(buffer := io.BytesIO(), format="png")
    directory = get_cache_directory("quick-plots") if quick else ROOT / "docs" / "images"
    quantized = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    quantized.save(directory / f"{name}.png", optimize=True)


def run_parts(package: str, parts: Sequence[str]) -> None:
    """The command line of a benchmark package whose modules each define `make_tables`."""
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--quick", action="store_true", help="small inputs: a check, not a result")
    arguments = parser.parse_args()
    for table in make_part_tables(package, arguments.parts, arguments.quick):
        print(table.to_markdown(), flush=True)


def make_part_tables(package: str, parts: Sequence[str], quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    for part in parts:
        yield from importlib.import_module(f"{package}.{part}").make_tables(quick)
