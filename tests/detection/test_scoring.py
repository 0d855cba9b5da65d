"""Properties of the scoring function with the bundled coefficients."""

from dataclasses import replace

import numpy as np
import pytest

from warmtrace import Lens, Pose
from warmtrace.core.frame import Frame
from warmtrace.detection.features import compute_size_errors, measure_warmth
from warmtrace.detection.reliability import compute_miss_weight
from warmtrace.detection.scoring import CameraEvidence, compute_score, load_coefficients

WEAK = CameraEvidence("proposal", mean_score=0.3, persistence=2, verifier_logit=-1.5)
CLEAR = CameraEvidence("proposal", mean_score=0.75, persistence=2.7, verifier_logit=2)


def score_evidence(**evidence):
    return compute_score(evidence, load_coefficients())[0]


def create_miss(camera, thermal_reliability=1.0, visible_reliability=1.0):
    reliabilities = {"thermal": thermal_reliability, "visible": visible_reliability}
    return CameraEvidence(miss_weight=compute_miss_weight(camera, reliabilities))


@pytest.mark.parametrize("camera", ["thermal", "visible"])
@pytest.mark.parametrize("change", [{"mean_score": 0.5}, {"verifier_logit": 1}, {"size_error": -1}])
def test_score_increases_with_each_kind_of_evidence(camera, change):
    assert score_evidence(**{camera: replace(WEAK, **change)}) > score_evidence(**{camera: WEAK})


def test_cold_ground_in_thermal_counts_against_a_weak_visible_detection():
    cold, alone = create_miss("thermal"), score_evidence(visible=WEAK)
    assert score_evidence(visible=WEAK, thermal=cold) < 0.8 * alone
    assert score_evidence(visible=WEAK, thermal=replace(cold, warmth=1)) >= alone
    assert score_evidence(visible=WEAK, thermal=create_miss("thermal", 0)) == alone


@pytest.mark.parametrize("size_error", [0, 3])
def test_clear_visible_person_stays_likely_whatever_thermal_and_telemetry_say(size_error):
    clear = replace(CLEAR, size_error=size_error)
    assert score_evidence(visible=clear, thermal=create_miss("thermal")) >= 0.5


def test_visible_miss_counts_only_in_good_light_over_warm_clutter():
    alone = score_evidence(thermal=WEAK)
    assert score_evidence(thermal=WEAK, visible=create_miss("visible", 1, 1)) == alone
    assert score_evidence(thermal=WEAK, visible=create_miss("visible", 0.3, 0.1)) > 0.75 * alone
    assert score_evidence(thermal=WEAK, visible=create_miss("visible", 0.3, 1)) < 0.6 * alone


def test_visible_camera_never_lowers_a_score_from_a_reliable_thermal_camera():
    rng = np.random.default_rng(0)
    for _ in range(300):
        thermal, visible = (
            CameraEvidence("proposal", rng.uniform(0.01, 0.8), 2, rng.uniform(-7, 3))
            for _ in range(2)
        )
        thermal = replace(thermal, miss_weight=1, warmth=1)
        assert score_evidence(thermal=thermal, visible=visible) >= score_evidence(thermal=thermal)


@pytest.mark.parametrize("score", [0.74, 0.9])
def test_visible_miss_never_lowers_the_tier_of_a_clear_thermal_track(score):
    thermal = CameraEvidence(mean_score=score)
    assert score_evidence(thermal=thermal, visible=create_miss("visible", 0.3, 1)) >= 0.5


def test_calibrated_score_of_one_camera_is_unchanged():
    assert score_evidence(visible=CameraEvidence(mean_score=0.37)) == pytest.approx(0.37)


def test_size_error_is_zero_for_lying_and_standing_people():
    pose = Pose(height_m=60, pitch_deg=-90, lens=Lens.from_fov(35, 640, 512))  # 1.7 m is 29 px
    boxes = np.array([[300, 250, 300 + length, 255] for length in (29, 9, 200)], float)
    frame = Frame(0, 1, np.zeros((512, 640), np.uint8), pose=pose)
    assert (compute_size_errors(frame, boxes) > 0).tolist() == [False, False, True]
    assert not compute_size_errors(replace(frame, pose=None), boxes).any()


def test_warmth_is_contrast_with_the_surrounding_ground():
    image = np.full((100, 100), 150, np.uint8)
    image[42:56, 44:52] = 240
    warm, flat, outside = np.array([[40, 40, 56, 58], [5, 5, 20, 20], [-50, -50, -30, -30]], float)
    assert [measure_warmth(image, box) for box in (warm, flat, outside)] == [1, 0, 0]
