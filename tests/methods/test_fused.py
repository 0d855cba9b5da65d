"""The default method with two cameras, and its scan schedule."""

import cv2
import numpy as np
import pytest

from warmtrace import Detections, Pipeline, Rig
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.homography import make_scaling, make_translation
from warmtrace.detection.fusion import fuse_detections
from warmtrace.detection.reliability import estimate_reliability
from warmtrace.detection.scheduler import ScanScheduler, compute_new_fraction
from warmtrace.lab.simulate.scenes import scene
from warmtrace.lab.simulate.texture import generate_ground_texture

GROUND = generate_ground_texture(np.random.default_rng(0), (512, 640), 10, sunshine=0.1)
THERMAL = np.ascontiguousarray(GROUND.thermal[128:384, 160:480])
RIG = Rig(np.array([[1, 0, 160], [0, 1, 128], [0, 0, 1.0]]))
THERMAL_BOX, VISIBLE_BOX = [40, 50, 50, 70], [200, 178, 210, 198]  # one person
OUTSIDE_THERMAL_BOX = [20, 20, 30, 40]


def generate_noisy_pairs(count):
    rng = np.random.default_rng(0)
    for index in range(count):
        images = (THERMAL, GROUND.visible)
        yield index / 10, *(cv2.add(i, rng.integers(0, 6, i.shape, np.uint8)) for i in images)


@pytest.mark.parametrize(
    ("name", "camera"), [("night", "visible"), ("smoke", "visible"), ("hot-day", "thermal")]
)
def test_reliability_falls_in_the_impaired_camera(name, camera):
    clear, impaired = (scene(n).render_frame(camera, 1).grey for n in ("survey", name))
    assert estimate_reliability(camera, impaired) < estimate_reliability(camera, clear) - 0.2


def test_fusion_lists_each_person_once_in_thermal_pixels_where_possible():
    frames = {"thermal": Frame(0, 1, THERMAL), "visible": Frame.from_bgr(0, 1, GROUND.visible)}
    visible_boxes = np.array([VISIBLE_BOX, OUTSIDE_THERMAL_BOX, [300, 300, 310, 320]], float)
    detections = {
        "thermal": Detections(np.array([THERMAL_BOX], float), np.array([0.5])),
        "visible": Detections(visible_boxes, np.full(3, 0.8)),
    }
    fused = fuse_detections(detections, frames, RIG)
    assert fused["thermal"].boxes.tolist() == [THERMAL_BOX, [140, 172, 150, 192]]
    assert fused["thermal"].scores[0] > 0.8 and 0 < fused["thermal"].scores[1] < 0.8
    assert fused["visible"].boxes.tolist() == [OUTSIDE_THERMAL_BOX]


def test_two_cameras_share_one_track_and_cover_both_fields_of_view():
    detectors = {
        "thermal": lambda _: ([THERMAL_BOX], [0.6]),
        "visible": lambda _: ([VISIBLE_BOX, OUTSIDE_THERMAL_BOX], [0.6, 0.8]),
    }
    pipeline = Pipeline(rig=RIG, detector=detectors)
    both, outside = [pipeline.update(*pair) for pair in generate_noisy_pairs(30)][-1]
    assert (both.seen_by, both.tier) == (("thermal", "visible"), "likely")
    assert both.visible_box == pytest.approx(VISIBLE_BOX, abs=1.5)
    assert (outside.seen_by, outside.tier, outside.thermal_box) == (("visible",), "likely", None)


def test_low_score_thermal_detections_do_not_sustain_a_visible_track():
    visible_boxes = [VISIBLE_BOX]
    detectors = {
        "thermal": lambda _: ([THERMAL_BOX], [0.05]),
        "visible": lambda _: (visible_boxes, [0.8] * len(visible_boxes)),
    }
    pipeline, states = Pipeline(rig=RIG, detector=detectors), []
    for index, pair in enumerate(generate_noisy_pairs(40)):
        visible_boxes = [VISIBLE_BOX] * (index < 20)
        (track,) = pipeline.update(*pair)
        states.append(track.state)
    assert track.tier == "likely" and "detected" not in states[20:]


def test_rig_found_in_mid_flight_merges_the_two_cameras_tracks():
    detectors = {
        "thermal": lambda _: ([THERMAL_BOX], [0.8]),
        "visible": lambda _: ([VISIBLE_BOX], [0.8]),
    }
    pipeline, reports = Pipeline(detector=detectors), {}
    for number, (time_s, thermal, visible) in enumerate(generate_noisy_pairs(20), 1):
        for frames in (
            {"thermal": Frame(time_s, number, thermal)},
            {"visible": Frame.from_bgr(time_s, number, visible)},
        ):
            pair = FramePair(time_s, rig=RIG if number > 10 else None, **frames)
            reports |= {track.id: track for track in pipeline.process_pair(pair)}
    assert (reports[1].seen_by, reports[1].withdrawn) == (("thermal", "visible"), False)
    assert (reports[2].same_as, len(reports)) == (1, 2)


def test_scheduler_scans_the_first_frame_whole_and_then_each_part_in_turn():
    scheduler, indices = ScanScheduler(), []
    assert scheduler.pop_due_indices(6) == list(range(6))
    for _ in range(30):
        scheduler.add_due_scans(1 / 15)
        indices += scheduler.pop_due_indices(6)
    assert indices == 2 * list(range(6))


@pytest.mark.parametrize(
    ("homography", "expected"),
    [
        (np.eye(3), 0),
        (make_translation(64, 0), 0.1),
        (make_translation(0, -900), 1),
        (make_scaling(2, 2), 0),
        (make_scaling(0.5, 0.5), 0.75),
    ],
)
def test_new_fraction_is_the_area_that_the_previous_image_lacks(homography, expected):
    assert compute_new_fraction(homography, (640, 512)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (17, 15), (513, 641)])
def test_images_of_any_size_are_accepted(shape):
    pipeline, rng = Pipeline(), np.random.default_rng(0)
    for index in range(3):
        thermal, visible = (rng.integers(0, 255, s, np.uint8) for s in (shape, (*shape, 3)))
        tracks = pipeline.update(index / 3, thermal=thermal, visible=visible)
        assert all(0 < track.score < 1 for track in tracks)
