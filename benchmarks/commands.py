"""The other commands and the Python entry points, small and large, against stated baselines."""

import importlib.util
import json
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from timeit import timeit

import cv2

import warmtrace
from benchmarks import footage, harness
from benchmarks.harness import Cell, Table, call_in_subprocess, get_data_directory, measure_command
from warmtrace.core.frame import FramePair
from warmtrace.export.outputs import FORMATS
from warmtrace.footage.discovery.recordings import open_source

_Command = tuple[str, str, list[object]]  # its title, its input, and its arguments
_BASELINES = {"train": "import cv2, torch"}
_DEFAULT_BASELINE = "import av, click, cv2"


def run(quick: bool) -> Iterator[Table]:
    with harness.open_temporary_paths() as paths:
        sizes = [
            _generate_commands(is_large, paths)
            for is_large in ([False] if quick else [False, True])
        ]
        commands = [command for variants in zip(*sizes, strict=True) for command in variants]
        if not quick:
            commands.append(("demo", "10 s, simulated then searched", ["--out", next(paths)]))
        yield _measure_commands(commands)
        yield _measure_python_api([30] if quick else [30, 300], paths)


def _generate_commands(is_large: bool, paths: Iterator[Path]) -> Iterator[_Command]:
    seconds, flight_s, photo_count = (6, 18, 40) if is_large else (1, 3, 4)
    card, flight = footage.make_hillside_card(seconds)[0], footage.make_window_video(flight_s)
    directory = get_data_directory() / "formats" if is_large else card.directory
    yield "inspect", "real drones' files" if is_large else "one recording", [directory]
    videos = "--thermal", card.video("thermal"), "--visible", card.video("visible")
    yield "calibrate", f"{seconds} s", [*videos, "--out", next(paths).with_suffix(".json")]
    if is_large:
        teal = get_data_directory() / "formats" / "teal_pair"
        point_arguments = [
            next(teal.glob("*_ir_*.jpg")),
            160,
            128,
            "--terrain",
            next(teal.glob("*.tiff")),
        ]
    else:
        point_arguments = [get_data_directory() / "formats" / "dji_rjpeg" / "M4T_IR.JPG", 320, 256]
    yield "locate", "with terrain" if is_large else "level ground", point_arguments
    search = warmtrace.track(flight.directory, out=next(paths), threads=1)
    for format_name in FORMATS:
        entries = f"{len(search.people)} entries"
        yield f"export --format {format_name}", entries, [search.directory, "--format", format_name]
    tracks = [flight.get_truth_path("thermal"), *search.directory.glob("tracks/*.txt")]
    yield "evaluate", f"tracks of {flight_s} s", tracks
    labels, results = _write_labels(photo_count, next(paths)), next(paths).with_suffix(".json")
    results.write_text(
        json.dumps(
            warmtrace.detect_people(thermal=footage.make_photo_directory(photo_count)).entries
        )
    )
    yield "evaluate", f"detections in {photo_count} photos", [labels, results]
    if importlib.util.find_spec("torch"):
        options = "--thermal", labels, "--steps", photo_count // 2, "--threads", 1
        size = f"{photo_count} photos, {photo_count // 2} steps"
        yield "train", size, [*options, "--out", next(paths)]


def _write_labels(photo_count: int, path: Path) -> Path:
    """The labels of the first photos, as a COCO file that names them by absolute path."""
    coco = json.loads((get_data_directory() / "thermal" / "hit-uav" / "val.json").read_bytes())
    photos = footage.make_photo_directory(photo_count)
    coco["images"] = [
        image | {"file_name": str(photos / image["file_name"])}
        for image in coco["images"][:photo_count]
    ]
    (labels := path.with_suffix(".json")).write_text(json.dumps(coco))
    return labels


def _measure_commands(commands: list[_Command]) -> Table:
    baselines_s: dict[str, float] = {}
    rows: list[list[Cell]] = []
    for title, size, arguments in commands:
        name = title.split()[0]
        if (script := _BASELINES.get(name, _DEFAULT_BASELINE)) not in baselines_s:
            runs = (measure_command([sys.executable, "-c", script], cores=1) for _ in range(2))
            baselines_s[script] = min(run.wall_s for run in runs)
        ours = harness.measure_warmtrace(name, *arguments, cores=1)
        rows.append(
            [f"`{title}`", size, ours.wall_s, ours.wall_s / baselines_s[script], ours.peak_mb]
        )
    baselines = "; ".join(
        f"`{script}` took {duration_s:.2f} s" for script, duration_s in baselines_s.items()
    )
    note = f"One core. The baseline only loads libraries, PyTorch for `train`: {baselines}."
    return Table("Commands", ["Command", "Input", "s", "Times the baseline", "Peak MB"], rows, note)


def _measure_python_api(sizes: list[int], paths: Iterator[Path]) -> Table:
    rows: list[list[Cell]] = []
    for frames in sizes:
        files, output_directory = footage.make_window_video(frames / footage.FPS), next(paths)
        video, photos = files.video("thermal"), footage.make_photo_directory(frames // 10)
        commands = {
            "track": ["--thermal", video, "--out", next(paths)],
            "detect": ["--thermal", photos, "--out", next(paths)],
        }
        command_s = {
            name: harness.measure_warmtrace(name, *arguments, cores=1).wall_s
            for name, arguments in commands.items()
        }
        durations_s = call_in_subprocess(
            f"{__name__}:time_entry_points", video, photos, frames, output_directory, cores=1
        )
        for name, size, baseline, baseline_s in (
            ("track", f"{frames} frames", "the command", command_s["track"]),
            ("detect_people", f"{frames // 10} photos", "the command", command_s["detect"]),
            (
                "Pipeline.update",
                f"{frames} arrays",
                "`process_pair`",
                durations_s["Pipeline.process_pair"],
            ),
        ):
            recall = footage.describe_recall(files, output_directory) if name == "track" else ""
            rows.append([f"`{name}`", size, durations_s[name], baseline, baseline_s, recall])
    columns = ["Entry point", "Input", "s", "Baseline", "Its s", "People found"]
    note = (
        "One core, 640x512 thermal. `speed` compares the commands and `process_pair` with the peer."
    )
    return Table("Python", columns, rows, note)


def time_entry_points(
    video: Path, photos: Path, frames: int, output_directory: Path
) -> dict[str, float]:
    cv2.setNumThreads(1)
    decoded = list(islice(open_source(video, "thermal").read_frames(), frames))
    array_pipeline, frame_pipeline = warmtrace.Pipeline(), warmtrace.Pipeline()
    functions: dict[str, Callable[[], object]] = {
        "track": lambda: warmtrace.track(thermal=video, out=output_directory),
        "detect_people": lambda: warmtrace.detect_people(thermal=photos),
        "Pipeline.update": lambda: [
            array_pipeline.update(f.time_s, f.grey, pose=f.pose) for f in decoded
        ],
        "Pipeline.process_pair": lambda: [
            frame_pipeline.process_pair(FramePair(f.time_s, f)) for f in decoded
        ],
    }
    return {name: timeit(function, number=1) for name, function in functions.items()}
