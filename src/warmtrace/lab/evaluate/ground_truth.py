"""Labels of any supported format, and pairing them with a results file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.lab.categories import Categories
from warmtrace.lab.evaluate.coco import read_results, read_video_results
from warmtrace.lab.evaluate.mot import MotTable, read_mot, read_mot_labels
from warmtrace.lab.evaluate.search import read_entries
from warmtrace.lab.evaluate.tasks import DetectionTask, Task, TrackingTask
from warmtrace.lab.labels import (
    LabeledImage,
    find_yolo_images,
    read_coco_dataset,
    read_yolo_dataset,
)

EVALUATION_SPLITS = ("val", "valid", "test")
TARGET_FILE_NAME = "target.txt"
_MAX_FRAME_COUNT = 1_000_000


@dataclass(frozen=True)
class GroundTruth:
    path: Path
    labels: list[LabeledImage] | MotTable
    categories: Categories

    @property
    def is_single_target(self) -> bool:
        """Whether only one of the people in view is labeled."""
        return self.path.name == TARGET_FILE_NAME


def read_ground_truth(path: Path, person_categories: Collection[str] = ()) -> GroundTruth:
    """A `.json` file is COCO, a directory or YAML file is YOLO, and any other file is MOT text."""
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        directory = find_yolo_images(path, EVALUATION_SPLITS)
        if directory is None:
            raise InputError(f"{path}: not a YOLO data set, which has images/ and labels/")
        return GroundTruth(path, *read_yolo_dataset(directory, person_categories))
    if path.suffix.lower() == ".json":
        return GroundTruth(path, *read_coco_dataset(path, person_categories))
    return GroundTruth(path, *read_mot_labels(path, person_categories))


def read_task(
    truth: GroundTruth, results_path: Path, camera: Camera | None, iou_threshold: float
) -> tuple[Task, list[str]]:
    """Pair `truth` with COCO results, MOT text or a search's directory. Also returns warnings."""
    labels = truth.labels
    if results_path.is_file() and results_path.suffix.lower() == ".json":
        if isinstance(labels, list):
            detections, warnings = read_results(results_path, labels, camera)
            return DetectionTask(labels, detections, iou_threshold), warnings
        table, warnings = read_video_results(results_path, camera)
        images = _split_into_frames(truth.path, labels, int(table.frames.max(initial=0)))
        return _make_frame_task(truth.path, images, table, iou_threshold), warnings

    if (results_path / DATABASE_FILE_NAME).is_file():
        tracks, min_score = _read_search(results_path, camera), LIKELY_SCORE
    elif results_path.is_file():
        tracks, min_score = read_mot(results_path), -np.inf
    else:
        reason = "not a search's results" if results_path.is_dir() else "no such file"
        raise InputError(f"{results_path}: {reason}")
    if isinstance(labels, list):
        return _make_frame_task(truth.path, labels, tracks, iou_threshold), []
    if truth.is_single_target:
        return TrackingTask(labels, tracks, iou_threshold, min_score, "target"), []
    return TrackingTask(labels, tracks, iou_threshold, min_score), []


def _read_search(directory: Path, camera: Camera | None) -> MotTable:
    if camera:
        return read_entries(directory, camera)
    thermal, visible = read_entries(directory, "thermal"), read_entries(directory, "visible")
    if len(thermal) and len(visible):
        raise InputError(f"{directory}: has boxes of two cameras; choose one with --camera")
    return thermal if len(thermal) else visible


def _split_into_frames(path: Path, labels: MotTable, min_count: int) -> list[LabeledImage]:
    """Every frame up to the last with a label, or `min_count`. Frames without rows are empty."""
    count = max(int(labels.frames.max(initial=0)), min_count)
    if count > _MAX_FRAME_COUNT or labels.frames.min(initial=1) < 1:
        raise InputError(f"{path}: frame numbers must be from 1 to {_MAX_FRAME_COUNT:,}")
    frames = ((number, labels.select_frame(number)) for number in range(1, count + 1))
    return [
        LabeledImage(path, rows.boxes[rows.scores != 0], rows.boxes[rows.scores == 0], "", number)
        for number, rows in frames
    ]


def _make_frame_task(
    path: Path, images: list[LabeledImage], results: MotTable, iou_threshold: float
) -> DetectionTask:
    """Score `results` as detections, in the images whose `image_id` is their frame number."""
    detections = []
    for image in images:
        if not isinstance(image.image_id, int):
            raise InputError(f"{path}: image ids must be frame numbers, got {image.image_id!r}")
        rows = results.select_frame(image.image_id)
        detections.append(Detections(rows.boxes, rows.scores))
    return DetectionTask(images, detections, iou_threshold)
