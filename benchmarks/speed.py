"""Search, detection and start-up against YOLO26n + BoT-SORT and minimal scripts."""

import statistics
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import warmtrace
from benchmarks import footage, peer
from benchmarks.harness import (
    Cell,
    Cost,
    Table,
    call_in_subprocess,
    get_data_directory,
    measure_command,
    measure_cost,
    measure_warmtrace,
    open_temporary_paths,
)
from warmtrace.core.frame import Camera, FramePair
from warmtrace.detection.loading import WEIGHTS_DIRECTORY
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.simulate.base import SimulationFiles

_RUNTIMES = "ONNX Runtime", "OpenVINO"
_CAMERAS: tuple[Camera, ...] = "thermal", "visible"
_REAL_CLIPS = "wisard-erie", "vtuav-traffic"
_PEER_IMAGE_COUNT = 60
_MINIMAL_DETECT_SCRIPT = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import cv2, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
image = cv2.imread(sys.argv[2], 0)[None, None].astype("float32") / 255
for name, tensor in (("finder", image), ("judge", image[..., :48, :48].copy())):
    session = onnxruntime.InferenceSession(f"{sys.argv[1]}/thermal-{name}.onnx", options)
    session.run(None, {session.get_inputs()[0].name: tensor})
"""


def run(quick: bool) -> Iterator[Table]:
    with open_temporary_paths() as paths:
        yield _measure_real_clips(_REAL_CLIPS[: 1 if quick else None], 5 if quick else 23, paths)
        duration_s = 3 if quick else 60
        files = footage.make_window_video(duration_s)
        title = "Thermal, 640x512, one thread"
        yield _measure_search(title, files, duration_s, 8 if quick else 100, paths)
        duration_s = 1 if quick else 20
        files = footage.make_two_camera_card(duration_s)
        title = "Thermal + 1080p visible (simulated), two threads"
        yield _measure_search(title, files, duration_s, 5 if quick else 23, paths)
        yield _measure_detection(quick, next(paths))
        yield _measure_start_up(1 if quick else 7, next(paths))


def _make_comparison(title: str, ours: dict[str, Cost], peers: dict[str, Cost], note: str) -> Table:
    rows: list[list[Cell]] = [
        [name, cost.wall_ms, cost.cpu_ms, *(p.wall_ms / cost.wall_ms for p in peers.values())]
        for name, cost in ours.items()
    ]
    rows += [[name, cost.wall_ms, cost.cpu_ms, "", ""] for name, cost in peers.items()]
    ratios = [f"Times faster than the peer in {runtime}" for runtime in _RUNTIMES]
    return Table(title, ["", "ms per frame", "CPU ms", *ratios], rows, note)


def _make_video_options(videos: dict[Camera, Path]) -> list[object]:
    return [word for camera, video in videos.items() for word in (f"--{camera}", video)]


def _time_peer(
    videos: dict[Camera, Path], detections: list[np.ndarray], runtime: str, thread_count: int
) -> Cost:
    streams = [
        (video, peer.export_yolo(*next(open_source(video, camera).read_frames()).size))
        for camera, video in videos.items()
    ]
    return peer.call_in_peer_environment(
        "timing:time_pipeline", streams, detections, runtime, thread_count, cores=thread_count
    )


def _measure_real_clips(
    names: tuple[str, ...], peer_frame_count: int, paths: Iterator[Path]
) -> Table:
    rows: list[list[Cell]] = []
    for name in names:
        videos = {c: get_data_directory() / "clips" / name / f"{c}.mp4" for c in _CAMERAS}
        source = open_source(videos["thermal"], "thermal")
        options = *_make_video_options(videos), "--threads", 1, "--out", next(paths)
        ours = measure_warmtrace("track", *options, cores=1)
        peer_cost = _time_peer(videos, [np.zeros((0, 5))] * peer_frame_count, _RUNTIMES[0], 1)
        peer_s = peer_cost.wall_ms * source.frame_count / 1000
        times_s = source.duration_s, ours.wall_s, peer_s
        rows.append([name, *times_s, peer_s / ours.wall_s, ours.peak_mb])
    columns = ["Clip", "Length, s", "`warmtrace track`, s", "Peer, s", "Times faster", "Peak MB"]
    note = (
        f"Our start-up is included. The peer's time is scaled from the first {peer_frame_count} "
        "frames in ONNX Runtime, with no detections to track."
    )
    return Table("Real two-camera clips, one thread", columns, rows, note)


def _measure_search(
    title: str,
    files: SimulationFiles,
    duration_s: int,
    peer_frame_count: int,
    paths: Iterator[Path],
) -> Table:
    videos = {c: files.video(c) for c in _CAMERAS if files.video(c).exists()}
    thread_count, frame_count, results = len(videos), duration_s * footage.FPS, next(paths)
    options = *_make_video_options(videos), "--threads", thread_count, "--out", results
    command = measure_warmtrace("track", *options, cores=thread_count)
    ours = {
        "`warmtrace track`, start-up and report included": Cost.from_measurement(
            command, frame_count
        ),
        f"`Pipeline` on the first {frame_count // 2}, decoding included": call_in_subprocess(
            f"{__name__}:time_pipeline", videos, frame_count // 2, cores=thread_count
        ),
    }
    if thread_count == 1:  # it differs from the command only by start-up, so once is enough
        ours["`warmtrace.track()`, report included"] = call_in_subprocess(
            f"{__name__}:time_track", videos, frame_count, next(paths), cores=thread_count
        )
    truth = read_mot(files.get_truth_path("thermal"))
    detections = footage.get_ground_truth_boxes(truth, peer_frame_count)
    peers = {
        f"YOLO26n + BoT-SORT, {runtime}": _time_peer(videos, detections, runtime, thread_count)
        for runtime in _RUNTIMES
    }
    note = (
        f"{frame_count} frames of new ground: {footage.describe_recall(files, results)}. Peak "
        f"memory {command.peak_mb:.0f} MB. The peer ran the first {peer_frame_count}, start-up "
        "not counted."
    )
    return _make_comparison(title, ours, peers, note)


def time_track(videos: dict[Camera, Path], frame_count: int, output_directory: Path) -> Cost:
    track = warmtrace.track  # imported here, before the timing starts

    def run_search() -> int:
        track(**videos, out=output_directory, threads=len(videos))
        return frame_count

    return measure_cost(run_search)


def time_pipeline(videos: dict[Camera, Path], frame_count: int) -> Cost:
    cv2.setNumThreads(len(videos))
    pipeline = warmtrace.Pipeline(threads=len(videos))
    streams = [open_source(video, camera).read_frames() for camera, video in videos.items()]
    pairs = (
        FramePair(frames[0].time_s, *frames)
        for frames in islice(zip(*streams, strict=True), frame_count)
    )
    pipeline.process_pair(next(pairs))  # loads the networks
    return measure_cost(lambda: sum(1 for _ in map(pipeline.process_pair, pairs)))


def _measure_detection(quick: bool, directory: Path) -> Table:
    images = [still.path for still in footage.read_thermal_stills()][: 8 if quick else None]
    directory.mkdir()
    for path in images:
        (directory / path.name).symlink_to(path.resolve())
    options = "--thermal", directory, "--threads", 1, "--out", directory.with_suffix(".json")
    command = measure_warmtrace("detect", *options, cores=1)
    ours = {
        "`warmtrace detect`, start-up included": Cost.from_measurement(command, len(images)),
        "`Pipeline`, decoding included": call_in_subprocess(
            f"{__name__}:time_detection", images, cores=1
        ),
    }
    network = peer.export_yolo(640, 512)
    peers = {
        f"YOLO26n, {runtime}": peer.call_in_peer_environment(
            "timing:time_detection", images[:_PEER_IMAGE_COUNT], network, runtime, cores=1
        )
        for runtime in _RUNTIMES
    }
    note = f"{len(images)} images of `hit-uav/val`. We run in ONNX Runtime."
    return _make_comparison("Thermal detection, 640x512, one thread", ours, peers, note)


def time_detection(images: list[Path]) -> Cost:
    cv2.setNumThreads(1)
    pipeline = warmtrace.Pipeline()
    pairs = (FramePair(0, read_image(path, "thermal")) for path in images)
    pipeline.detect_pair(next(pairs))  # loads the networks
    return measure_cost(lambda: sum(1 for _ in map(pipeline.detect_pair, pairs)))


def _measure_start_up(run_count: int, output_path: Path) -> Table:
    image, program = footage.read_thermal_stills()[0].path, [sys.executable, "-m", "warmtrace"]
    cases = [
        (
            "`warmtrace --help`",
            [*program, "--help"],
            "`import typer, rich`",
            ["import typer, rich"],
        ),
        (
            "`warmtrace detect`, one image",
            [*program, "detect", "--thermal", image, "--out", output_path.with_suffix(".json")],
            "load two of the networks and run each once",
            [_MINIMAL_DETECT_SCRIPT, WEIGHTS_DIRECTORY, image],
        ),
    ]
    rows: list[list[Cell]] = []
    for name, command, baseline, script in cases:
        commands = command, [sys.executable, "-c", *script]
        runs = [[1000 * measure_command(c).wall_s for c in commands] for _ in range(run_count)]
        our_ms, baseline_ms = map(statistics.median, zip(*runs, strict=True))
        rows.append([name, our_ms, baseline, baseline_ms, our_ms / baseline_ms])
    columns = ["Command", "ms", "Baseline script", "Its ms", "Times the baseline"]
    return Table("Start-up", columns, rows, f"Medians of {run_count} alternating runs.")
