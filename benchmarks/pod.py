"""Measured POD against the recall of real labeled people, on plain and degraded stills."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.footage.images.decoder import read_image
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.imaging.scene_statistics import is_unusable
from warmtrace.lab.labels import LabeledImage, read_coco
from warmtrace.pipeline import Pipeline
from warmtrace.results.ingest.pod_probe import PodProbe

_PROBES_PER_IMAGE = 12
_MIN_IOU = 0.2  # the sets' boxes are loose
# The stills have no telemetry. These stand in for it: a 1.7 m length per median labeled length,
# and the camera's depression.
_SIZE_RATIO = 1.1
_DEPRESSIONS_DEG = {"thermal/hit-uav": 55, "thermal/pop": 90}


def add_noise(image):
    noise = np.random.default_rng(0).normal(0, 15, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


DEGRADATIONS: dict[str, Callable] = {
    "plain": lambda image: image,
    "blur, std 2 px": lambda image: cv2.GaussianBlur(image, (0, 0), 2),
    "noise, std 15": add_noise,
    "contrast x 0.25": lambda image: cv2.convertScaleAbs(image, None, 0.25, 96),
    "half size": lambda image: cv2.resize(
        image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
}


def select_images(name: str, split: str, count: int) -> list[LabeledImage]:
    labeled = read_coco(get_data_directory() / name / f"{split}.json")
    images = [image for image in labeled if len(image.people)]
    return images[:: max(len(images) // count, 1)]


def load_frames(images, degrade) -> Iterator[tuple[Frame, np.ndarray]]:
    for labeled in images:
        original = read_image(labeled.path, "thermal")
        frame = Frame(0.0, 1, degrade(original.grey), is_still=True)
        yield frame, labeled.people * frame.size[0] / original.size[0]


def measure_recall(images, degrade) -> float:
    """Each image counts equally, as in `measure_pod`."""
    pipeline, recalls = Pipeline(), []
    for frame, people in load_frames(images, degrade):
        detections = pipeline.detect_pair(FramePair(0.0, frame))["thermal"]
        ious = boxes.compute_iou(people, detections.boxes[detections.scores >= LIKELY_SCORE])
        recalls.append(np.mean(ious.max(axis=1, initial=0) >= _MIN_IOU))
    return float(np.mean(recalls))


def measure_pod(name, images, degrade) -> float:
    rng, hit_rates = np.random.default_rng(0), []
    probe = PodProbe("thermal", Settings())
    for frame, people in load_frames(images, degrade):
        if is_unusable("thermal", ImagePyramid(frame.grey)):
            hit_rates.append(0.0)
            continue
        points = rng.uniform(0.04, 0.96, (_PROBES_PER_IMAGE, 2)) * frame.size
        size_px = _SIZE_RATIO * np.median(boxes.get_sizes(people).max(axis=1))
        sizes_px, depressions_deg = np.outer([size_px, _DEPRESSIONS_DEG[name]], [1] * len(points))
        hit_rates.append(probe.probe_frame(frame, points, sizes_px, depressions_deg).mean())
    return float(np.mean(hit_rates))


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for name in _DEPRESSIONS_DEG:
        images = select_images(name, "val", 10 if quick else 24)
        for condition, degrade in DEGRADATIONS.items():
            recall, pod = measure_recall(images, degrade), measure_pod(name, images, degrade)
            percents = map(format_percent, (recall, pod, pod - recall))
            rows.append([name, len(images), condition, *percents])
    columns = ["Set", "Images", "Condition", "Recall, %", "POD, %", "Difference"]
    yield Table("POD against recall at the `likely` threshold", columns, rows)
