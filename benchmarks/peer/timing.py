"""The peers' time per frame, without start-up and a few warm-up frames."""

import os
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from trackers import BoTSORTTracker

from benchmarks.harness import Cost, measure_cost
from benchmarks.peer.tracking import as_detections

_WARM_UP_FRAME_COUNT = 3


def time_pipeline(
    streams: list[tuple[Path, Path]], boxes: list[np.ndarray], runtime: str, threads: int
) -> Cost:
    """YOLO26n on every frame of each (video, network), then BoT-SORT on the first stream alone.

    The tracker is given `boxes`, one array a frame, since the network is untrained.
    """
    cv2.setNumThreads(threads)
    networks = [_load_network(network, runtime, threads) for _, network in streams]
    tracker = BoTSORTTracker()

    def process_frames() -> Iterator[None]:
        videos = [_decode_video(video, threads) for video, _ in streams]
        for detections, *images in zip(boxes, *videos, strict=False):
            for network, image in zip(networks, images, strict=True):
                network(image)
            tracker.update(as_detections(detections), images[0])
            yield

    return _time_steps(process_frames())


def time_detection(images: list[Path], network: Path, runtime: str) -> Cost:
    cv2.setNumThreads(1)
    detect_image = _load_network(network, runtime, 1)
    return _time_steps(detect_image(cv2.imread(str(path))) for path in images)


def botsort(gray_images: list[np.ndarray], boxes: list[np.ndarray]) -> Cost:
    cv2.setNumThreads(1)
    tracker = BoTSORTTracker()
    images = [cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR) for gray in gray_images]
    return _time_steps(map(tracker.update, list(map(as_detections, boxes)), images, strict=True))


def _time_steps(steps: Iterator[object]) -> Cost:
    list(islice(steps, _WARM_UP_FRAME_COUNT))
    return measure_cost(lambda: sum(1 for _ in steps))


def _decode_video(path: Path, threads: int) -> Iterator[np.ndarray]:
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        stream.thread_type, stream.thread_count = "AUTO", threads
        converter = av.video.reformatter.VideoReformatter()
        for frame in file.decode(stream):
            yield converter.reformat(frame, format="bgr24").to_ndarray()


def _load_network(path: Path, runtime: str, threads: int) -> Callable[[np.ndarray], object]:
    infer = (_load_openvino if runtime == "OpenVINO" else _load_onnxruntime)(path, threads)

    def detect_image(image: np.ndarray) -> object:
        bottom, right = (-side % 32 for side in image.shape[:2])
        if bottom or right:
            image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT)
        return infer(cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True))

    return detect_image


def _load_onnxruntime(path: Path, threads: int) -> Callable[[np.ndarray], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # As in warmtrace: one session's idle threads must not spin while the other works.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda blob: session.run(None, {name: blob})


def _load_openvino(path: Path, threads: int) -> Callable[[np.ndarray], Any]:
    """In bfloat16 where the processor has it, since that is its fastest."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it then uses a stub
    import openvino

    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    options["ENABLE_HYPER_THREADING"] = True  # or it leaves one of two sibling cores idle
    core = openvino.Core()
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        options["INFERENCE_PRECISION_HINT"] = "bf16"
    return core.compile_model(path, "CPU", options)
