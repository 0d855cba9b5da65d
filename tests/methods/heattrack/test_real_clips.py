"""Guards for the figures in docs/replication-heattrack.md."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def import_benchmark(data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def test_hog_matching_beats_a_perturbed_rig(import_benchmark):
    matching = import_benchmark("heattrack.matching")
    before, after = matching.measure_errors(matching.sample_aftertree(8)).T
    assert np.mean(after < before) >= 0.9


def test_target_with_no_thermal_signature_is_tracked_at_25_and_15_fps(import_benchmark):
    clip = import_benchmark("heattrack.clips").load_aftertree().drop_visible_frames()
    errors = import_benchmark("heattrack.tracking").measure_heattrack(clip)
    assert errors.mean() < 4
    assert errors.max() < 20


def test_full_frame_search_finds_the_target_among_thermal_clutter(import_benchmark):
    clip = import_benchmark("replication").load_clip("rgbt234-aftertree", 55)
    coverage, _, false_count = import_benchmark("heattrack.search").measure_search(clip)
    assert coverage >= 0.8
    assert false_count <= 3


def test_thermal_only_idf1(import_benchmark):
    replication = import_benchmark("replication")
    clip = replication.load_clip("asl-street-b")
    tracks = clip.collect_tracks(import_benchmark("heattrack.tracking").create_method().update)
    assert replication.pool_idf1([(clip.truth, tracks)]) > 0.65
