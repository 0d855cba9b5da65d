"""Our HOTA, IDF1 and AP against trackeval and pycocotools, on the same perturbed labels."""

from collections.abc import Iterator

import numpy as np

from benchmarks import peer
from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.lab.evaluate.detection import compute_aps
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.labels import read_coco

_TOLERANCE = 1e-9


def run(quick: bool) -> Iterator[Table]:
    rows = [*_compare_tracking(quick), *_compare_detection()]
    columns = ["Labels", "Score", "Ours", "Reference", "Difference"]
    formatted = [
        [name, key, format_percent(a), format_percent(b), f"{abs(a - b):.0e}"]
        for name, key, a, b in rows
    ]
    yield Table("Scores against the reference scorers", columns, formatted)
    if max(abs(ours - reference) for _, _, ours, reference in rows) > _TOLERANCE:
        raise AssertionError("our scores differ from the reference")


def _jitter_boxes(rng: np.random.Generator, source: np.ndarray, relative_std: float) -> np.ndarray:
    size = boxes.get_sizes(source)
    center = boxes.get_centers(source) + rng.normal(0, relative_std, size.shape) * size
    return boxes.from_centers(center, size * rng.lognormal(0, relative_std, size.shape))


def _compare_tracking(quick: bool) -> Iterator[tuple[str, str, float, float]]:
    """Tracks with misses, jitter, duplicates, and id switches."""
    rng, cases = np.random.default_rng(0), []
    for clip, iou_threshold in [("asl-street-b", 0.3), ("asl-building", 0.5), ("pets09", 0.5)][
        : 1 if quick else None
    ]:
        truth = read_mot(get_data_directory() / "clips" / clip / "gt.txt")
        truth = truth[truth.scores != 0]
        ids = (truth.ids + truth.frames // 90) % (truth.ids.max() + 1)
        tracks = np.c_[truth.frames, ids, _jitter_boxes(rng, truth.boxes, 0.12), truth.scores]
        duplicates = np.c_[
            truth.frames, ids + 1000, _jitter_boxes(rng, truth.boxes, 0.3), truth.scores
        ]
        is_kept = rng.random((2, len(truth))) < [[0.85], [0.15]]
        cases.append(
            (clip, truth, np.vstack([tracks[is_kept[0]], duplicates[is_kept[1]]]), iou_threshold)
        )
    inputs = [
        (np.c_[t.frames, t.ids, t.boxes], predicted, iou_threshold)
        for _, t, predicted, iou_threshold in cases
    ]
    references = peer.call_in_peer_environment("reference:score_tracks", inputs)
    for (clip, truth, predicted, iou_threshold), reference in zip(cases, references, strict=True):
        scores = score_tracks(truth, MotTable.from_array(predicted), iou_threshold)
        keys = "HOTA", "DetA", "AssA", f"IDF1 at {iou_threshold}"
        ours = scores.hota, scores.detection_accuracy, scores.association_accuracy, scores.idf1
        yield from zip([clip] * 4, keys, ours, reference, strict=True)


def _compare_detection() -> Iterator[tuple[str, str, float, float]]:
    rng, path, iou_thresholds = (
        np.random.default_rng(0),
        get_data_directory() / "visible/visdrone/val.json",
        [0.25, 0.5],
    )
    truth, predicted, results = read_coco(path), [], []
    for image in truth:
        source = np.vstack([image.people, image.people[::3], image.ignored])
        predicted.append(Detections(_jitter_boxes(rng, source, 0.15), rng.random(len(source))))
        results += [
            {"image_id": image.image_id, "category_id": 1, "bbox": box, "score": score}
            for box, score in zip(
                boxes.to_ltwh(predicted[-1].boxes).tolist(), predicted[-1].scores, strict=True
            )
        ]
    ours = compute_aps(truth, predicted, iou_thresholds)
    reference = peer.call_in_peer_environment(
        "reference:compute_aps", str(path), results, iou_thresholds
    )
    for iou_threshold, a, b in zip(iou_thresholds, ours, reference, strict=True):
        yield "visdrone/val", f"AP at {iou_threshold}", a, b
