"""A caller's own frames and poses: positions from `Pipeline.update`, and `SearchSession`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from warmtrace import InputError, Pipeline, Pose, SearchSession
from warmtrace.lab.simulate.scenes import scene
from warmtrace.locate.geodesy import degrees_to_meters

FLIGHT = scene("crossing", visible=None, duration_s=1.5)
UNIX_TIME_S = 1.8e9
IMAGE = np.random.default_rng(0).integers(0, 255, (64, 80), np.uint8)


@pytest.fixture(scope="module")
def frames():
    return list(FLIGHT.source("thermal").read_frames())[::3]


class TruthDetector:
    """Returns the true boxes of the frame whose number was set last."""

    def __init__(self):
        self.frame_number, self._truth = 1, FLIGHT.truth()

    def __call__(self, image):
        boxes = self._truth.select_frame(self.frame_number).boxes
        return boxes, [0.9] * len(boxes)


def feed_frames(target, detector, frames, start_s=0.0):
    for frame in frames:
        detector.frame_number = frame.number
        tracks = target.update(start_s + frame.time_s, thermal=frame.grey, pose=frame.pose)
    return tracks


def detect_nothing(image):
    return [], []


def test_update_returns_positions_within_their_error_radius(frames):
    detector = TruthDetector()
    tracks = feed_frames(Pipeline(detector=detector), detector, frames)
    expected = FLIGHT.positions(frames[-1].time_s).values()
    assert len(tracks) >= 2
    for track in tracks:
        offsets = [degrees_to_meters(track.latitude, track.longitude, *true) for true in expected]
        assert np.linalg.norm(offsets, axis=1).min() < min(track.error_m, 5)


def test_update_without_a_pose_returns_no_position(frames):
    detector = TruthDetector()
    tracks = feed_frames(Pipeline(detector=detector), detector, [replace(frames[0], pose=None)])
    assert {(track.latitude, track.error_m) for track in tracks} == {(None, None)}


@pytest.mark.parametrize("times", [[0, 33, 67, 100], [5000, 5200, 5400, 5600], [1.8e12]])
def test_times_in_milliseconds_are_refused(times):
    pipeline = Pipeline(detector=detect_nothing)
    for time_s in times[:-1]:
        pipeline.update(time_s, thermal=IMAGE)
    with pytest.raises(InputError, match=f"time_s must be in seconds, got {times[-1]}"):
        pipeline.update(times[-1], thermal=IMAGE)


def test_pauses_in_the_footage_are_accepted():
    pipeline = Pipeline(detector=detect_nothing)
    for time_s in [0, 60, *np.arange(61, 64, 0.1), 100, 200, 300, 400]:
        pipeline.update(UNIX_TIME_S + time_s, thermal=IMAGE)
    assert pipeline.last_pair.thermal.number == 36


def test_mavlink_integer_degrees_are_refused():
    with pytest.raises(InputError, match="465000000"):
        Pipeline().update(0, thermal=IMAGE, pose=Pose(465000000, 83000000))


@pytest.mark.parametrize(("key", "dtype"), [("thermal", np.uint8), ("thermal_raw", np.uint16)])
def test_custom_detector_chooses_its_thermal_input(key, dtype):
    received, raw = [], IMAGE.astype(np.uint16) + 7000

    def record_image(image):
        received.append(image)
        return [], []

    Pipeline(detector={key: record_image}).update(0, thermal=raw)
    assert received[0].dtype == dtype
    assert np.array_equal(received[0], raw) == (key == "thermal_raw")


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        ({"infrared": detect_nothing}, "'infrared'"),
        ({"thermal": detect_nothing, "thermal_raw": detect_nothing}, "only one"),
        ("yolo.pt", "must be a function"),
        (lambda _: None, "must return"),
        (lambda _: ([[1, 2, 3, 4]], [87]), "from 0 to 1, got 87"),
        (lambda _: ([[50, 50, 8, 16]], [0.9]), "left, top, right, bottom"),
    ],
)
def test_invalid_custom_detector_is_refused(detector, message):
    with pytest.raises(InputError, match=message):
        Pipeline(detector=detector).update(0, thermal=IMAGE)


def test_session_writes_people_coverage_and_alerts(frames, tmp_path):
    detector, alerts = TruthDetector(), tmp_path / "alerts.jsonl"
    with SearchSession(tmp_path / "out", name="one", detector=detector, alerts=alerts) as session:
        track_count = len(feed_frames(session, detector, frames, UNIX_TIME_S))
    people = session.close().people
    assert [(p.tier, p.first_seen_s) for p in people] == [("likely", 0)] * track_count
    assert all(person.latitude is not None for person in people)
    alerted_ids = {json.loads(line)["id"] for line in alerts.read_text().splitlines()}
    assert alerted_ids == {person.id for person in people}
    assert json.loads((tmp_path / "out" / "coverage.geojson").read_bytes())["features"]
    assert (tmp_path / "out" / "tracks" / "one.thermal.txt").stat().st_size


def test_exception_in_the_callers_loop_keeps_the_results(frames, tmp_path):
    detector = TruthDetector()
    with (
        pytest.raises(OSError, match="link"),
        SearchSession(tmp_path, detector=detector) as session,
    ):
        feed_frames(session, detector, frames)
        raise OSError("link lost")
    search = session.close()
    assert len(search.people) >= 2
    assert "link lost" in search.errors[0]
    with pytest.raises(InputError, match="closed"):
        session.update(9, thermal=IMAGE)


def test_camera_that_starts_late_must_be_declared(tmp_path):
    with SearchSession(tmp_path, detector=detect_nothing) as session:
        session.update(0, thermal=IMAGE)
        with pytest.raises(InputError, match="cameras="):
            session.update(0.1, visible=IMAGE)
    cameras = ["thermal", "visible"]
    with SearchSession(tmp_path, name="two", cameras=cameras, detector=detect_nothing) as session:
        session.update(0, thermal=IMAGE)
        session.update(0.1, visible=IMAGE)
    assert (tmp_path / "tracks" / "two.visible.txt").exists()
