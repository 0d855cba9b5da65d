import cv2
import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.frame import Frame
from warmtrace.core.homography import make_translation, to_opencv
from warmtrace.core.rig import CameraIntrinsics, Rig
from warmtrace.footage.images.decoder import read_image
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.parallax import refine_boxes
from warmtrace.registration.spatial.estimator import (
    UNROTATED_SEARCHES,
    estimate_rig,
)


def fit_images(thermal, visible, **options):
    return estimate_rig([ImagePair.from_arrays(thermal, visible)], **options)


def render_images(make_scene):
    return make_scene.render_frame("thermal", 0).grey, make_scene.render_frame("visible", 0).grey


@pytest.mark.parametrize(("zoom", "rotation_deg"), [(1.25, 0), (0.33, 2), (4.5, -2), (0.8, 8)])
def test_rig_is_found_across_scales_and_rotations(make_scene, zoom, rotation_deg):
    scene = make_scene(zoom, rotation_deg)
    fit = fit_images(*render_images(scene))
    assert fit.is_reliable
    assert compute_rig_distance_px(scene.rig, fit.rig, fit.rig.sizes) < 1


def test_barrel_distortion_is_fitted(make_scene):
    scene = make_scene(zoom=0.9)
    thermal, visible = render_images(scene)
    lens = CameraIntrinsics((320, 256), (380, 380), (160, 128), (-0.3, 0, 0, 0, 0))
    ideal = lens.undistort(np.indices((320, 256)).T + 0.5)
    fit = fit_images(cv2.remap(thermal, np.float32(ideal - 0.5), None, cv2.INTER_LINEAR), visible)
    corners = np.array([[25.0, 25], [295, 230]])
    expected = scene.rig.points_to_visible(lens.undistort(corners))
    assert fit.rig.points_to_visible(corners) == pytest.approx(expected, abs=1)


def test_unrelated_scenes_with_same_overlay_are_unreliable(make_scene):
    def add_overlay(image):
        image = cv2.resize(image, (640, 480)) // 2 + 20
        for y in (60, 150, 440):
            cv2.putText(image, "47.12345N 8.54321E ALT 92.1m 09:11:07", (45, y), 0, 0.8, 255, 2)
        return cv2.copyMakeBorder(image, 30, 30, 40, 40, cv2.BORDER_CONSTANT)

    fit = fit_images(
        add_overlay(render_images(make_scene())[0]),
        add_overlay(render_images(make_scene(seed=1))[1]),
        searches=UNROTATED_SEARCHES,
    )
    assert not fit.is_reliable


def test_parallel_lines_are_unreliable():
    rows = np.random.default_rng(0).integers(20, 230, (40, 1)).astype(np.uint8)
    stripes = cv2.resize(rows, (320, 256))
    fit = fit_images(stripes, stripes, searches=UNROTATED_SEARCHES[:1])
    assert fit is None or not fit.is_reliable


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (3, 900), (900, 3), (60, 80)])
def test_extreme_image_shapes_give_no_reliable_fit(shape):
    rng = np.random.default_rng(0)
    extreme, normal = (rng.integers(0, 255, s).astype(np.uint8) for s in (shape, (120, 160)))
    for fit in (
        fit_images(extreme, normal, searches=UNROTATED_SEARCHES[:1]),
        fit_images(normal, extreme, searches=UNROTATED_SEARCHES[:1]),
    ):
        assert fit is None or not fit.is_reliable


def test_boxes_are_refined_by_outline_or_mapped_by_rig(make_scene):
    scene = make_scene(zoom=1.5)
    thermal, visible = (image // 12 + 100 for image in render_images(scene))
    people = np.array([[150.0, 100, 160, 122], [60, 60, 70, 82], [900, 900, 910, 920]])
    parallax = np.array([5, -3, 5, -3])
    expected = scene.rig.boxes_to_visible(people)
    expected[0] += parallax
    for image, box, level in (thermal, people[0], 10), (visible, expected[0], 230):
        cv2.ellipse(image, (boxes.get_centers(box) - 0.5, boxes.get_sizes(box), 0), level, -1)
    refined = refine_boxes(Frame(0, 1, thermal), Frame(0, 1, visible), scene.rig, people)
    assert refined == pytest.approx(expected, abs=1.5)


def test_roadscene_crops_fit_and_unrelated_pairs_do_not(data):
    rng = np.random.default_rng(0)
    paths = sorted((data / "pairs/roadscene/thermal").iterdir())[3:23:2]
    pairs = [
        [cv2.imread(str(p.parents[1] / c / p.name), 0) for c in ("thermal", "visible")]
        for p in paths
    ]
    accurate_count = 0
    for thermal, visible in pairs:
        size = np.array(thermal.shape[::-1])
        crop = (size / rng.uniform(1.2, 2.5)).astype(int)
        rotation = np.vstack([cv2.getRotationMatrix2D((0, 0), rng.uniform(-5, 5), 1), [0, 0, 1]])
        transform = make_translation(*crop / 2) @ rotation @ make_translation(*-size / 2)
        fit = fit_images(cv2.warpAffine(thermal, to_opencv(transform)[:2], crop.tolist()), visible)
        error_px = compute_rig_distance_px(Rig(np.linalg.inv(transform)), fit.rig, fit.rig.sizes)
        accurate_count += fit.is_reliable and error_px <= 3
    assert accurate_count >= 8
    for (thermal, _), (_, visible) in zip(pairs[:4], pairs[4:], strict=False):
        assert not fit_images(thermal, visible).is_reliable


@pytest.mark.parametrize(("name", "tolerance_px"), [("metu", 2.5), ("twmm", 12)])
def test_pairs_from_one_drone_give_one_rig(data, name, tolerance_px):
    fits = [
        fit_images(*(read_image(p.parents[1] / c / p.name, c).grey for c in ("thermal", "visible")))
        for p in sorted((data / "pairs" / name / "thermal").iterdir())
    ]
    assert all(fit.is_reliable for fit in fits)
    assert (
        max(compute_rig_distance_px(fits[0].rig, f.rig, f.rig.sizes) for f in fits) < tolerance_px
    )
