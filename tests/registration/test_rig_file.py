import json

import cv2
import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.homography import transform_points
from warmtrace.core.rig import CameraIntrinsics
from warmtrace.registration import manual
from warmtrace.registration.rig_file import read_rig, rig_to_json

MATRIX = [[2.1, 0.01, 290], [-0.01, 2.1, -20], [0, 0, 1]]
SIZES = ((640, 512), (1920, 1080))
THERMAL = CameraIntrinsics(SIZES[0], (760, 743), (313, 252), (-0.34, 0.1, 0.001, 0.0005, 0))
VISIBLE = CameraIntrinsics(SIZES[1], (1400, 1400), (960, 540), (0.05, 0, 0, 0, 0))
POINTS = np.array([[40, 50], [600, 60], [320, 250], [50, 470], [590, 480], [200, 380]], float)


@pytest.fixture
def write_json(tmp_path):
    def write_file(content, encoding="utf-8"):
        path = tmp_path / "file.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return path

    return write_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_matrix_is_required(write_json, encoding):
    rig = read_rig(write_json({"thermal_to_visible": MATRIX, "unknown_key": 1}, encoding))
    assert rig.thermal_to_visible.tolist() == MATRIX
    assert rig.time_offset_s == 0


def test_rig_with_lenses_round_trips(write_json):
    rig = manual.make_rig_from_lenses(THERMAL, VISIBLE)
    loaded = read_rig(write_json(rig_to_json(rig)))
    assert loaded.sizes == SIZES
    assert loaded.points_to_visible(POINTS) == pytest.approx(rig.points_to_visible(POINTS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not JSON"),
        ("[" * 5000, "not JSON"),
        (MATRIX, "JSON object"),
        ({}, "thermal_to_visible: Field required"),
        ({"thermal_to_visible": MATRIX[:2]}, "at least 9"),
        ({"thermal_to_visible": [[1, 0, "x"], [0, 1, 0], [0, 0, 1]]}, "valid number"),
        ({"thermal_to_visible": [[1, 0, float("nan")], [0, 1, 0], [0, 0, 1]]}, "finite"),
        ({"thermal_to_visible": [[0, 0, 0]] * 3}, "singular"),
        ({"thermal_to_visible": [[1, 2, 3], [2, 4.0001, 6], [0, 0, 1]]}, "singular"),
        ({"thermal_to_visible": np.transpose(MATRIX).tolist()}, "transposed"),
        ({"thermal_to_visible": MATRIX, "format": 2}, "newer release"),
        ({"thermal_to_visible": MATRIX, "time_offset_s": "soon"}, "time_offset_s"),
        (
            {"thermal_to_visible": MATRIX, "lenses": {"thermal": 3}},
            "lenses.thermal: must be a JSON object",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_file_is_rejected_with_the_key(write_json, content, message):
    with pytest.raises(InputError, match=f"file.json: .*{message}"):
        read_rig(write_json(content))


def test_distortion_matches_opencv_and_inverts():
    rays = np.c_[(POINTS - THERMAL.principal_point) / THERMAL.focal_px, np.ones(len(POINTS))]
    zero = np.zeros(3)
    expected = cv2.projectPoints(rays, zero, zero, THERMAL.matrix, np.array(THERMAL.distortion))
    assert THERMAL.distort(POINTS) == pytest.approx(expected[0][:, 0], abs=0.01)
    assert THERMAL.undistort(THERMAL.distort(POINTS)) == pytest.approx(POINTS, abs=0.01)


def test_barrel_distortion_is_monotonic_outside_the_image():
    lens = CameraIntrinsics(SIZES[0], (760, 760), (320, 256), (-0.34, 0, 0, 0, 0))
    assert (
        np.diff(lens.distort(np.c_[np.arange(320, 4000, 20), np.full(184, 256)])[:, 0]) > 0
    ).all()


def test_boxes_round_trip_through_lenses():
    rig = manual.make_rig_from_lenses(THERMAL, VISIBLE)
    people = boxes.from_centers(POINTS, np.array([10.0, 20]))
    assert rig.boxes_to_thermal(rig.boxes_to_visible(people)) == pytest.approx(people, abs=0.5)
    assert rig.boxes_to_visible(np.zeros((0, 4))).shape == (0, 4)


def test_minimum_depth_matches_the_paper(write_json):
    lens = manual.read_lens(write_json({"focal_mm": 19, "pixel_um": 17}), SIZES[0])
    depth_m = manual.compute_min_depth_m(lens.focal_px[0], 0.03)
    assert round(depth_m) == 34
    assert manual.compute_parallax_px(lens.focal_px[0], 0.03, depth_m / 2) == pytest.approx(2)


def test_lens_calibrated_at_another_resolution_needs_size(write_json):
    lens = {"mtx": [[1520, 0, 626], [0, 1486, 503], [0, 0, 1]], "dist": [[-0.34, 0.18, 0, 0, 0]]}
    with pytest.raises(InputError, match="size"):
        manual.read_lens(write_json(lens), SIZES[0])
    intrinsics = manual.read_lens(write_json(lens | {"size": [1280, 1024]}), SIZES[0])
    assert intrinsics.focal_px == (760, 743)
    assert intrinsics.distortion[:2] == (-0.34, 0.18)


@pytest.mark.parametrize(("count", "perspective"), [(2, 0), (6, 0), (4, 1e-4), (6, 1e-4)])
def test_points_determine_the_homography(count, perspective):
    expected = np.array([*MATRIX[:2], [perspective, 0, 1]])
    points = POINTS[[0, 4, 1, 3, 2, 5]][:count]
    rig = manual.fit_rig_to_points(np.c_[points, transform_points(expected, points)], SIZES)
    assert rig.points_to_visible(POINTS) == pytest.approx(
        transform_points(expected, POINTS), abs=0.1
    )


def test_points_are_fitted_through_known_lenses():
    expected = manual.make_rig_from_lenses(THERMAL, VISIBLE)
    points = np.c_[POINTS, expected.points_to_visible(POINTS)][2:]
    rig = manual.fit_rig_to_points(points, SIZES, (THERMAL, VISIBLE))
    assert rig.points_to_visible(POINTS) == pytest.approx(
        expected.points_to_visible(POINTS), abs=0.1
    )


def test_invalid_points_are_rejected():
    points = np.c_[POINTS, transform_points(np.array(MATRIX), POINTS)]
    with_outlier = points.copy()
    with_outlier[2, 2] += 80
    for bad_points, message in (
        (with_outlier, "number 3"),
        (points[:1], "two"),
        (points[:, ::-1], "outside"),
    ):
        with pytest.raises(InputError, match=message):
            manual.fit_rig_to_points(bad_points, SIZES)


def test_format_1_file_loads_every_field(write_json):
    lens = {"size": [640, 512], "focal_px": [760, 743], "centre": [313, 252]}
    lens["distortion"] = [-0.34, 0.1, 0.001, 0.0005, 0]
    content = {
        "format": 1,
        "thermal_to_visible": MATRIX,
        "time_offset_s": -0.25,
        "error_px": 1.5,
        "thermal_size": [640, 512],
        "visible_size": [1920, 1080],
        "lenses": {
            "thermal": lens,
            "visible": lens | {"size": [1920, 1080]},
            "ideal_thermal_to_visible": [[2, 0, 300], [0, 2, -10], [0, 0, 1]],
        },
    }
    assert json.loads(json.dumps(rig_to_json(read_rig(write_json(content))))) == content


def test_opencv_file_storage_matrices_are_read(write_json):
    matrix = {"type_id": "opencv-matrix", "data": [760, 0, 319.5, 0, 743, 255.5, 0, 0, 1]}
    content = {"camera_matrix": matrix, "distortion_coefficients": {"data": [-0.3, 0.1]}}
    lens = manual.read_lens(write_json(content), SIZES[0])
    assert (lens.focal_px, lens.principal_point) == ((760, 743), (320, 256))
    assert lens.distortion == (-0.3, 0.1, 0, 0, 0)
