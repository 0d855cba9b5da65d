import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from warmtrace.core.frame import Frame
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.registration.calibrate import calibrate_rig
from warmtrace.registration.diagnostics import are_swapped
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.rig_file import read_rig

SIZES = ((320, 256), (480, 270))


def blacken_frame(frame):
    return Frame(0, 1, np.zeros_like(frame.grey))


def get_two_leg_position(time_s):
    return 25 * min(time_s, 8), 25 * max(time_s - 8, 0)


def calibrate_with_offset(make_scene, offset_s, **options):
    thermal = make_scene.make_source("thermal", 15, max(offset_s, 0), **options)
    return calibrate_rig(
        thermal, make_scene.make_source("visible", 12, max(-offset_s, 0), **options)
    )


@pytest.mark.parametrize(
    ("options", "offset_s"),
    [
        ({}, 0),
        ({}, 1.9),
        ({}, -0.73),
        ({"trajectory": lambda time_s: (0, 0), "has_walker": True}, -1.2),
        ({"trajectory": get_two_leg_position}, 0.6),
    ],
    ids=["together", "late", "early", "hovering", "two straight legs"],
)
def test_offset_and_rig_are_recovered(make_scene, options, offset_s):
    scene = make_scene(**options)
    calibration = calibrate_with_offset(scene, offset_s, duration_s=16)
    assert calibration.is_offset_measured
    assert calibration.rig.time_offset_s == pytest.approx(offset_s, abs=1 / 15)
    assert compute_rig_distance_px(scene.rig, calibration.rig, SIZES) < 1.5
    assert (calibration.get_warnings(), calibration.is_swapped) == ([], False)


def make_counting_source(make_scene, camera, **options):
    """A source, and the times of the frames that are read from it."""
    read_times_s = []
    source = make_scene.make_source(
        camera, 30, modify_frame=lambda f: read_times_s.append(f.time_s) or f, **options
    )
    return source, read_times_s


@pytest.mark.parametrize("start_delay_s", [0, 0.07])
def test_small_offset_is_measured_from_one_second(make_scene, start_delay_s):
    scene = make_scene()
    thermal, thermal_times_s = make_counting_source(scene, "thermal", start_delay_s=start_delay_s)
    visible, visible_times_s = make_counting_source(scene, "visible")
    calibration = calibrate_rig(thermal, visible)
    assert max(thermal_times_s + visible_times_s) < 1.5
    assert calibration.is_offset_measured
    assert calibration.time_offset_s == pytest.approx(start_delay_s, abs=1 / 60)
    assert compute_rig_distance_px(scene.rig, calibration.rig, SIZES) < 1


def test_second_leg_confirms_zero_offset_in_steady_flight(make_scene):
    scene = make_scene(trajectory=lambda time_s: (50 * min(time_s, 3), 50 * max(time_s - 3, 0)))
    visible, visible_times_s = make_counting_source(scene, "visible", duration_s=8)
    calibration = calibrate_rig(scene.make_source("thermal", 30, duration_s=8), visible)
    assert (calibration.time_offset_s, calibration.is_offset_measured) == (0, True)
    assert len(visible_times_s) < 40


def test_unobservable_offset_with_off_center_rig_warns(make_scene):
    calibration = calibrate_with_offset(make_scene(trajectory=lambda time_s: (25 * time_s, 0)), 1.5)
    assert not calibration.is_offset_measured
    assert "too steady" in calibration.get_warnings()[0]


def test_recording_with_dark_start_is_fitted_later(make_scene):
    scene = make_scene()
    visible = scene.make_source(
        "visible", duration_s=20, modify_frame=lambda f: blacken_frame(f) if f.time_s < 12 else f
    )
    calibration = calibrate_rig(
        scene.make_source("thermal", start_delay_s=0.4, duration_s=20), visible
    )
    assert calibration.rig.time_offset_s == pytest.approx(0.4, abs=1 / 15)
    assert calibration.get_warnings() == []


@pytest.mark.parametrize("camera", ["thermal", "visible"])
@pytest.mark.parametrize("cause", ["black", "frozen"])
def test_failed_camera_is_reported(make_scene, camera, cause):
    scene = make_scene()
    frozen_frame = scene.render_frame(camera, 0)
    sources = {name: scene.make_source(name, 10, duration_s=3) for name in ("thermal", "visible")}
    modify_frame = blacken_frame if cause == "black" else lambda frame: frozen_frame
    sources[camera] = scene.make_source(camera, 10, duration_s=3, modify_frame=modify_frame)
    calibration = calibrate_rig(**sources)
    assert calibration.rig is None
    assert len(calibration.get_warnings()) == 1
    assert f"the {camera} camera is {cause}" in calibration.get_warnings()[0]


def test_unrelated_videos_of_different_lengths_warn(make_scene):
    other = make_scene(seed=1, trajectory=lambda time_s: (5 * np.sin(3 * time_s), 9 * time_s))
    calibration = calibrate_rig(
        make_scene().make_source("thermal", duration_s=4), other.make_source("visible")
    )
    assert (calibration.rig, calibration.time_offset_s) == (None, 0)
    assert "different lengths" in calibration.get_warnings()[0]
    assert "unrelated" in calibration.get_warnings()[1]


def test_swapped_inputs_are_detected(make_scene):
    scene = make_scene()
    calibration = calibrate_rig(
        scene.make_source("visible", duration_s=3), scene.make_source("thermal", duration_s=3)
    )
    assert calibration.is_swapped
    assert "swapped" in calibration.get_warnings()[0]


@pytest.mark.parametrize("name", ["twmm", "metu", "llvip"])
def test_swap_detection_on_real_pairs(data, name):
    def read_first_frame(camera, assumed_camera):
        return next(open_source(data / "pairs" / name / camera, assumed_camera).read_frames())

    assert not are_swapped(
        read_first_frame("thermal", "thermal"), read_first_frame("visible", "visible")
    )
    assert are_swapped(
        read_first_frame("visible", "thermal"), read_first_frame("thermal", "visible")
    )


def test_rainbow_thermal_with_gray_visible_is_not_swapped(make_scene):
    def apply_rainbow_palette(frame):
        color = cv2.applyColorMap(cv2.equalizeHist(frame.grey), cv2.COLORMAP_JET)
        return replace(frame, color_factory=lambda: color)

    scene = make_scene()
    visible = scene.make_source("visible", duration_s=2, modify_frame=lambda f: Frame(0, 1, f.grey))
    assert not calibrate_rig(
        scene.make_source("thermal", duration_s=2, modify_frame=apply_rainbow_palette), visible
    ).is_swapped


@pytest.fixture
def photo_inputs(make_scene, tmp_path):
    """Three pairs of photos; the first visible one is black."""
    scene = make_scene()
    for camera in ("thermal", "visible"):
        (tmp_path / camera).mkdir()
        for index in range(3):
            image = scene.render_frame(camera, 5 * index).color * (camera == "thermal" or index > 0)
            cv2.imwrite(str(tmp_path / camera / f"{index}.png"), image)
    return scene, ["--thermal", tmp_path / "thermal", "--visible", tmp_path / "visible"]


def test_command_saves_rig_and_overlay(cli, photo_inputs, tmp_path):
    scene, inputs = photo_inputs
    result = cli("calibrate", *inputs, "--out", tmp_path / "rig.json")
    assert (result.returncode, result.stderr) == (0, "")
    assert compute_rig_distance_px(scene.rig, read_rig(tmp_path / "rig.json"), SIZES) < 1
    assert json.loads((tmp_path / "rig.json").read_text())["quality"]["evidence"] > 10
    assert cv2.imread(str(tmp_path / "rig-overlay.png")).std() > 10


def test_command_needs_a_fit_or_points(cli, photo_inputs, tmp_path):
    rig_path = tmp_path / "rig.json"
    inputs = ["--thermal", tmp_path / "thermal/0.png", "--visible", tmp_path / "visible/0.png"]
    result = cli("calibrate", *inputs, "--out", rig_path)
    assert (result.returncode, rig_path.exists()) == (1, False)
    assert "visible camera is black" in result.stderr
    result = cli(
        "calibrate", *inputs, "--out", rig_path, "--point", "0,0,80,7", "--point", "200,0,280,7"
    )
    assert "cannot confirm" in result.stderr
    assert read_rig(rig_path).points_to_visible(np.array([50.0, 50])) == pytest.approx([130, 57])


def test_command_checks_lens_parameters_against_footage(cli, photo_inputs, tmp_path):
    (tmp_path / "t.json").write_text('{"focal_mm": 19, "pixel_um": 17}')
    (tmp_path / "v.json").write_text('{"fov_deg": 30}')
    lenses = ["--thermal-lens", tmp_path / "t.json", "--visible-lens", tmp_path / "v.json"]
    result = cli(
        "calibrate", *photo_inputs[1], *lenses, "--baseline-mm", 30, "--out", tmp_path / "r.json"
    )
    assert "beyond 33.5 m" in result.stdout
    assert "from the one that the footage shows" in result.stderr


@pytest.mark.parametrize("name", ["m3svd-smoke", "rgbt234-aftertree"])
def test_offset_added_to_real_clip_is_recovered(data, name, monkeypatch):
    thermal, visible = (
        open_source(data / "clips" / name / f"{camera}.mp4", camera)
        for camera in ("thermal", "visible")
    )
    read_frames = thermal.read_frames
    monkeypatch.setattr(
        thermal,
        "read_frames",
        lambda start_s=0, *_, **__: (
            replace(f, time_s=f.time_s - 1.2) for f in read_frames(start_s + 1.2)
        ),
    )
    assert calibrate_rig(thermal, visible).rig.time_offset_s == pytest.approx(1.2, abs=1 / 30)


@pytest.mark.parametrize("offset_s", [0.08, -0.08])
def test_motion_between_exposures_is_not_fitted_into_the_rig(make_scene, offset_s):
    scene = make_scene(trajectory=lambda t: (70 * t + 8 * np.sin(3 * t), 12 * np.sin(2.3 * t)))
    thermal = scene.make_source("thermal", 5, max(offset_s, 0), duration_s=6)
    visible = scene.make_source("visible", 5, max(-offset_s, 0), duration_s=6)
    calibration = calibrate_rig(thermal, visible)
    assert calibration.time_offset_s == pytest.approx(offset_s, abs=0.02)
    assert compute_rig_distance_px(scene.rig, calibration.rig, SIZES) < 1.5  # the skew is 4 px
