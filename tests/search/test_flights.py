"""Simulated flights through the bundled networks."""

import numpy as np
import pytest

from warmtrace import Pipeline
from warmtrace.core.frame import Frame, FramePair
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.search import score_entries
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.simulate.scenes import scene


def track_pairs(pairs):
    pipeline = Pipeline()
    reports = [(pair.thermal.number, pipeline.process_pair(pair)) for pair in pairs]
    return MotTable.from_tracks([*reports, (0, pipeline.finish())], "thermal")


# The false tracks are sun-warmed rocks. In "rough", one person has two tracks.
@pytest.mark.parametrize(
    ("name", "max_false_count", "max_duplicate_count"),
    [("orbit", 1, 0), ("glimpse", 2, 0), ("crossing", 0, 0), ("hiding", 0, 0), ("rough", 1, 1)],
)
def test_each_person_is_a_likely_track(name, max_false_count, max_duplicate_count):
    flight = scene(name, visible=None)
    truth, tracks = flight.truth("thermal"), track_pairs(flight.frames())
    scores = score_entries(truth, tracks)
    assert scores.people == scores.found_likely > 0
    assert scores.true_likely - scores.people <= max_duplicate_count
    assert scores.false_likely <= max_false_count
    tracks = tracks[~np.isin(tracks.ids, scores.false_ids)]
    # In "glimpse", the person is in view for half a second, and has a box in one frame only.
    assert score_tracks(truth, tracks, 0.3).idf1 > (0.1 if name == "glimpse" else 0.75)


@pytest.mark.parametrize("fault", ["black", "frozen", "ends early"])
def test_faulty_visible_camera_loses_nobody(fault):
    flight, rig = scene("survey", duration_s=4, visible=None), scene("survey").rig
    visible = scene("survey").render_frame("visible", 1)
    if fault == "black":
        visible = Frame(0, 1, visible.grey * 0)
    pairs = (
        FramePair(p.time_s, p.thermal, None if fault == "ends early" and p.time_s else visible, rig)
        for p in flight.frames()
    )
    scores = score_entries(flight.truth("thermal"), track_pairs(pairs))
    assert scores.found_likely == scores.people > 0
