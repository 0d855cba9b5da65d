import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.pose import Lens, Pose
from warmtrace.registration import rig_search
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.monitor import RigMonitor

SIZES = ((320, 256), (480, 270))


def render_pair(make_scene, time_s, zoom=1.0, brightness=1):
    visible = make_scene.render_frame("visible", time_s, zoom).grey * brightness
    return FramePair(time_s, make_scene.render_frame("thermal", time_s), Frame(time_s, 1, visible))


def test_rig_is_found_in_light_and_kept_in_darkness(make_scene):
    scene, rig_monitor = make_scene(), RigMonitor(None)
    rigs = [rig_monitor.update(render_pair(scene, t, brightness=3 <= t < 6)) for t in range(9)]
    assert rigs[:3] == [None] * 3
    assert compute_rig_distance_px(scene.rig, rigs[3], SIZES) < 1
    assert all(rig is rigs[3] for rig in rigs[3:])


@pytest.mark.parametrize("zooms", [[1, 1, 2, 2], [1, 1, 0.6], 1.01 ** np.arange(12)])
def test_zoom_is_refitted(make_scene, zooms):
    scene = make_scene()
    rig_monitor = RigMonitor(replace(scene.rig, time_offset_s=0.4))
    for time_s, zoom in enumerate(zooms):
        rig = rig_monitor.update(render_pair(scene, time_s, zoom))
        assert compute_rig_distance_px(scene.get_zoomed_rig(zoom), rig, SIZES) < 3
    assert rig.time_offset_s == 0.4
    assert rig_monitor.get_warnings()[0].startswith("a camera zoomed")


def test_unfittable_zoom_invalidates_rig(make_scene):
    scene, other_scene = make_scene(), make_scene(seed=1)
    rig_monitor = RigMonitor(scene.rig)
    rigs = [
        rig_monitor.update(
            replace(
                render_pair(scene, t / 2, zoom), thermal=other_scene.render_frame("thermal", t / 2)
            )
        )
        for t, zoom in enumerate([1, 1, 1.12])
    ]
    assert rigs == [scene.rig, scene.rig, None]


def test_focal_length_change_invalidates_rig_in_darkness(make_scene):
    scene = make_scene()
    rig_monitor = RigMonitor(scene.rig)

    def update_monitor(time_s, zoom, brightness):
        pair = render_pair(scene, time_s, zoom, brightness)
        thermal = replace(pair.thermal, pose=Pose(lens=Lens(1.0)))
        visible = replace(pair.visible, pose=Pose(lens=Lens(0.8 * zoom)))
        return rig_monitor.update(FramePair(time_s, thermal, visible))

    assert update_monitor(0, 1, 0) is scene.rig
    assert update_monitor(0.1, 2, 0) is None
    assert compute_rig_distance_px(scene.get_zoomed_rig(2), update_monitor(1, 2, 1), SIZES) < 1


def test_single_frozen_frame_keeps_rig(make_scene):
    scene = make_scene()
    rig_monitor = RigMonitor(scene.rig)
    for time_s, thermal_s in (0, 0), (1, 0), (2, 2):
        pair = replace(render_pair(scene, time_s), thermal=scene.render_frame("thermal", thermal_s))
        assert rig_monitor.update(pair) is scene.rig


def test_unfittable_lens_switch_invalidates_rig(make_scene, monkeypatch):
    monkeypatch.setattr(rig_search, "estimate_rig", lambda *arguments: None)
    scene = make_scene()
    rig_monitor = RigMonitor(scene.rig)
    rigs = [rig_monitor.update(render_pair(scene, t / 2, 1 if t < 2 else 3)) for t in range(9)]
    assert rigs[:2] == [scene.rig] * 2
    assert rigs[3:] == [None] * 6
    assert rig_monitor.get_warnings() == [
        "no trustworthy fit, so each camera was searched on its own from 2 to 4 s"
    ]
    assert (
        compute_rig_distance_px(scene.rig, rig_monitor.update(render_pair(scene, 4.5)), SIZES) < 1
    )


def test_expanding_smoke_is_not_a_zoom(make_scene):
    scene = make_scene()
    rig_monitor = RigMonitor(scene.rig)
    for step in range(5):
        smoke = make_scene(seed=1).render_frame("visible", 0, 1.06**step).grey // 8 + 150
        pair = replace(render_pair(scene, step / 2), visible=Frame(step / 2, 1, smoke))
        assert rig_monitor.update(pair) is scene.rig


@pytest.mark.parametrize("camera", ["thermal", "visible"])
@pytest.mark.parametrize("cause", ["black", "frozen"])
def test_camera_failure_is_reported_and_keeps_rig(make_scene, camera, cause):
    scene = make_scene()
    rig_monitor = RigMonitor(scene.rig)
    frozen_frame = Frame(0, 1, scene.render_frame(camera, 1.7).grey * (cause == "frozen"))
    for time_s in np.arange(60) / 10:
        pair = render_pair(scene, time_s)
        pair = replace(pair, **{camera: frozen_frame}) if 1.7 <= time_s < 5.2 else pair
        rig_monitor.update(pair)
        assert rig_monitor.rig is scene.rig
    (warning,) = rig_monitor.get_warnings()
    assert re.fullmatch(f"the {camera} camera is {cause} .* from [23] to 5 s", warning)


def test_rig_is_scaled_to_new_resolution(make_scene):
    scene = make_scene()
    dark = Frame(0, 1, cv2.resize(render_pair(scene, 0, brightness=0).visible.grey, (960, 540)))
    rig = RigMonitor(replace(scene.rig, sizes=SIZES)).update(
        replace(render_pair(scene, 0), visible=dark)
    )
    point = np.array([100.0, 80])
    assert rig.points_to_visible(point) == pytest.approx(2 * scene.rig.points_to_visible(point))


def test_failed_searches_back_off(make_scene, monkeypatch):
    searches = []
    monkeypatch.setattr(rig_search, "estimate_rig", lambda *arguments: searches.append(arguments))
    rig_monitor, pair = RigMonitor(None), render_pair(make_scene(), 0)
    assert not any(rig_monitor.update(replace(pair, time_s=t / 30)) for t in range(3600))
    assert 4 <= len(searches) <= 7
    assert rig_monitor.get_warnings() == []
    assert rig_monitor.get_warnings(live=True)[0].startswith("no trustworthy fit")
