"""Results paired with their ground truth, and the metrics that each kind of pair has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.lab.evaluate.detection import DetectionCurve, compute_aps, compute_curve
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.tracking import TrackingScores, score_target, score_tracks
from warmtrace.lab.labels import LabeledImage

SWEEP_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_COCO_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
_CENTER_ERROR_PX = 20

type TaskKind = Literal["detection", "tracking", "target"]


class Metric(NamedTuple):
    key: str  # in JSON
    label: str
    value: float
    is_fraction: bool = True  # from 0 to 1, and printed as a percentage
    column: str = ""  # its heading, if it is shown in comparison tables


@dataclass(frozen=True, eq=False)
class DetectionTask:
    images: list[LabeledImage]
    detections: list[Detections]
    iou_threshold: float

    @property
    def kind(self) -> TaskKind:
        return "detection"

    @cached_property
    def curve(self) -> DetectionCurve:
        return compute_curve(self.images, self.detections, self.iou_threshold)

    def compute_metrics(self) -> list[Metric]:
        curve, iou = self.curve, self.iou_threshold
        ap, *coco_aps = compute_aps(self.images, self.detections, [iou, *_COCO_IOU_THRESHOLDS])
        recall, precision, fppi = curve.get_operating_point(LIKELY_SCORE)
        at_likely = f"at {LIKELY_SCORE}"
        return [
            Metric("pictures", "Images", curve.image_count, False),
            Metric("people", "People", curve.person_count, False),
            Metric("overlap", "IoU threshold", iou, False),
            Metric("ap", f"AP at IoU {iou}", ap, column="AP"),
            Metric("ap_50_95", "AP over IoU 0.5 to 0.95", float(np.mean(coco_aps))),
            Metric("recall", "Recall at any score", curve.recall.max(initial=0), column="Recall"),
            Metric("recall_likely", f"Recall {at_likely}", recall, column=f"Recall {at_likely}"),
            Metric(
                "precision_likely",
                f"Precision {at_likely}",
                precision,
                True,
                f"Precision {at_likely}",
            ),
            Metric("false_per_picture_likely", f"FPPI {at_likely}", fppi, False),
            Metric("miss_rate_0.1", "Miss rate at 0.1 FPPI", curve.get_miss_rate(0.1)),
            Metric("miss_rate_1", "Miss rate at 1 FPPI", curve.get_miss_rate(1)),
            Metric(
                "log_average_miss_rate",
                "Log-average miss rate",
                curve.log_average_miss_rate,
                column="LAMR",
            ),
        ]

    def compute_metrics_at(self, min_score: float) -> list[Metric]:
        """The first is the one to maximize."""
        recall, precision, fppi = self.curve.get_operating_point(min_score)
        f1 = 2 * recall * precision / (recall + precision) if recall else 0.0
        return [
            Metric("f1", "F1", f1, column="F1"),
            Metric("recall", "Recall", recall, column="Recall"),
            Metric("precision", "Precision", precision, column="Precision"),
            Metric("fppi", "FPPI", fppi, False, "FPPI"),
        ]


@dataclass(frozen=True, eq=False)
class TrackingTask:
    truth: MotTable
    tracks: MotTable
    iou_threshold: float
    min_score: float = -np.inf  # rows below it are used only by a sweep
    kind: TaskKind = "tracking"  # "target" if people other than one are unlabeled

    @cached_property
    def selected_tracks(self) -> MotTable:
        return self.tracks[self.tracks.scores >= self.min_score]

    @cached_property
    def scores(self) -> TrackingScores:
        return score_tracks(self.truth, self.selected_tracks, self.iou_threshold)

    def compute_metrics(self) -> list[Metric]:
        scores, iou = self.scores, self.iou_threshold
        metrics = [
            Metric("people", "People", scores.person_count, False),
            Metric("overlap", "IoU threshold", iou, False),
            Metric("hota", "HOTA", scores.hota, column="HOTA"),
            Metric("deta", "DetA", scores.detection_accuracy),
            Metric("assa", "AssA", scores.association_accuracy),
            Metric("idf1", f"IDF1 at IoU {iou}", scores.idf1, column="IDF1"),
            Metric("recall", "Recall of boxes", scores.recall, column="Recall"),
            Metric("precision", "Precision of boxes", scores.precision, column="Precision"),
            Metric("ids", "Track ids", scores.id_count, False, "Ids"),
            Metric(
                f"centre_precision_{_CENTER_ERROR_PX}px",
                f"Centers within {_CENTER_ERROR_PX} px",
                scores.get_center_precision(_CENTER_ERROR_PX),
            ),
        ]
        if self.kind == "target":
            return [metric._replace(column="") for metric in metrics] + self._score_target()
        if scores.person_count == 1:
            return metrics + [metric._replace(column="") for metric in self._score_target()]
        return metrics

    def compute_metrics_at(self, min_score: float) -> list[Metric]:
        """The first is the one to maximize."""
        metrics = replace(self, min_score=min_score).compute_metrics()
        return [metric for metric in metrics if metric.column]

    def _score_target(self) -> list[Metric]:
        target = score_target(self.truth, self.selected_tracks, self.iou_threshold)
        return [
            Metric("target_covered", "Target's frames covered", target.coverage, column="Covered"),
            Metric(
                "target_covered_by_main_id",
                "... by its main id",
                target.main_id_coverage,
                column="By main id",
            ),
            Metric("target_ids", "Ids that covered the target", len(target.ids), False, "Ids"),
        ]


type Task = DetectionTask | TrackingTask


def pool_tasks(tasks: Sequence[Task]) -> Task:
    """One task from several of one kind, as if their sequences were consecutive."""
    first = tasks[0]
    if isinstance(first, DetectionTask):
        parts = [task for task in tasks if isinstance(task, DetectionTask)]
        images = [image for task in parts for image in task.images]
        detections = [item for task in parts for item in task.detections]
        return replace(first, images=images, detections=detections)
    truths, tracks, frame_count, id_count = [], [], 0, 0
    for task in tasks:
        assert isinstance(task, TrackingTask)
        rows = np.vstack([task.truth.to_array(), task.tracks.to_array()])
        # Frames and ids are renumbered, so that no two sequences share any.
        rows[:, 0] = frame_count + 1 + np.unique(rows[:, 0], return_inverse=True)[1]
        rows[:, 1] = id_count + 1 + np.unique(rows[:, 1], return_inverse=True)[1]
        frame_count, id_count = rows[:, :2].max(0)
        truths.append(rows[: len(task.truth)])
        tracks.append(rows[len(task.truth) :])
    return replace(
        first,
        truth=MotTable.from_array(np.vstack(truths)),
        tracks=MotTable.from_array(np.vstack(tracks)),
    )
