"""The whole system, with no start box: with both cameras, and with thermal only."""

from collections.abc import Iterator

from benchmarks.harness import Table, format_percent
from benchmarks.heattrack import clips
from benchmarks.heattrack.tracking import create_method
from benchmarks.replication import ASL_CLIPS, TRACKING_IOU, Clip, load_clip, pool_idf1
from warmtrace.lab.evaluate.tracking import score_target, score_tracks


def make_tables(quick: bool) -> Iterator[Table]:
    clip = load_clip(clips.AFTERTREE, 6 if quick else None)
    coverage, precision, false_count = measure_search(clip)
    yield Table(
        f"heattrack: both cameras, IoU {TRACKING_IOU}",
        ["Clip", "Coverage", "Precision", "False `likely` tracks"],
        [[clip.name, format_percent(coverage), format_percent(precision), false_count]],
    )
    rows, results = [], []
    for name in ASL_CLIPS:
        clip = load_clip(name, 20 if quick else None)
        results.append((clip.truth, clip.collect_tracks(create_method().update)))
        scores = score_tracks(*results[-1], TRACKING_IOU)
        rows.append([name, *map(format_percent, (scores.idf1, scores.recall, scores.precision))])
    rows.append(["pooled", format_percent(pool_idf1(results)), "", ""])
    columns = ["Clip", "IDF1", "Recall", "Precision"]
    yield Table(f"heattrack: thermal only, IoU {TRACKING_IOU}", columns, rows)


def measure_search(clip: Clip) -> tuple[float, float, int]:
    """Return the target's coverage, the box precision, and the tracks that never cover it."""
    tracks = clip.collect_tracks(create_method().update)
    target = score_target(clip.truth, tracks, TRACKING_IOU)
    precision = score_tracks(clip.truth, tracks, TRACKING_IOU).precision
    return target.coverage, precision, len(set(tracks.ids.tolist()) - set(target.ids))
