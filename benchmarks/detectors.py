"""The bundled networks' accuracy on real stills, plain and degraded."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Frame, FramePair
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.detection import compute_aps
from warmtrace.lab.labels import LabeledImage, read_coco
from warmtrace.pipeline import Pipeline

SETS = {
    "thermal": ("hit-uav", "pop", "ltd-harbour", "asl"),
    "visible": ("sard", "visdrone", "manipal"),
}
_QUICK_STRIDE = 12


def detect_labeled_images(
    labels: list[LabeledImage], camera: str, degrade: Callable | None = None
) -> tuple[list[LabeledImage], list[Detections]]:
    """Return the labels, transformed like the images, and what `warmtrace detect` would find."""
    pipeline, detections, transformed = Pipeline(), [], []
    for label in labels:
        frame = read_image(label.path, camera)
        if degrade:
            gray, transform = degrade(frame.grey)
            frame = Frame(0, 1, gray, is_still=True)
            label = replace(label, people=transform(label.people), ignored=transform(label.ignored))
        detections.append(pipeline.detect_pair(FramePair(0, **{camera: frame}))[camera])
        transformed.append(label)
    return transformed, detections


def _detect_clip(camera: str, stride: int) -> tuple[list[LabeledImage], list[Detections]]:
    directory, pipeline = get_data_directory() / "clips/wisard-erie", Pipeline()
    labels = {label.image_id: label for label in read_coco(directory / f"{camera}.json")[::stride]}
    with closing(open_source(directory / f"{camera}.mp4", camera).read_frames()) as frames:
        detections = {
            frame.number: pipeline.detect_pair(FramePair(0, **{camera: frame}))[camera]
            for frame in frames
            if frame.number in labels
        }
    return [labels[number] for number in detections], list(detections.values())


def _format_aps(labels: list[LabeledImage], detections: list[Detections]) -> list[str]:
    return [format_percent(ap) for ap in compute_aps(labels, detections, [0.5, 0.25])]


def _keep_boxes(change: Callable) -> Callable:
    return lambda gray: (change(gray), lambda boxes: boxes)


def _resize_by(scale: float) -> Callable:
    mode = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return lambda gray: (cv2.resize(gray, None, None, scale, scale, mode), lambda b: b * scale)


def _rotate_clockwise(gray):
    height = len(gray)
    rotated = cv2.rotate(gray, cv2.ROTATE_90_CLOCKWISE)
    return rotated, lambda b: np.c_[height - b[:, 3], b[:, 0], height - b[:, 1], b[:, 2]]


def _draw_overlay(gray):
    gray = gray.copy()
    for text, corner in (("REC 00:41:07", (12, 26)), ("N47.3769 E8.5417 H 81m", (12, 498))):
        cv2.putText(gray, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2, cv2.LINE_AA)
    return cv2.drawMarker(gray, (320, 256), 255, cv2.MARKER_CROSS, 24, 1)


_DEGRADATIONS = {
    "half contrast": _keep_boxes(lambda gray: gray // 2 + 64),
    "blurred (Gaussian, 1 px)": _keep_boxes(lambda gray: cv2.GaussianBlur(gray, (0, 0), 1)),
    "black-hot": _keep_boxes(cv2.bitwise_not),
    "rotated by 90 degrees": _rotate_clockwise,
    "half size": _resize_by(0.5),
    "double size": _resize_by(2),
    "on-screen text": _keep_boxes(_draw_overlay),
}


def run(quick: bool) -> Iterator[Table]:
    stride, columns = _QUICK_STRIDE if quick else 1, ["AP50", "AP at IoU 0.25"]

    def measure_set(camera: str, name: str, degrade: Callable | None = None) -> list[str]:
        labels = read_coco(get_data_directory() / camera / name / "val.json")[::stride]
        return _format_aps(*detect_labeled_images(labels, camera, degrade))

    rows = [[f"{c}/{name}/val", *measure_set(c, name)] for c in SETS for name in SETS[c]]
    rows += [[f"wisard-erie, {c} frames", *_format_aps(*_detect_clip(c, stride))] for c in SETS]
    yield Table("Validation sets", ["Set", *columns], rows)
    rows = [[name, *measure_set("thermal", "hit-uav", d)] for name, d in _DEGRADATIONS.items()]
    yield Table("hit-uav/val, degraded", ["Change", *columns], rows)
