"""POD probes, their accumulation on the grid, and unusable video."""

import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import shapely
from pytest import approx

from warmtrace.core.frame import FramePair
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import write_outputs
from warmtrace.footage.source import Recording
from warmtrace.lab.simulate.scenes import scene
from warmtrace.results.coverage import Coverage, build_coverage
from warmtrace.results.ingest.pod_probe import PodProbe
from warmtrace.results.ingest.store import SearchStore
from warmtrace.storage.footprints import Footprint

SITE = Coverage((46.5, 8.3))


def make_pass(hit_rate, camera="thermal", start_s=0.0, step_s=1.0, count=10):
    """A hover over a 60 m square. `hit_rate` is a fraction, or a function of meters east."""
    outline = shapely.get_coordinates(SITE.shape_to_degrees(shapely.box(-30, -30, 30, 30)))[:-1]
    east_m = np.linspace(-27, 27, 10)
    points = shapely.get_coordinates(SITE.shape_to_degrees(shapely.points(east_m, 0)))
    if callable(hit_rate):
        probes = np.column_stack([points, hit_rate(east_m)])
    else:
        hits = np.tile(np.arange(10) < 10 * hit_rate, 10)
        probes = np.column_stack([points.repeat(10, axis=0), hits])
    return [
        Footprint(camera, start_s + index * step_s, *SITE.origin, outline, 99, "oblique", probes)
        for index in range(count)
    ]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([make_pass(0.4, count=1)], 0.4),
        ([make_pass(0.4, count=60)], 0.4),
        ([make_pass(0.4) + make_pass(0.4, start_s=60)], 0.52),
        ([make_pass(0.4), make_pass(0.8)], 0.84),
        ([make_pass(0.4), make_pass(0.0)], 0.4),
    ],
)
def test_pod_accumulates_over_passes_but_not_frames(runs, expected):
    (area,) = build_coverage(SITE.origin, runs).areas
    assert (area.pod, area.shape.area) == approx((expected, 3600), rel=1e-3)
    assert area.seen == ("well" if expected >= 0.5 else "poorly")


def test_pod_is_that_of_the_better_camera():
    (area,) = build_coverage(SITE.origin, [make_pass(0.2) + make_pass(0.7, "visible")]).areas
    assert (area.pod, area.pod_by_camera) == (0.7, {"thermal": 0.2, "visible": 0.7})


def test_pod_varies_within_a_footprint_and_areas_partition_it():
    areas = build_coverage(SITE.origin, [make_pass(lambda east_m: east_m > 0)]).areas
    west, east = (
        next(area for area in areas if area.shape.contains(shapely.Point(x, 0))) for x in (-20, 20)
    )
    assert west.pod < 0.3 and east.pod > 0.7
    total_m2 = sum(area.shape.area for area in areas)
    assert (
        total_m2 == approx(shapely.union_all([a.shape for a in areas]).area) == approx(3600, 0.01)
    )


def test_footprints_without_probes_have_no_pod():
    (area,) = build_coverage(SITE.origin, [[f._replace(probes=None) for f in make_pass(1)]]).areas
    assert (area.seen, area.pod) == ("well", None)


def record_flight(directory, flight, camera="thermal", degrade=None, **pose_changes):
    """Record two frames per second, with POD and without tracks."""
    source = SimpleNamespace(label="clip", is_live=False, has_stills=False)
    with SearchStore.open(directory, Settings()) as store:
        recorder = store.begin_run(Recording("clip", **{camera: source}), "clip")
    recorder.coverage.enable_pod(Settings())
    for number in flight.get_frame_numbers(camera)[:: round(flight.cameras[camera].fps / 2 + 0.1)]:
        frame = flight.render_frame(camera, number)
        frame = replace(frame, pose=replace(frame.pose, **pose_changes))
        if degrade:
            gray = np.clip(degrade(frame.grey, frame.time_s), 0, 255).astype(np.uint8)
            frame = replace(frame, grey=gray, color_factory=None)
        recorder.add_frame(FramePair(frame.time_s, **{camera: frame}), [])
    recorder.finish_run(True)
    return write_outputs(directory)


def compute_mean_pod(search):
    areas = search.coverage[0].areas
    return np.average([area.pod for area in areas], weights=[area.shape.area for area in areas])


def sample_noise(gray, std):
    return np.random.default_rng(int(gray.sum())).normal(0, std, gray.shape)


UNUSABLE_VIDEO = {
    "black": lambda gray, _: 6 + sample_noise(gray, 3),
    "noise": lambda gray, _: 128 + sample_noise(gray, 40),
    "denoised noise": lambda gray, _: 128 + cv2.GaussianBlur(sample_noise(gray, 40), (0, 0), 0.8),
    "fog": lambda gray, _: 190 + 0.04 * gray + sample_noise(gray, 2),
    "saturated": lambda gray, _: 4.0 * gray,
}


@pytest.mark.parametrize("camera", ["thermal", "visible"])
@pytest.mark.parametrize("condition", UNUSABLE_VIDEO)
def test_unusable_video_is_not_searched(tmp_path, camera, condition):
    search = record_flight(
        tmp_path, scene("survey", duration_s=2), camera, UNUSABLE_VIDEO[condition]
    )
    assert [(area.seen, area.pod) for area in search.coverage[0].areas] == [("poorly", 0)]
    (warning,) = search.warnings
    assert f"{camera} camera showed no detail" in warning and "from 0:00.0 to 0:01" in warning


def test_blackout_is_reported_with_times_and_leaves_a_gap(tmp_path):
    flight = scene("survey", visible=None)
    search = record_flight(tmp_path, flight, degrade=lambda gray, time_s: gray * (time_s < 6))
    assert "from 0:06.0 to 0:11.5" in search.warnings[0]
    features = json.loads((tmp_path / "coverage.geojson").read_text())["features"]
    assert {"seen", "flaw", "area_m2", "pod"} <= set(features[0]["properties"])
    assert features[0]["properties"]["seen"] == "well"
    gap = json.loads((tmp_path / "gaps.geojson").read_text())["features"][0]
    last_person = shapely.Point(flight.positions()[6][::-1])
    assert shapely.geometry.shape(gap["geometry"]).contains(last_person)
    assert not search.people


def test_sun_heated_ground_has_low_pod(tmp_path):
    cool, hot = (
        compute_mean_pod(record_flight(tmp_path / name, scene(name, duration_s=6)))
        for name in ("survey", "hot-day")
    )
    assert cool > 0.5 and hot < 0.2


@pytest.mark.parametrize(
    ("pose_changes", "flaw"),
    [
        ({"height_m": 300}, "too coarse"),
        ({"height_m": 9, "pitch_deg": -8}, "oblique"),
        ({"height_m": -30}, "height unknown"),
    ],
)
def test_geometry_limits_coverage(tmp_path, pose_changes, flaw):
    search = record_flight(tmp_path, scene("survey", duration_s=1), **pose_changes)
    assert [(area.seen, area.flaw) for area in search.coverage[0].areas] == [("poorly", flaw)]
    assert any("lower than take-off" in w for w in search.warnings) == (flaw == "height unknown")


def test_distant_flights_are_separate_sites(tmp_path):
    flight = scene("survey", duration_s=1)
    with SearchStore.open(tmp_path, Settings()) as store:
        for latitude in (46.5, 47.5):
            source = SimpleNamespace(label="clip", is_live=False, has_stills=False)
            recorder = store.begin_run(Recording(f"{latitude}", source), f"{latitude}")
            frame = flight.render_frame("thermal", 1)
            frame = replace(frame, pose=replace(frame.pose, latitude=latitude))
            recorder.add_frame(FramePair(0, frame), [])
            recorder.finish_run(True)
    assert [site.origin[0] for site in write_outputs(tmp_path).coverage] == [46.5, 47.5]


def measure_hit_rate(frame, method="fused"):
    points = np.random.default_rng(0).uniform(0.1, 0.9, (24, 2)) * frame.size
    original = frame.grey.copy()
    probe = PodProbe("thermal", Settings(method=method))
    hits = probe.probe_frame(frame, points, np.full(24, 22), np.full(24, 60))
    assert np.array_equal(frame.grey, original)
    return hits.mean()


def test_radiometric_temperatures_set_the_body_contrast():
    frame = scene("survey").render_frame("thermal", 1)
    relative_c = (frame.grey - np.median(frame.grey)).astype(np.float32) / 10
    cold, crossover = (
        replace(frame, temperatures_c=ground_c + relative_c) for ground_c in (10, 34)
    )
    assert measure_hit_rate(cold) > 0.7 and measure_hit_rate(crossover) < 0.2
