"""Each kind of input and each method, small and large, against a stated baseline."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np

from benchmarks import footage, peer
from benchmarks.harness import (
    Cell,
    Table,
    format_percent,
    get_cache_directory,
    get_data_directory,
    measure_command,
    measure_warmtrace,
    open_temporary_paths,
)
from warmtrace.core import boxes
from warmtrace.core.frame import Camera
from warmtrace.lab.evaluate.coco import read_results
from warmtrace.lab.evaluate.detection import compute_curve
from warmtrace.lab.evaluate.mot import MotTable, write_mot
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.base import SimulationFiles
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.scenes import survey

# Prints the count of decoded pixels.
_DECODE_SCRIPT = """
import sys, av, cv2
cv2.setNumThreads(1)
pixels = 0
for path in sys.argv[1:]:
    if path.endswith(".MP4"):
        pixels += sum(frame.width * frame.height for frame in av.open(path).decode(video=0))
    else:
        pixels += cv2.imread(path)[..., 0].size
print(pixels)
"""
_METHODS = "fused", "kummerle", "heattrack"
_TILE_SIZE = 800, 500


@dataclass(frozen=True)
class _Case:
    kind: str
    size: str
    files: SimulationFiles
    labeled_camera: Camera | None
    options: Sequence[object] = ()


def run(quick: bool) -> Iterator[Table]:
    with open_temporary_paths() as paths:
        yield _measure_inputs(quick, paths)
        yield _measure_methods_on_video([1] if quick else [1, 6], paths)
        yield _measure_methods_on_photos([2] if quick else [2, 20], paths)


def _generate_cases(is_large: bool, quick: bool) -> Iterator[_Case]:
    duration_s = 6 if is_large else 1
    card, terrain = footage.make_hillside_card(duration_s)
    yield _Case(
        "Thermal video", f"{3 * duration_s} s", footage.make_window_video(3 * duration_s), "thermal"
    )
    yield _Case("Thermal + 720p card (simulated)", f"{duration_s} s", card, "thermal")
    yield _Case(
        "The same with `--terrain`", f"{duration_s} s", card, "thermal", ["--terrain", terrain]
    )
    yield _Case("The same with `--video`", f"{duration_s} s", card, "thermal", ["--video"])
    duration_s, optics = 2 if is_large else 0.2, Optics((3840, 2160), 30, footage.FPS)
    video = footage.write_to_cache(
        "4k", replace(survey(duration_s, 3), thermal=None, visible=optics)
    )
    yield _Case("4K visible video (simulated)", f"{duration_s:g} s", video, "visible")
    count, (columns, rows) = (
        2 if is_large else 1,
        (10, 12) if is_large else (2, 3) if quick else (5, 6),
    )
    stills = get_cache_directory(
        f"shuffled-{count}-{columns}",
        lambda directory: _write_stills(directory, count, columns, rows),
    )
    size = f"{count} of {columns * rows * _TILE_SIZE[0] * _TILE_SIZE[1] / 1e6:g} megapixels"
    yield _Case("Visible stills", size, SimulationFiles(stills), "visible", ["--visible"])
    jpegs = sorted((get_data_directory() / "formats" / "dji_rjpeg").iterdir())[
        : None if is_large else 1
    ]
    radiometric = SimulationFiles(footage.copy_to_cache(f"radiometric-{len(jpegs)}", jpegs))
    yield _Case("Radiometric JPEGs", str(len(jpegs)), radiometric, None, ["--thermal"])


def _measure_inputs(quick: bool, paths: Iterator[Path]) -> Table:
    images = [still.path for still in footage.read_thermal_stills()[: 6 if quick else 33]]
    yolo = peer.call_in_peer_environment(
        "timing:time_detection", images, peer.export_yolo(640, 512), "ONNX Runtime", cores=1
    )
    sizes = [_generate_cases(is_large, quick) for is_large in ([False] if quick else [False, True])]
    rows: list[list[Cell]] = []
    for case in (case for kind in zip(*sizes, strict=True) for case in kind):
        directory, output_path = case.files.directory, next(paths)
        ours = measure_warmtrace(
            "track", *case.options, directory, "--threads", 1, "--out", output_path, cores=1
        )
        files = [path for path in directory.iterdir() if path.suffix.upper() in (".MP4", ".JPG")]
        decoding = measure_command([sys.executable, "-c", _DECODE_SCRIPT, *files], cores=1)
        yolo_s = int(decoding.stdout) / (640 * 512) * yolo.wall_ms / 1000
        recall = (
            footage.describe_recall(case.files, output_path, case.labeled_camera)
            if case.labeled_camera
            else "no labels"
        )
        times = ours.wall_s, decoding.wall_s, yolo_s
        rows.append([case.kind, case.size, *times, ours.peak_mb, recall])
    columns = ["Input", "Size", "`track`, s", "Decoding alone, s", "YOLO26n (estimated), s"]
    note = (
        "Whole commands on one core, start-up included. YOLO26n's time on every pixel of every "
        "frame is scaled by area from its time at 640x512 in ONNX Runtime, taken in the same run. "
        "The stills are mosaics of `visdrone/val`, whose images repeat in the larger."
    )
    return Table("Kinds of input", [*columns, "Peak MB", "People found"], rows, note)


def _write_stills(directory: Path, count: int, columns: int, rows: int) -> None:
    """Mosaics of real drone images, with their labels. People clipped by a seam are ignored."""
    stills, table = cycle(read_coco(get_data_directory() / "visible" / "visdrone" / "val.json")), []
    width, height = _TILE_SIZE
    for frame in range(1, count + 1):
        mosaic = np.zeros((rows * height, columns * width, 3), np.uint8)
        corners = list(product(range(0, len(mosaic), height), range(0, columns * width, width)))
        # Shuffled, or the second mosaic would be a translation of the first.
        for top, left in np.random.default_rng(frame).permutation(corners).tolist():
            still = next(stills)
            tile = cv2.imread(str(still.path))[:height, :width]
            mosaic[top : top + height, left : left + width] = tile
            for index, box in enumerate(np.vstack([still.people, still.ignored])):
                clipped = boxes.clip_to_image(box, width, height)
                is_person = index < len(still.people) and (clipped == box).all()
                if boxes.compute_areas(clipped) > 0:
                    table.append(
                        [frame, len(table) + 1, *np.add(clipped, (left, top) * 2), is_person]
                    )
        cv2.imwrite(str(directory / f"still-{frame}.JPG"), mosaic)
    (labels := SimulationFiles(directory).get_truth_path("visible")).parent.mkdir()
    write_mot(labels, MotTable.from_array(table))


def _measure_methods_on_video(lengths_s: list[int], paths: Iterator[Path]) -> Table:
    warm_up = footage.write_to_cache("warm_up", survey(0.3, 2))
    for method in _METHODS[1:]:  # numba compiles on first use, and keeps the result
        measure_warmtrace("track", warm_up.directory, "--method", method, "--out", next(paths))
    rows: list[list[Cell]] = []
    for duration_s in lengths_s:
        card, times = footage.make_hillside_card(duration_s)[0], {}
        for method in _METHODS:
            options = "--method", method, "--threads", 1, "--out", (output_path := next(paths))
            ours = measure_warmtrace("track", card.directory, *options, cores=1)
            times[method], recall = ours.wall_s, footage.describe_recall(card, output_path)
            ratio = ours.wall_s / times["fused"]
            rows.append([method, f"{duration_s} s", ours.wall_s, ratio, ours.peak_mb, recall])
    columns = ["Method", "Size", "`track`, s", "Times `fused`", "Peak MB", "People found"]
    note = "Simulated thermal + 720p on one core, start-up included."
    return Table("Methods on video", columns, rows, note)


def _measure_methods_on_photos(counts: list[int], paths: Iterator[Path]) -> Table:
    rows: list[list[Cell]] = []
    for count in counts:
        times = {}
        for method in _METHODS:
            output_path = next(paths).with_suffix(".json")
            options = "--method", method, "--threads", 1, "--out", output_path
            ours = measure_warmtrace(
                "detect", "--thermal", footage.make_photo_directory(count), *options, cores=1
            )
            times[method] = ours.wall_s
            ratio = ours.wall_s / times["fused"]
            rows.append(
                [
                    method,
                    count,
                    ours.wall_s,
                    ratio,
                    ours.peak_mb,
                    _format_recall(output_path, count),
                ]
            )
    columns = ["Method", "Photos", "`detect`, s", "Times `fused`", "Peak MB", "Recall, %"]
    note = "`hit-uav/val` on one core, start-up included. Recall is at any score, IoU 0.25."
    return Table("Methods on photos", columns, rows, note)


def _format_recall(results: Path, count: int) -> str:
    truth = footage.read_thermal_stills()[:count]
    return format_percent(
        compute_curve(truth, read_results(results, truth)[0], 0.25).recall.max(initial=0)
    )
