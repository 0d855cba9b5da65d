"""Detection metrics: average precision, and miss rate against false positives per image (FPPI)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array, Boxes
from warmtrace.lab.labels import LabeledImage

NO_PEOPLE_MESSAGE = "the labels contain no people, so there is nothing to score"
_REFERENCE_FPPIS = np.logspace(-2, 0, 9)


@dataclass(frozen=True, eq=False)
class DetectionCurve:
    """Cumulative counts at each distinct score threshold, in descending order."""

    thresholds: Array
    true_positives: Array
    false_positives: Array
    person_count: int
    image_count: int

    @property
    def recall(self) -> Array:
        return self.true_positives / self.person_count

    @property
    def precision(self) -> Array:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def fppi(self) -> Array:
        return self.false_positives / self.image_count

    def get_miss_rate(self, max_fppi: float) -> float:
        """At the lowest threshold with at most `max_fppi`."""
        return float(1 - self.recall[self.fppi <= max_fppi].max(initial=0))

    def get_operating_point(self, min_score: float) -> tuple[float, float, float]:
        """Recall, precision and FPPI of the detections with at least `min_score`."""
        count = int((self.thresholds >= min_score).sum())
        if not count:
            return 0.0, 0.0, 0.0
        index = count - 1
        return float(self.recall[index]), float(self.precision[index]), float(self.fppi[index])

    @property
    def log_average_miss_rate(self) -> float:
        """The geometric mean at nine FPPIs from 0.01 to 1."""
        miss_rates = [self.get_miss_rate(fppi) for fppi in _REFERENCE_FPPIS]
        return float(np.exp(np.log(np.maximum(miss_rates, 1e-10)).mean()))


def compute_ap(
    truth: Sequence[LabeledImage], detections: Sequence[Detections], iou_threshold: float = 0.5
) -> float:
    """COCO's AP, from 0 to 1, with no limit on the detections per image."""
    return compute_aps(truth, detections, [iou_threshold])[0]


def compute_aps(
    truth: Sequence[LabeledImage], detections: Sequence[Detections], iou_thresholds: Sequence[float]
) -> list[float]:
    try:
        from faster_coco_eval import COCO, COCOeval_faster
    except ImportError as error:
        raise InputError("AP needs an extra: pip install '.[evaluate]'") from error

    _count_people(truth)
    labels: list[dict[str, Any]] = []
    results: list[dict[str, Any]] = []
    for index, (image, predicted) in enumerate(zip(truth, detections, strict=True)):
        labels += _make_annotations(index, image.people, "iscrowd", [0] * len(image.people))
        labels += _make_annotations(index, image.ignored, "iscrowd", [1] * len(image.ignored))
        results += _make_annotations(index, predicted.boxes, "score", predicted.scores.tolist())
    if not results:
        return [0.0] * len(iou_thresholds)
    datasets = [
        COCO(
            {
                "images": [{"id": index} for index in range(len(truth))],
                "categories": [{"id": 1, "name": "person"}],
                "annotations": [{"id": id_, **row} for id_, row in enumerate(rows, 1)],
            }
        )
        for rows in (labels, results)
    ]
    evaluator = COCOeval_faster(*datasets, "bbox", print_function=lambda *_: None)
    evaluator.params.iouThrs = np.array(iou_thresholds, float)
    evaluator.params.maxDets = [max(map(len, detections))]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][:, :, 0, 0, 0].mean(1).tolist()


def _make_annotations(
    image_id: int, image_boxes: Boxes, key: str, values: list[Any]
) -> list[dict[str, Any]]:
    return [
        {"image_id": image_id, "category_id": 1, "bbox": box, "area": box[2] * box[3], key: value}
        for box, value in zip(boxes.to_ltwh(image_boxes).tolist(), values, strict=True)
    ]


def match_detections(
    image: LabeledImage, detections: Detections, iou_threshold: float = 0.5
) -> Array:
    """By COCO's rules: 1 for a true positive, 0 for a false positive, -1 if ignored."""
    outcomes = np.where(is_inside_regions(detections.boxes, image.ignored, iou_threshold), -1, 0)
    ious = boxes.compute_iou(detections.boxes, image.people)
    order = np.argsort(-detections.scores, kind="stable")
    for index in order[ious.max(1, initial=0)[order] >= iou_threshold]:
        person = ious[index].argmax()
        if ious[index, person] >= iou_threshold:
            outcomes[index], ious[:, person] = 1, -1
    return outcomes


def is_inside_regions(query_boxes: Boxes, regions: Boxes, min_fraction: float) -> Array:
    """Whether each box has at least `min_fraction` of its area in one of the `regions`."""
    intersections = boxes.compute_intersection_areas(query_boxes, regions).max(1, initial=0)
    return intersections >= min_fraction * np.maximum(boxes.compute_areas(query_boxes), 1e-9)


def compute_curve(
    truth: Sequence[LabeledImage], detections: Sequence[Detections], iou_threshold: float = 0.5
) -> DetectionCurve:
    person_count = _count_people(truth)
    outcomes = np.concatenate(
        [match_detections(*pair, iou_threshold) for pair in zip(truth, detections, strict=True)]
    )
    scores = np.concatenate([predicted.scores for predicted in detections])[outcomes >= 0]
    negated_scores, ranks = np.unique(-scores, return_inverse=True)
    true_positives = np.bincount(ranks, outcomes[outcomes >= 0]).cumsum()
    false_positives = np.bincount(ranks).cumsum() - true_positives
    return DetectionCurve(
        -negated_scores, true_positives, false_positives, person_count, len(truth)
    )


def _count_people(truth: Sequence[LabeledImage]) -> int:
    count = sum(len(image.people) for image in truth)
    if count == 0:
        raise InputError(NO_PEOPLE_MESSAGE)
    return count
