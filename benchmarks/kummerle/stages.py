"""The paper's figure 6: miss rate against FPPI after each stage, and with the tracker."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Table, format_percent
from benchmarks.kummerle import clips
from benchmarks.kummerle.pairs import (
    LabeledPairs,
    load_paired_sets,
    load_stills,
    make_miss_rate_panel,
    measure_curve,
)
from benchmarks.replication import TRACKING_IOU, Clip, load_wisard, pool_idf1, save_plot
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.lab.evaluate.detection import DetectionCurve, compute_curve, match_detections
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.train.kummerle.classifiers import MATCH_IOU
from warmtrace.methods.kummerle import hog_classifier
from warmtrace.methods.kummerle.blobs import detect_blobs

_FPPIS = (0.01, 0.1, 1, 40)


def make_tables(quick: bool) -> Iterator[Table]:
    curves = {}
    for name in "hit-uav", "ltd-harbour", "asl", "pop":
        stills = load_stills(name, 20 if quick else 1)
        curves[f"{name}/val"] = {
            "blobs": _measure_blobs(stills),
            "thermal HOG": measure_curve(stills),
        }
    for name, pairs in load_paired_sets(quick).items():
        curves[name] = {
            "blobs": _measure_blobs(pairs),
            "thermal HOG": measure_curve(pairs, samples_across=0),
            "visible HOG": measure_curve(pairs),
        }
    yield Table(
        "kummerle: miss rate after each stage, by FPPI",
        ["Data", "Last stage", *map(str, _FPPIS)],
        [
            [name, stage, *(f"{curve.get_miss_rate(fppi):.3f}" for fppi in _FPPIS)]
            for name, stages in curves.items()
            for stage, curve in stages.items()
        ],
        f"IoU {MATCH_IOU}.",
    )

    asl = clips.load_asl_clips(quick)
    others = [clips.make_window_clip("hit-uav", quick), load_wisard(6 if quick else None)]
    rows, results = [], []
    for clip in asl + others:
        tracks = clip.collect_tracks(clips.create_method().update)
        fppi, miss_rate = _measure_operating_point(clip, tracks)
        detector = measure_curve(clip.get_labeled_pairs()[:: 1 if clip is others[-1] else 3])
        rates = fppi, miss_rate, detector.get_miss_rate(fppi)
        idf1 = format_percent(score_tracks(clip.truth, tracks, TRACKING_IOU).idf1)
        rows.append([clip.name, *(f"{x:.2f}" for x in rates), "" if clip is others[-1] else idf1])
        results.append((clip.truth, tracks))
    rows.insert(
        len(asl), ["ASL, pooled", "", "", "", format_percent(pool_idf1(results[: len(asl)]))]
    )
    yield Table(
        "kummerle: the tracker against its detector",
        ["Clip", "FPPI", "Miss rate", "The detector's, at that FPPI", "IDF1"],
        rows,
        f"Tracks that end `likely`. Miss rates at IoU {MATCH_IOU}, IDF1 at {TRACKING_IOU}.",
    )
    names = "hit-uav/val", "llvip, downscaled (night)", "wisard-erie"
    panels = [make_miss_rate_panel(name, curves[name], 100) for name in names]
    panels[-1].lines["with the tracker"] = [max(fppi, 0.011)], [miss_rate]
    save_plot("kummerle-stages", panels, quick)


def _measure_blobs(pairs: LabeledPairs) -> DetectionCurve:
    """A blob has no size, so it is a true positive if any of its centered boxes is."""
    settings, detections = KummerleSettings(), []
    min_height, max_height = settings.min_height_px, settings.max_height_px
    for labels, pair in pairs:
        blobs = detect_blobs(
            pair.thermal.grey, settings.threshold_step, max_height, settings.max_blobs
        )
        candidates = hog_classifier.generate_candidates(blobs.centers, min_height, max_height)
        ious = boxes.compute_iou(candidates.reshape(-1, 4), labels.people).max(1, initial=0)
        best_sizes = ious.reshape(candidates.shape[:2]).argmax(1)
        detections.append(
            Detections(candidates[np.arange(len(candidates)), best_sizes], blobs.contrasts)
        )
    return compute_curve([labels for labels, _ in pairs], detections, MATCH_IOU)


def _measure_operating_point(clip: Clip, tracks: MotTable) -> tuple[float, float]:
    """Return the FPPI and miss rate of `tracks`."""
    labeled, matches = clip.get_labeled_pairs(), []
    for labels, pair in labeled:
        rows = tracks.select_frame(pair.thermal.number)
        matches += match_detections(labels, Detections(rows.boxes, rows.scores), MATCH_IOU).tolist()
    person_count = sum(len(labels.people) for labels, _ in labeled)
    return matches.count(0) / len(labeled), 1 - matches.count(1) / person_count
