"""The visible trackers, camera motion, HOG matching and data association."""

import cv2
import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Frame
from warmtrace.core.homography import make_scaling, make_translation, to_opencv, transform_points
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.timer import StageTimer
from warmtrace.methods.heattrack import structured_svm
from warmtrace.methods.heattrack.hog_match import estimate_shift
from warmtrace.methods.heattrack.keypoint_motion import (
    KeypointFrame,
    MotionChain,
    estimate_homography,
    is_plausible,
)
from warmtrace.methods.heattrack.tracker import HeatTracker, TrackerInput
from warmtrace.methods.heattrack.visible_trackers import create_tracker

POINTS = np.array([[40.0, 40], [280, 200]])


def make_texture(height=240, width=320, seed=0, blur=2.5):
    noise = np.random.default_rng(seed).normal(size=(height, width))
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), blur), None, 30, 220, 32, cv2.CV_8U)


def warp_image(gray, matrix, size=None):
    size = size or gray.shape[::-1]
    return cv2.warpPerspective(gray, to_opencv(matrix), size, borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize(
    ("name", "height_px", "tolerance_px"),
    [("struck", 50, 1), ("struck", 24, 3), ("mil", 50, 8), ("tld", 50, 12)],
)
def test_visible_tracker_follows_a_moving_patch(name, height_px, tolerance_px):
    def render_frame(step):
        gray, x, y = make_texture(150, 200) // 3, 40 + 4 * step, 50 + step
        gray[y : y + 48, x : x + 24] = make_texture(48, 24, seed=1)
        return gray, np.array([x, y, x + 24, y + 48.0])

    gray, box = render_frame(0)
    tracker = create_tracker(name, gray, box, height_px)
    for step in range(1, 9):
        gray, truth = render_frame(step)
        box = tracker.locate_target(gray, box)
        tracker.update_model(gray, box)
    assert np.abs(boxes.get_centers(box) - boxes.get_centers(truth)).max() <= tolerance_px


@pytest.mark.parametrize("name", ["struck", "mil", "tld"])
@pytest.mark.parametrize("box", [(-3, -5, 2, 3), (0, 0, 90, 70), (85, 60, 99, 90)])
def test_border_boxes_on_a_flat_image_stay_finite(name, box):
    gray, box = np.zeros((70, 90), np.uint8), np.array(box, float)
    actual = create_tracker(name, gray, box, 50).locate_target(gray, box)
    assert actual is None or np.isfinite(actual).all()


def test_structured_svm_keeps_constraints_and_budget():
    rng = np.random.default_rng(0)
    losses = np.r_[0, rng.uniform(0.5, 1, 80)]
    svm, max_count = structured_svm.StructuredSvm(losses), 0
    for _ in range(60):
        samples = rng.normal(0, 0.1, (81, 192)).astype(np.float32)
        samples[0, :10] += 0.5
        svm.add_pattern(samples)
        support = svm.support
        used = support.pattern >= 0
        max_count = max(max_count, used.sum())
        assert np.abs(np.bincount(support.pattern[used], support.beta[used])).max() < 1e-6
        assert ((support.beta[used] > 0) == (support.sample[used] == 0)).all()
        expected = -losses[support.sample[used]] - svm.compute_scores(support.vectors[used].T)
        np.testing.assert_allclose(support.gradient[used], expected, atol=1e-3)
    assert max_count == structured_svm.BUDGET
    unseen = rng.normal(0, 0.1, (81, 192)).astype(np.float32)
    unseen[7, :10] += 0.5
    assert svm.compute_scores(unseen.T).argmax() == 7


@pytest.mark.parametrize("shift", [(0, 0), (2.3, -1.6), (45, 30)])
def test_homography_has_subpixel_accuracy(shift):
    truth = make_translation(*shift) @ np.array([[1.01, -0.02, 0], [0.02, 1.01, 0], [2e-5, 0, 1]])
    actual = estimate_homography(
        KeypointFrame(make_texture(), 100), KeypointFrame(warp_image(make_texture(), truth), 100)
    )
    assert np.abs(transform_points(actual, POINTS) - transform_points(truth, POINTS)).max() < 0.4


def test_implausible_homographies_are_rejected():
    assert (
        estimate_homography(
            KeypointFrame(make_texture(), 100), KeypointFrame(make_texture(seed=5), 100)
        )
        is None
    )
    assert not is_plausible(make_scaling(1.6, 1), (320, 240))


def test_frame_without_a_fit_is_skipped():
    chain, blank = MotionChain(100), np.zeros((240, 320), np.uint8)
    images = [
        make_texture(),
        make_texture(),
        blank,
        warp_image(make_texture(), make_translation(12, 0)),
        *[blank] * 6,
    ]
    steps = [
        chain.estimate_step(index / 15, {"visible": gray}, None)
        for index, gray in enumerate(images)
    ]
    assert steps[2] is None
    assert transform_points(steps[3], POINTS) - POINTS == pytest.approx(
        np.array([[12, 0]] * 2), abs=0.3
    )
    assert steps[4] is None
    assert (steps[-1] == np.eye(3)).all()  # after the timeout, the camera is assumed static


def test_motion_from_two_cameras_is_counted_once():
    chain, total, rig = MotionChain(100), np.eye(3), Rig(make_scaling(2, 2))
    for index in range(5):
        images = {"thermal": warp_image(make_texture(), make_translation(5 * index, 0))}
        if index % 2 == 0:
            images = {"visible": cv2.resize(images["thermal"], None, fx=2, fy=2)} | images
        total = chain.estimate_step(index / 30, images, rig) @ total
    assert transform_points(total, POINTS) - POINTS == pytest.approx(
        np.array([[20, 0]] * 2), abs=0.4
    )


@pytest.mark.parametrize("rig_error", [(4, -3), (-5, 0), (0, 0)])
def test_hog_matching_corrects_rig_error_under_contrast_reversal(rig_error):
    true_mapping = np.array([[2, -0.1, 15], [0.1, 2, -8], [0, 0, 1]])
    visible = 255 - warp_image(make_texture(), true_mapping, (640, 480))
    box, rig = np.array([150, 100, 166, 132.0]), Rig(true_mapping @ make_translation(*rig_error))
    actual = rig.points_to_visible(boxes.get_centers(box)) + estimate_shift(
        make_texture(), visible, rig, box
    )
    assert actual == pytest.approx(transform_points(true_mapping, boxes.get_centers(box)), abs=1.5)
    assert not estimate_shift(make_texture(), visible * 0, rig, box).any()


def follow_positions(lefts):
    """Track one person with no thermal signature through `lefts`. Return the last step too."""
    tracker = HeatTracker(HeatTrackSettings(histogram_gate=-1), iter([1]), StageTimer())
    scene, person = make_texture() // 3, make_texture(40, 20, seed=1)
    for index, left in enumerate(lefts):
        gray = scene.copy()
        gray[100:140, left : left + 20] = person
        step = TrackerInput(index / 15, Frame(0, 1, scene * 0), Frame(0, 1, gray), Rig(np.eye(3)))
        tracker.predict_tracks(step)
        if index == 0:
            tracker.start_track(
                step, np.array([left, 100, left + 20, 140.0]), "thermal"
            ).is_user_defined = True
        elif index < len(lefts) - 1:
            tracker.run_visible_trackers(step)
    return tracker, step


def test_track_follows_sudden_acceleration():
    lefts = [60] * 30 + (60 + np.cumsum(np.minimum(np.arange(25) // 2, 6))).tolist()
    tracker, _ = follow_positions(lefts)
    assert tracker.tracklets[0].box[0] == pytest.approx(lefts[-1], abs=3)


@pytest.mark.parametrize(
    ("box", "score", "is_matched"),
    [
        ((60, 115, 72, 140), 0.3, False),
        ((60, 115, 72, 140), 0.7, True),
        ((61, 99, 80, 140), 0.3, True),
    ],
    ids=["low-confidence legs", "high-confidence legs", "low-confidence full body"],
)
def test_low_confidence_detection_must_agree_with_visible_tracker(box, score, is_matched):
    tracker, step = follow_positions([60] * 5)
    detections = Detections(np.array([box], float), np.array([score]))
    assert tracker.associate_detections(step, detections, "thermal").tolist() == [is_matched]


RED, BLUE, PURPLE = (40, 40, 220), (220, 40, 40), (220, 40, 220)
START_BOX = np.array([60, 100, 80, 140.0])


def make_step(index, colored_boxes, has_visible=True):
    """A static scene, with each (box, BGR color) drawn in the visible image."""
    bgr = cv2.cvtColor(make_texture(), cv2.COLOR_GRAY2BGR)
    for box, color in colored_boxes:
        left, top, right, bottom = np.array(box, int)
        bgr[top:bottom, left:right] = color
    visible = Frame.from_bgr(0, 1, bgr) if has_visible else None
    return TrackerInput(index / 25, Frame(0, 1, make_texture()), visible, Rig(np.eye(3)))


def start_red_track(others=()):
    tracker = HeatTracker(HeatTrackSettings(hog_matching=False), iter([1]), StageTimer())
    tracker.predict_tracks(step := make_step(0, [(START_BOX, RED), *others]))
    tracker.start_track(step, START_BOX, "thermal").is_user_defined = True
    return tracker


def associate_boxes(tracker, step, candidates, score=0.9):
    assert tracker.predict_tracks(step)
    detections = Detections(np.array(candidates, float), np.full(len(candidates), score))
    return tracker.associate_detections(step, detections, "thermal").tolist()


@pytest.mark.parametrize(
    ("offset_y", "score", "expected"),
    [(0, 0.9, True), (0, 0.1, False), (42, 0.9, False)],
    ids=["same color", "low confidence", "other color"],
)
def test_unpaired_thermal_frame_is_gated_by_the_latest_visible_frame(offset_y, score, expected):
    box = START_BOX + np.array([0, offset_y] * 2)
    tracker = start_red_track([(box, BLUE)] if offset_y else [])
    step = make_step(10, [], has_visible=False)
    assert associate_boxes(tracker, step, [box], score) == [expected]


def test_gates_stop_using_a_stale_visible_frame():
    step = make_step(14, [], has_visible=False)
    assert associate_boxes(start_red_track(), step, [START_BOX], score=0.1) == [True]


@pytest.mark.parametrize(
    ("size", "expected"), [((20, 22), True), ((40, 20), False), ((6, 40), False)]
)
def test_aspect_gate_admits_an_upper_body_only(size, expected):
    box = boxes.from_centers(boxes.get_centers(START_BOX), np.array(size))
    assert associate_boxes(start_red_track(), make_step(1, [(box, RED)]), [box]) == [expected]


def test_histogram_ranks_candidates_that_pass_the_gates():
    nearer, farther = (START_BOX + np.array([offset, 0] * 2) for offset in (-11, 12))
    stripe = (*nearer[:3], nearer[1] + 16)
    step = make_step(10, [(nearer, RED), (stripe, PURPLE), (farther, RED)])
    assert associate_boxes(start_red_track(), step, [nearer]) == [True]
    assert associate_boxes(start_red_track(), step, [nearer, farther]) == [False, True]


def test_hog_matching_starts_at_birth_and_converges():
    tracker = HeatTracker(HeatTrackSettings(), iter([1]), StageTimer())
    frame, rig, parallaxes = Frame(0, 1, make_texture()), Rig(make_translation(4, 0)), []
    detections = Detections(START_BOX[None], np.array([0.9]))
    for index in range(6):
        tracker.predict_tracks(step := TrackerInput(index / 25, frame, frame, rig))
        unmatched = detections[~tracker.associate_detections(step, detections, "thermal")]
        tracker.confirm_or_start_tracks(step, unmatched, "visible", "thermal")
        parallaxes.append(tracker.tracklets[0].appearance.parallax[0])
    assert (parallaxes[0], parallaxes[-1]) == pytest.approx((-2, -3.5), abs=0.3)
