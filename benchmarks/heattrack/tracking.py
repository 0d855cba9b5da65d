"""Chapter 4: tracking one target from a given box, and sweeps of Q, R and resolution."""

from collections.abc import Iterator
from functools import lru_cache
from unittest import mock

import numpy as np

from benchmarks.harness import Table
from benchmarks.heattrack import clips
from benchmarks.heattrack.clips import TargetClip
from benchmarks.replication import Panel, save_plot
from warmtrace.core import boxes
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.timer import StageTimer
from warmtrace.core.types import Array
from warmtrace.methods.heattrack.detector import GuidedDetector, is_in_frame
from warmtrace.methods.heattrack.method import HeatTrack
from warmtrace.methods.heattrack.visible_trackers import create_tracker

_BASELINES = {"Struck": "struck", "MIL": "mil", "TLD": "tld"}
# Q and R matter during occlusion, and resolution where the visible tracker takes over.
_SWEEPS = (
    ("tree", "measurement_noise", (0.5, 7.5, 100.0)),
    ("tree", "process_noise", (0.0001, 0.01, 1.0)),
    ("warm spell", "tracker_height_px", (200.0, 50.0, 25.0, 12.0)),
)

# The regions do not depend on the tracker's settings, so each frame is segmented once.
_segment_thermal = lru_cache(400)(GuidedDetector(HeatTrackSettings()).segment_thermal)


def create_method(**settings) -> HeatTrack:
    return HeatTrack(HeatTrackSettings(**settings), StageTimer())


def measure_heattrack(clip: TargetClip, **settings) -> Array:
    """Return center errors in visible pixels. Where no box is reported, the last one counts."""
    method = create_method(start_boxes=tuple(map(tuple, clip.start_boxes.tolist())), **settings)
    reported = []
    with mock.patch.object(GuidedDetector, "segment_thermal", staticmethod(_segment_thermal)):
        for pair in clip.pairs:
            box = next((track.visible_box for track in method.update(pair) if track.id == 1), None)
            reported.append(box or reported[-1])
    return _compute_errors(clip, reported)


def make_tables(quick: bool) -> Iterator[Table]:
    duration_s = 0.4 if quick else 6.0
    real = [clips.load_shaken_aftertree(6 if quick else None, strength) for strength in (1, 2.5)]
    scenarios = ("tree", "crossing", "warm spell")
    simulated = [clips.simulate_clip(scenario, duration_s) for scenario in scenarios]
    errors = {
        clip: {"HeatTrack": measure_heattrack(clip)}
        | {label: _measure_baseline(clip, name) for label, name in _BASELINES.items()}
        for clip in real + simulated
    }
    labels, panels = list(errors[real[0]]), []
    for title, group in ("Real, with shake", real), ("Simulated", simulated):
        lines = {
            k: _compute_precision(np.concatenate([errors[c][k] for c in group])) for k in labels
        }
        panels.append(Panel(title, "Threshold, px", "Fraction of frames", lines))
    save_plot("heattrack-trackers", panels, quick)
    rows = [[clip.name, *(px.mean() for px in row.values())] for clip, row in errors.items()]
    yield Table("heattrack: mean center error, visible px", ["Clip", *labels], rows)

    rows = [
        [clip.name, f"`{key} = {value:g}`", measure_heattrack(clip, **{key: value}).mean()]
        for scenario, key, values in _SWEEPS
        for clip in [clips.simulate_clip(scenario, duration_s)]
        for value in values
    ]
    yield Table("heattrack: sweeps", ["Clip", "Setting", "Mean center error, px"], rows)


def _measure_baseline(clip: TargetClip, name: str) -> Array:
    first = clip.pairs[0]
    reported = [first.rig.boxes_to_visible(clip.start_boxes)[0]]
    tracker = create_tracker(
        name, first.visible.grey, reported[0], HeatTrackSettings.tracker_height_px
    )
    for pair in clip.pairs[1:]:
        box = tracker.locate_target(pair.visible.grey, reported[-1])
        if box is not None:
            tracker.update_model(pair.visible.grey, box)
        reported.append(reported[-1] if box is None else box)
    return _compute_errors(clip, reported)


def _compute_errors(clip: TargetClip, reported: list) -> Array:
    """Only visible frames with the target in view count."""
    errors = np.linalg.norm(boxes.get_centers(np.array(reported) - clip.truth), axis=1)
    has_visible = np.array([pair.visible is not None for pair in clip.pairs])
    return errors[has_visible & is_in_frame(clip.truth, clip.pairs[0].visible)]


def _compute_precision(errors: Array) -> tuple[Array, Array]:
    thresholds_px = np.arange(101)
    return thresholds_px, (errors <= thresholds_px[:, None]).mean(axis=1)
