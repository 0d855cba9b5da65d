"""Score calibration on cameras and places that the networks have not seen."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.detectors import detect_labeled_images
from benchmarks.harness import Cell, Table, format_percent, get_data_directory
from warmtrace.core.detections import LIKELY_SCORE, Detections
from warmtrace.lab.evaluate.detection import compute_curve, match_detections
from warmtrace.lab.labels import LabeledImage, read_coco

_MIN_IOU = 0.25
_BANDS = (0.05, 0.25, 0.5, 0.75, 0.9, 1.0)
_UNSEEN_SETS = {
    "thermal/asl/val.json": "thermal",
    "pairs/llvip/thermal.json": "thermal",
    "visible/manipal/val.json": "visible",
}


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for name, camera in _UNSEEN_SETS.items():
        labels = read_coco(get_data_directory() / name)[:: 12 if quick else 1]
        rows.append([name.split("/")[1], *_compute_row(*detect_labeled_images(labels, camera))])
    columns = [f"{low:g} to {high:g}" for low, high in pairwise(_BANDS)]
    columns = ["Set", *columns, "Slope", "Offset", "Recall at 0.5, %", "FPPI at 0.5"]
    note = "Slope and offset are of a logistic regression on the score's logit."
    yield Table("Precision by score, in per cent", columns, rows, note)


def _compute_row(labels: list[LabeledImage], detections: list[Detections]) -> list[Cell]:
    outcomes = np.hstack(
        [match_detections(*pair, _MIN_IOU) for pair in zip(labels, detections, strict=True)]
    )
    scores = Detections.concatenate(detections).scores
    mask = (outcomes >= 0) & (scores >= _BANDS[0])
    scores, outcomes = scores[mask], outcomes[mask]
    bands = [outcomes[(scores >= low) & (scores < high)] for low, high in pairwise(_BANDS)]
    regression = LogisticRegression(alpha=0.01).fit(
        np.log(scores / (1 - scores))[:, None], outcomes
    )
    curve = compute_curve(labels, detections, _MIN_IOU)
    is_likely = curve.thresholds >= LIKELY_SCORE
    return [
        *(f"{100 * band.mean():.0f}" if len(band) else "" for band in bands),
        f"{regression.coef_.item():.2f}",
        f"{regression.intercept_.item():+.2f}",
        format_percent(curve.recall[is_likely].max(initial=0)),
        curve.fppi[is_likely].max(initial=0),
    ]
