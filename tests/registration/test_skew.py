import json

import cv2
import numpy as np
import pytest

from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.homography import make_translation, to_opencv
from warmtrace.core.rig import Rig
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.pairing import pair_frames
from warmtrace.lab.simulate.texture import generate_ground_texture
from warmtrace.registration.calibrate import calibrate_rig
from warmtrace.registration.geometry import compute_rig_distance_px, make_concentric_rig
from warmtrace.registration.monitor import RigMonitor

SIZES = ((400, 320), (640, 360))
RIG = make_concentric_rig(SIZES, 1.2)


def make_view(time_s, rotation_deg_s, zoom_per_s, speed_px_s):
    """From the ground to the thermal image. The camera hovers for the first second."""
    elapsed_s = max(time_s - 1, 0)
    rotation = cv2.getRotationMatrix2D((0, 0), rotation_deg_s * elapsed_s, zoom_per_s**elapsed_s)
    to_center = make_translation(-600 - speed_px_s * elapsed_s, -600)
    return make_translation(200, 160) @ np.vstack([rotation, (0, 0, 1)]) @ to_center


@pytest.mark.parametrize("skew_s", [0.09, -0.09])
@pytest.mark.parametrize(
    "rates", [(90, 1, 0), (0, 0.65, 0), (0, 1, 180)], ids=["turn", "climb", "pan"]
)
def test_skew_at_5_fps_is_corrected_and_is_not_a_zoom(rates, skew_s):
    texture = generate_ground_texture(np.random.default_rng(0), (1200, 1200), 6)
    visible_texture = cv2.cvtColor(texture.visible, cv2.COLOR_BGR2GRAY)
    rig_monitor = RigMonitor(RIG)
    for index in range(14):
        time_s = index / 5
        thermal_view = make_view(time_s, *rates)
        visible_view = RIG.thermal_to_visible @ make_view(time_s - skew_s, *rates)
        thermal = cv2.warpAffine(255 - texture.thermal, to_opencv(thermal_view)[:2], SIZES[0])
        visible = cv2.warpAffine(visible_texture, to_opencv(visible_view)[:2], SIZES[1])
        frames = Frame(time_s, index + 1, thermal), Frame(time_s, index + 1, visible)
        rig = rig_monitor.update(FramePair(time_s, *frames))
        if time_s > 1.3:
            expected = Rig(visible_view @ np.linalg.inv(thermal_view))
            assert compute_rig_distance_px(expected, RIG, SIZES) > 4
            assert compute_rig_distance_px(expected, rig, SIZES) < 1.5
    assert compute_rig_distance_px(RIG, rig_monitor.rig, SIZES) < 1
    assert rig_monitor.get_warnings() == []


def test_people_in_a_real_5_fps_flight_map_between_cameras(data):
    directory = data / "clips" / "wisard-erie"
    sources, centers = [], []
    for camera in "thermal", "visible":
        sources.append(open_source(directory / f"{camera}.mp4", camera))
        labels = json.loads((directory / f"{camera}.json").read_text())["annotations"]
        rows = np.array([[label["image_id"], *label["bbox"]] for label in labels])
        centers.append((rows[:, 0], rows[:, 1:3] + rows[:, 3:] / 2))
    calibration = calibrate_rig(*sources)
    rig_monitor, errors_px = RigMonitor(calibration.rig), []
    for pair in pair_frames(*(s.read_frames() for s in sources), calibration.time_offset_s):
        rig = rig_monitor.update(pair)
        if pair.thermal and pair.visible:
            thermal, visible = (
                points[numbers == frame.number]
                for (numbers, points), frame in zip(centers, pair.frames.values(), strict=True)
            )
            differences = rig.points_to_thermal(visible) - thermal[:, None]
            errors_px += np.linalg.norm(differences, axis=2).min(1).tolist()
    assert len(errors_px) > 200
    assert np.quantile(errors_px, 0.9) < 7.5  # 34 with a constant rig
    assert rig_monitor.get_warnings() == []
