"""The reference evaluators. Tracks are rows of frame, id, left, top, right, bottom."""

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from trackeval.datasets._base_dataset import _BaseDataset
from trackeval.metrics import HOTA, Identity


def score_tracks(cases: list[tuple[np.ndarray, np.ndarray, float]]) -> list[list[float]]:
    """HOTA, DetA, AssA and IDF1 for each (labels, tracks, IoU threshold)."""
    return [_score_sequence(*case) for case in cases]


def _score_sequence(truth: np.ndarray, tracks: np.ndarray, iou_threshold: float) -> list[float]:
    frames, data, boxes = np.union1d(truth[:, 0], tracks[:, 0]), {}, []
    for name, rows in ("gt", truth), ("tracker", tracks):
        ids, indices = np.unique(rows[:, 1], return_inverse=True)
        data[f"num_{name}_dets"], data[f"num_{name}_ids"] = len(rows), len(ids)
        data[f"{name}_ids"] = [indices[rows[:, 0] == frame] for frame in frames]
        boxes.append([rows[rows[:, 0] == frame, 2:6] for frame in frames])
    data["similarity_scores"] = [
        _BaseDataset._calculate_box_ious(a, b, "x0y0x1y1") for a, b in zip(*boxes, strict=True)
    ]
    hota = HOTA().eval_sequence(data)
    identity = Identity({"THRESHOLD": iou_threshold, "PRINT_CONFIG": False}).eval_sequence(data)
    return [*(float(hota[key].mean()) for key in ("HOTA", "DetA", "AssA")), identity["IDF1"]]


def compute_aps(labels: str, results: list[dict], iou_thresholds: list[float]) -> list[float]:
    truth = COCO(labels)
    truth.dataset.setdefault("info", {})
    evaluator = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluator.params.iouThrs, evaluator.params.maxDets = np.array(iou_thresholds), [len(results)]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][:, :, 0, 0, 0].mean(1).tolist()
