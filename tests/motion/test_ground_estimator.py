"""Ground measurement from parallax, and the positions that follow from it."""

import importlib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from warmtrace.core.frame import FramePair
from warmtrace.core.pose import Lens, Pose
from warmtrace.lab.simulate.environment import SMOKE
from warmtrace.lab.simulate.geometry import to_degrees
from warmtrace.lab.simulate.routes import look_at
from warmtrace.lab.simulate.scenes import scene
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.locate.plane_fit import fit_ground_plane, make_observations
from warmtrace.motion.ground_estimator import GroundEstimator


def estimate_planes(flight, camera="thermal", step=4, edit_frame=lambda frame: frame):
    estimator, planes = GroundEstimator(), []
    for number in flight.get_frame_numbers(camera)[::step]:
        frame = edit_frame(flight.render_frame(camera, number))
        planes.append(
            estimator.update(FramePair(frame.time_s, **{camera: frame})).frames[camera].pose.ground
        )
    return planes


@pytest.mark.parametrize(
    ("camera", "is_still"), [("thermal", False), ("visible", False), ("thermal", True)]
)
def test_height_and_slope_are_measured(camera, is_still):
    def edit_frame(frame):
        pose = replace(frame.pose, height_m=frame.pose.height_m - 80)
        return replace(frame, pose=pose, is_still=is_still)

    flight = scene("survey", duration_s=3, slope=(0.1, -0.15), logo=True)
    plane = estimate_planes(flight, camera, 40 if is_still else 7, edit_frame)[-1]
    east_m, north_m = degrees_to_meters(*to_degrees(0, 0), plane.latitude, plane.longitude)
    assert plane.height_m == approx(-80 + 0.1 * east_m - 0.15 * north_m, abs=0.6)
    assert plane.slope == approx((-0.15, 0.1), abs=0.03) and plane.std_m < 4


def test_frozen_frames_do_not_bias_the_height():
    flight = scene("survey", duration_s=3, freezes=((1.9, 2.6),))
    heights_m = [plane.height_m for plane in estimate_planes(flight, step=1) if plane]
    assert len(heights_m) > 40 and np.abs(heights_m).max() < 1.5


def replace_with_noise(frame):
    noise = np.random.default_rng(frame.number).integers(90, 130, frame.grey.shape, np.uint8)
    return replace(frame, grey=noise)


@pytest.mark.parametrize(
    ("changes", "camera", "edit_frame"),
    [
        ({"route": lambda _: look_at(0, 0)}, "thermal", lambda frame: frame),
        ({"conditions": ((0, SMOKE),)}, "visible", lambda frame: frame),
        ({}, "thermal", replace_with_noise),
        ({}, "thermal", lambda frame: replace(frame, pose=replace(frame.pose, yaw_deg=90))),
    ],
    ids=["hover", "smoke", "noise", "wrong heading"],
)
def test_no_plane_without_consistent_parallax(changes, camera, edit_frame):
    assert not any(estimate_planes(scene("survey", duration_s=3, **changes), camera, 7, edit_frame))


def test_plane_is_dropped_after_a_gap_in_the_footage():
    flight, estimator = scene("survey", duration_s=2), GroundEstimator()
    for number in range(1, 60, 8):
        frame = flight.render_frame("thermal", number)
        pair = estimator.update(FramePair(frame.time_s, frame))
    assert pair.thermal.pose.ground
    assert estimator.update(FramePair(600, replace(frame, time_s=600))).thermal.pose.ground is None


@pytest.mark.parametrize("seed", range(10))
def test_fit_finds_the_ground_under_scattered_trees(seed):
    rng, size = np.random.default_rng(seed), (640, 512)
    depth_m, yaw_error_deg = rng.uniform(50, 120), rng.uniform(-10, 10)
    points_m = rng.uniform(-0.25, 0.25, (60, 2)) * depth_m  # east, north
    depths_m = depth_m - (np.arange(60) < 18) * rng.uniform(8, 25, 60)
    observations = []
    for north_m in (-20, 0):
        coordinates = meters_to_degrees(46.5, 8.3, 0, north_m)
        pose = Pose(*coordinates, 0, None, -yaw_error_deg, -90, 0, Lens(800 / math.hypot(*size)))
        pixels = (points_m - (0, north_m)) * (800, -800) / depths_m[:, None] + (320, 256)
        observations.append(make_observations(pose, size, pixels, north_m / 8))
    plane = fit_ground_plane(*observations, pose)
    assert (plane.height_m, plane.yaw_error_deg) == approx((-depth_m, yaw_error_deg), abs=1)
    assert plane.std_m > 4  # a person may be on either level, for all the features show


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.ground")


def summarize_scenario(benchmark, name, flight_count):
    scenario = benchmark.SCENARIOS[name]
    flights = (benchmark.search_hills(scenario, seed) for seed in range(flight_count))
    return benchmark.summarize_outcomes([outcome for flight in flights for outcome in flight])


def test_exact_telemetry_over_hills_with_unknown_takeoff_height(benchmark):
    summary = summarize_scenario(benchmark, "exact, video", 5)
    assert summary["Within 2 m, %"] >= 0.9 and summary["Still, called moving"] == 0
    assert summary["Walkers called moving, %"] >= 0.5


@pytest.mark.parametrize("name", ["noisy, video, oblique", "noisy, hover"])
def test_error_m_covers_truth_with_noisy_telemetry(benchmark, name):
    summary = summarize_scenario(benchmark, name, 8)
    assert summary["Inside error_m, %"] >= 0.9
    assert "hover" in name or summary["Median error_m"] < 12


def test_window_flight_over_real_stills(benchmark, data):
    summary = benchmark.summarize_outcomes(benchmark.search_window(benchmark.EXACT, -100, 0))
    assert summary["People"] >= 5 and summary["Within 2 m, %"] >= 0.9
    assert summary["Still, called moving"] == 0
