import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pyproj import Geod

from warmtrace.core import boxes, homography
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.recordings import discover_recordings
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.simulate import geometry
from warmtrace.lab.simulate.environment import DAY, HOT_DAY, NIGHT, SMOKE
from warmtrace.lab.simulate.flight import THERMAL, Flight
from warmtrace.lab.simulate.geometry import CameraPose, Optics
from warmtrace.lab.simulate.people import make_lying_person
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.lab.simulate.scenes import scene
from warmtrace.lab.simulate.subtitles import REALISTIC
from warmtrace.locate.ground import Locator
from warmtrace.locate.terrain import Terrain

WGS84 = Geod(ellps="WGS84")
FLIGHT = Flight(
    make_waypoint_route((0, look_at(0, 0, 30)), (1, look_at(3, 3, 36))),
    (make_lying_person(-6, 4), make_lying_person(9, -3, 150)),
    duration_s=0.6,
    visible=Optics((960, 540), 30, fps=25),
    time_offset_s=0.2,
)


def crop_box(image, box):
    left, top, right, bottom = box.round().astype(int)
    return image[top:bottom, left:right]


def test_nadir_image_has_north_up_and_east_right():
    to_image = CameraPose(0, 0, THERMAL.matrix[0, 0] / 10).compute_ground_to_image(THERMAL)
    assert homography.transform_points(to_image, np.array([1, 2])) == pytest.approx([330, 236])


def test_to_degrees_matches_geodesic():
    bearing, _, distance_m = WGS84.inv(
        *geometry.to_degrees(0, 0)[::-1], *geometry.to_degrees(300, 400)[::-1]
    )
    assert (bearing, distance_m) == pytest.approx((np.degrees(np.arctan2(3, 4)), 500), abs=0.02)


@pytest.mark.parametrize("camera", ["thermal", "visible"])
def test_truth_boxes_match_rendered_pixels(camera):
    empty = replace(FLIGHT)
    object.__setattr__(empty, "_environment", FLIGHT._environment)
    object.__setattr__(empty, "people", ())
    difference = cv2.absdiff(FLIGHT.render_image(camera, 5), empty.render_image(camera, 5))
    drawn = (np.atleast_3d(difference).max(2) > 8).astype(np.uint8)
    truth = FLIGHT.truth(camera).select_frame(5).boxes
    assert (
        len(truth) == 2 and sum(crop_box(drawn, box).sum() for box in truth) >= 0.97 * drawn.sum()
    )
    for box in truth:
        assert cv2.boundingRect(crop_box(drawn, box))[2:] == pytest.approx(
            boxes.get_sizes(box), abs=4
        )
        assert 12 <= boxes.get_sizes(box).max() <= 28


def test_rig_and_time_offset_match_rendering():
    pair = next(p for p in FLIGHT.frames() if p.thermal and p.thermal.number == 7)
    assert pair.visible.time_s == pytest.approx(pair.thermal.time_s + 0.2)
    thermal = boxes.get_centers(FLIGHT.truth("thermal").select_frame(7).boxes)
    visible = boxes.get_centers(FLIGHT.truth("visible").select_frame(pair.visible.number).boxes)
    mapped = homography.transform_points(pair.rig.thermal_to_visible, thermal)
    assert mapped == pytest.approx(visible, abs=0.5)


def test_each_condition_degrades_one_camera():
    def measure_contrasts(condition):
        flight = replace(FLIGHT, conditions=((0, DAY), (-2, condition)))
        box = flight.truth().select_frame(1).boxes[0]
        person = crop_box(flight.render_image("thermal", 1), box)
        detail = cv2.Laplacian(
            cv2.blur(flight.render_frame("visible", 1).grey, (9, 9)), cv2.CV_32F, ksize=7
        )
        return np.percentile(person, 92) - np.median(person), detail.std()

    (thermal_contrast, visible_detail), hot, night, smoke = map(
        measure_contrasts, (DAY, HOT_DAY, NIGHT, SMOKE)
    )
    assert hot[0] < 0.5 * thermal_contrast and hot[1] == visible_detail
    assert all(
        contrast > 0.7 * thermal_contrast and detail < 0.3 * visible_detail
        for contrast, detail in (night, smoke)
    )


def test_freeze_blur_and_logo_are_rendered():
    flight = replace(FLIGHT, freezes=((0.1, 0.2),), blurs=((0.3, 0.35),), logo=True)
    images = {number: flight.render_image("thermal", number) for number in (3, 4, 6, 7, 11)}
    assert np.array_equal(images[4], images[6])
    assert not np.array_equal(images[6], images[7])
    assert np.array_equal(
        flight.truth().select_frame(4).boxes, flight.truth().select_frame(6).boxes
    )
    edges = {n: np.abs(np.diff(cv2.blur(p, (3, 3)).astype(int))).mean() for n, p in images.items()}
    assert edges[11] < 0.7 * edges[7]
    assert all(image[30, 594] == 240 for image in images.values())


def test_predefined_scenes_have_documented_properties():
    assert 13 <= scene("glimpse").truth().scores.sum() <= 16
    assert boxes.get_centers(scene("orbit").truth().boxes) == pytest.approx(
        np.tile([320, 256], (240, 1)), abs=3
    )
    hidden = scene("hiding").truth().scores == 0
    assert 30 < hidden.sum() < 90 and not hidden[:30].any() and not hidden[-30:].any()
    crossing = scene("crossing").truth().select_frame(121).boxes
    assert boxes.compute_iou(crossing, crossing)[0, 1] > 0.3


def test_telemetry_errors_are_mostly_a_bias():
    flight = replace(FLIGHT, telemetry=REALISTIC)
    errors = [
        flight.get_recorded_pose("thermal", n).yaw_deg
        - FLIGHT.get_recorded_pose("thermal", n).yaw_deg
        for n in range(1, 19)
    ]
    assert 0 < np.std(errors) < 0.4 < abs(np.mean(errors))
    assert replace(FLIGHT, telemetry=None).render_frame("thermal", 1).pose is None


def test_written_files_are_discoverable_and_geolocate_correctly(tmp_path):
    flight = replace(FLIGHT, slope=(0.1, -0.05))
    files = flight.write(tmp_path / "card")
    flight.write_terrain(tmp_path / "hill.tif")
    (recording,) = discover_recordings([files.directory], None, None, None, Settings()).recordings
    locator = Locator(Terrain.open(tmp_path / "hill.tif"))
    people = json.loads(files.positions_path.read_text())["people"]
    for camera, source in ("thermal", recording.thermal), ("visible", recording.visible):
        frames = list(source.read_frames())
        assert len(frames) == len(flight.get_frame_numbers(camera))
        assert cv2.absdiff(frames[9].grey, flight.render_frame(camera, 10).grey).mean() < 4
        truth = read_mot(files.get_truth_path(camera)).select_frame(10)
        for person_id, center in zip(truth.ids, boxes.get_centers(truth.boxes), strict=True):
            position = locator.locate(frames[9].pose, frames[9].size, center)
            ((_, latitude, longitude),) = people[str(person_id)]
            assert WGS84.inv(longitude, latitude, position.longitude, position.latitude)[2] < 0.5
