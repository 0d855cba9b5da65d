import cv2
import numpy as np
import pytest

from warmtrace.core.frame import Frame
from warmtrace.core.homography import to_opencv, transform_points
from warmtrace.lab.simulate.texture import generate_ground_texture
from warmtrace.motion.compensation import MotionCompensator
from warmtrace.motion.optical_flow import FlowEstimator

CORNERS = np.array([[0.0, 0], [640, 0], [0, 512], [640, 512]])


@pytest.fixture(scope="module")
def texture():
    return generate_ground_texture(np.random.default_rng(1), (900, 1100), 8).thermal


def make_view(x, y, degrees=0.0):
    rotation = np.vstack([cv2.getRotationMatrix2D((320, 256), degrees, 1), (0, 0, 1)])
    return rotation @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1.0]])


def render_image(texture, view):
    image = cv2.warpAffine(texture, to_opencv(view)[:2], (640, 512))
    cv2.putText(image, "LOGO 12:00", (430, 50), 0, 1, 255, 3)
    return image


def measure_error_px(measured, expected):
    return np.abs(transform_points(measured, CORNERS) - transform_points(expected, CORNERS)).max()


@pytest.mark.parametrize(
    ("target", "tolerance_px"), [((203, 198, 0.4), 0.5), ((310, 260, 0), 1), ((230, 190, 25), 4)]
)
def test_motion_is_measured_despite_a_logo(texture, target, tolerance_px):
    motion, before, after = FlowEstimator(), make_view(200, 200), make_view(*target)
    assert motion.estimate_motion(render_image(texture, before)) is None
    assert (
        measure_error_px(
            motion.estimate_motion(render_image(texture, after)), after @ np.linalg.inv(before)
        )
        < tolerance_px
    )


@pytest.mark.parametrize("kind", ["flat", "noise", "unrelated"])
def test_untrackable_image_gives_none(texture, kind):
    images = {
        "flat": np.full((512, 640), 90, np.uint8),
        "noise": np.random.default_rng(0).integers(80, 120, (512, 640), np.uint8),
        "unrelated": generate_ground_texture(np.random.default_rng(2), (512, 640), 8).thermal,
    }
    motion = FlowEstimator()
    motion.estimate_motion(render_image(texture, make_view(200, 200)))
    assert motion.estimate_motion(images[kind]) is None


def test_blank_frames_cause_no_lasting_drift(texture):
    motion, total, measured = MotionCompensator(), np.eye(3), []
    views = [make_view(100 + 4 * n + 0.1 * n**2, 150) for n in range(20)]
    for number, view in enumerate(views):
        image = (
            np.full((512, 640), 90, np.uint8) if 8 <= number < 12 else render_image(texture, view)
        )
        frames = {"thermal": Frame(number / 30, number + 1, image)}
        step = motion.update(number / 30, 1 / 30, frames, {"thermal": np.eye(3)})
        total = step.homography @ total
        measured.append(step.is_measured)
        assert measure_error_px(total, view @ np.linalg.inv(views[0])) < 10
    assert measured[7:13] == [True, False, False, False, False, True]
    assert measure_error_px(total, views[-1] @ np.linalg.inv(views[0])) < 1.5


def test_other_camera_is_used_when_one_has_no_texture(texture):
    motion, total = MotionCompensator(), np.eye(3)
    flat, to_reference = np.full((256, 320), 90, np.uint8), np.diag([0.5, 0.5, 1])
    for number in range(10):
        frames = {
            "thermal": Frame(number / 30, number + 1, flat),
            "visible": Frame(
                number / 30, number + 1, render_image(texture, make_view(100 + 6 * number, 150))
            ),
        }
        step = motion.update(
            number / 30, 1 / 30, frames, {"thermal": np.eye(3), "visible": to_reference}
        )
        total = step.homography @ total
    assert total[:2, 2] == pytest.approx([-27, 0], abs=0.7)


def test_fast_turn_at_5_fps_is_measured_in_every_frame(texture):
    motion, total = MotionCompensator(), np.eye(3)
    views = [make_view(230, 190, degrees) for degrees in (0, 0, 8, 30, 52, 74, 85, 85)]
    for index, view in enumerate(views):
        frames = {"thermal": Frame(index / 5, index + 1, render_image(texture, view))}
        step = motion.update(index / 5, 1 / 5, frames, {"thermal": np.eye(3)})
        assert step.is_measured or index == 0
        total = step.homography @ total
    assert measure_error_px(total, views[-1] @ np.linalg.inv(views[0])) < 2
