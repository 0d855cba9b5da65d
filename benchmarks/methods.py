"""The three methods on the same clips, through the same pipeline: accuracy and CPU time."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import get_args

import cv2

from benchmarks.harness import Table, format_percent
from benchmarks.replication import ASL_CLIPS, TRACKING_IOU, Clip, load_clip, load_wisard
from warmtrace import Pipeline
from warmtrace.core.settings import MethodName, Settings
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.tracking import score_target, score_tracks
from warmtrace.lab.simulate.flight import THERMAL, VISIBLE
from warmtrace.lab.simulate.scenes import scene
from warmtrace.methods.base import REQUIRED_CAMERA

_METHODS = get_args(MethodName)
_QUICK_FRAME_COUNT = 5
_NOTE = f"Tracks that end `likely`, at IoU {TRACKING_IOU}. One thread; decoding is not counted."


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    yield compare_on_wisard(quick)
    rows = [
        [clip.name, *(_format_result(method, clip) for method in _METHODS)]
        for clip in _load_clips(quick)
    ]
    note = f"{_NOTE} With one labeled target, its coverage and the box precision replace IDF1."
    yield Table("IDF1; CPU ms per frame", ["Clip", *_METHODS], rows, note)


def compare_on_wisard(quick: bool) -> Table:
    """The labels have no ids, so there is no IDF1."""
    clip, rows = load_wisard(_QUICK_FRAME_COUNT if quick else None), []
    thermal_pairs = [replace(pair, visible=None, rig=None) for pair in clip.pairs if pair.thermal]
    for cameras, variant in ("both", clip), ("thermal", replace(clip, pairs=thermal_pairs)):
        for method in _METHODS:
            tracks, frame_ms = _run_method(method, variant)
            scores = score_tracks(clip.truth, tracks, TRACKING_IOU)
            cells = map(format_percent, (scores.recall, scores.precision))
            rows.append([cameras, method, *cells, len(set(tracks.ids)), frame_ms])
    columns = ["Cameras", "Method", "Recall", "Precision", "Tracks", "CPU ms per frame"]
    return Table("`wisard-erie`: four people, in thermal pixels", columns, rows, _NOTE)


def _load_clips(quick: bool) -> Iterator[Clip]:
    max_frames = _QUICK_FRAME_COUNT if quick else None
    for name in *ASL_CLIPS, "rgbt234-aftertree":
        yield load_clip(name, max_frames)
    yield replace(load_clip("pets09", max_frames or 100), name="pets09, first 100 frames")
    for name in "survey", "crossing", "night":
        flight = scene(name, thermal=replace(THERMAL, fps=10), visible=replace(VISIBLE, fps=10))
        pairs, truth = list(islice(flight.frames(), max_frames)), flight.truth("thermal")
        yield Clip(f"{name} (simulated)", pairs, truth[truth.frames <= len(pairs)])


def _format_result(method: MethodName, clip: Clip) -> str:
    if (camera := REQUIRED_CAMERA[method]) and camera not in clip.pairs[0].frames:
        return f"needs {camera}"
    tracks, frame_ms = _run_method(method, clip)
    scores = score_tracks(clip.truth, tracks, TRACKING_IOU)
    accuracy = format_percent(scores.idf1)
    if len(set(clip.truth.ids)) == 1:
        coverage = score_target(clip.truth, tracks, TRACKING_IOU).coverage
        accuracy = (
            f"{format_percent(coverage)} covered, {format_percent(scores.precision)} precision"
        )
    return f"{accuracy}; {frame_ms:.1f} ms"


def _run_method(method: MethodName, clip: Clip) -> tuple[MotTable, float]:
    """Return the `likely` tracks and the CPU ms per frame, which excludes loading."""
    warm_up = Pipeline(Settings(method))
    for pair in clip.pairs[:2]:
        warm_up.process_pair(pair)
    pipeline, start_s = Pipeline(Settings(method)), time.process_time()

    def process_pair(pair):
        tracks = pipeline.process_pair(pair)
        return tracks + pipeline.finish() if pair is clip.pairs[-1] else tracks

    tracks = clip.collect_tracks(process_pair)
    return tracks, 1000 * (time.process_time() - start_s) / len(clip.pairs)
