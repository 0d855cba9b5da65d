"""Announcements, retractions and TAK markers of a live run."""

import json
import socket
import time
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from results.synthetic import begin_run, make_recording

from warmtrace.alerts.dispatcher import AlertDispatcher
from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.pose import Lens, Pose
from warmtrace.results.editing.actions import set_verdicts
from warmtrace.storage.database import Database

POSE = Pose(47.5, 11.25, 50, None, 0, -90, 0, Lens.from_35mm(40))
NOISE = np.random.default_rng(0).integers(0, 256, (512, 640, 3), np.uint8)  # incompressible
FPS = 4
TIMEOUT_S = 60


@pytest.fixture(autouse=True)
def shorten_poll_interval(monkeypatch):
    monkeypatch.setattr("warmtrace.alerts.dispatcher._POLL_INTERVAL_S", 0.02)
    monkeypatch.setattr("warmtrace.alerts.dispatcher._MAX_DUTY_CYCLE", 1)


class LiveRun:
    """Feeds scripted tracks through a real recorder into the dispatcher."""

    def __init__(self, directory, cot_url=None):
        self.directory, self.frame_count = directory, 0
        self.recorder = begin_run(directory, make_recording("live", ("thermal", "visible"), True))
        self.dispatcher = AlertDispatcher(directory / "alerts.jsonl", cot_url, lambda text: None)

    def report_tracks(self, *tracks, duration_s=1 / FPS):
        for _ in range(round(FPS * duration_s)):
            self.frame_count += 1
            frame = Frame.from_bgr(self.frame_count / FPS, self.frame_count, NOISE, POSE)
            pair = FramePair(frame.time_s, frame, frame)
            self.recorder.add_frame(pair, tracks)
            self.dispatcher.process_tracks(self.directory, self.recorder, pair, tracks)
        self.recorder.flush()

    def read_lines(self):
        return (self.directory / "alerts.jsonl").read_text().split("\n")[:-1]

    def wait_for_alert(self, count):
        deadline_s = time.monotonic() + TIMEOUT_S
        while len(lines := self.read_lines()) < count:
            assert time.monotonic() < deadline_s, f"expected {count} alerts, got {len(lines)}"
            time.sleep(0.01)
        return json.loads(lines[count - 1])

    def finish_run(self):
        self.recorder.finish_run(True)
        self.dispatcher.close()
        return [json.loads(line) for line in self.read_lines()]


def make_track(track_id, score, x, size=20, **overrides):
    box = (x, 200, x + size, 200 + size)
    return Track(track_id, score, "detected", box, box, ("thermal",), score, **overrides)


def make_late_report(track_id, score, **overrides):
    return Track(track_id, score, "coasting", seen_by=("thermal",), **overrides)


def test_likely_and_persistent_possible_tracks_are_announced(tmp_path, capsys):
    run = LiveRun(tmp_path)
    run.report_tracks(make_track(1, 0.3, 100), duration_s=1)
    tracks = [make_track(2, 0.3, 200), make_track(3, 0.9, 300, 90), make_track(5, 0.01, 20)]
    run.report_tracks(*tracks, make_track(4, 0.9, 500, overlay=True), duration_s=3)
    alerts = run.finish_run()
    assert sorted(alert["tier"] for alert in alerts) == ["likely", "possible"]
    assert max(map(len, run.read_lines())) < 20_000
    assert set(alerts[0]["crops"]) == {"thermal", "visible"}
    assert capsys.readouterr().out.count("ALERT") == 1
    assert run.dispatcher.person_ids.keys() == {1, 2, 3}


def test_track_that_becomes_likely_is_announced_as_likely_once(tmp_path):
    run = LiveRun(tmp_path)
    for score, alert_count in ((0.3, 1), (0.8, 2), (0.3, 2), (0.9, 2)):
        run.report_tracks(make_track(1, score, 100), duration_s=2.5)
        run.wait_for_alert(alert_count)
    assert [alert["tier"] for alert in run.finish_run()] == ["possible", "likely"]


def test_track_verified_after_leaving_the_view_is_announced_with_crops(tmp_path):
    run = LiveRun(tmp_path)
    run.report_tracks(make_track(1, 0.2, 100))
    run.report_tracks(duration_s=5)
    run.report_tracks(make_late_report(1, 0.9))
    (alert,) = run.finish_run()
    assert (alert["event"], alert["tier"], len(alert["crops"])) == ("found", "likely", 2)


@pytest.mark.parametrize(
    ("last_report", "expected_reason"),
    [
        (make_late_report(2, 0.8, overlay=True), "not a person"),
        (make_late_report(2, 0.8, same_as=1), "the same as person 1"),
        (make_late_report(2, 0.01), "its score fell"),
    ],
)
def test_withdrawn_entry_is_retracted(tmp_path, capsys, last_report, expected_reason):
    run = LiveRun(tmp_path)
    run.report_tracks(make_track(1, 0.9, 100), make_track(2, 0.8, 400))
    run.wait_for_alert(2)
    run.report_tracks(last_report)
    (alert,) = run.finish_run()[2:]
    assert (alert["event"], alert["id"], alert["retraction_reason"]) == (
        "retracted",
        2,
        expected_reason,
    )
    assert capsys.readouterr().out.endswith(f"RETRACTED person 2: {expected_reason}\n")


def test_rejected_entry_is_retracted_and_announced_again_when_its_score_rises(tmp_path, capsys):
    run = LiveRun(tmp_path)
    run.report_tracks(make_track(1, 0.15, 100), duration_s=2.5)
    run.wait_for_alert(1)
    with Database(tmp_path) as db:
        set_verdicts(db, "A", [1], "rejected")
    assert run.wait_for_alert(2)["retraction_reason"] == "rejected by A"
    run.report_tracks(make_track(1, 0.74, 100))
    (alert,) = run.finish_run()[2:]
    assert (alert["event"], alert["tier"], alert["verdict"]) == ("found", "likely", None)
    assert "rejected earlier" in capsys.readouterr().out


def receive_event(connection):
    data = b""
    while not data.endswith(b"</event>"):
        data += connection.recv(1) or pytest.fail("the connection closed")
    return ElementTree.fromstring(data)


def test_marker_is_queued_while_disconnected_then_moves_and_expires(tmp_path):
    pytest.importorskip("pytak")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(TIMEOUT_S)
        run = LiveRun(tmp_path, f"tcp://127.0.0.1:{server.getsockname()[1]}")
        run.report_tracks(make_track(1, 0.9, 100))
        server.listen()
        with closing(server.accept()[0]) as connection:
            connection.settimeout(TIMEOUT_S)
            first_event = event = receive_event(connection)
            assert float(first_event.find("point").get("lon")) < POSE.longitude
            for x in range(100, 500, 10):
                run.report_tracks(track := make_track(1, 0.9, x))
            while float(event.find("point").get("lon")) < POSE.longitude:
                event = receive_event(connection)
                assert event.get("uid") == first_event.get("uid")
            run.report_tracks(replace(track, overlay=True))
            run.finish_run()
            while event.get("stale") > event.get("time"):
                event = receive_event(connection)
            assert event.get("uid") == first_event.get("uid")


@pytest.mark.parametrize("url", ["127.0.0.1:8087", "udp://", "udp://127.0.0.1", "log://stdout"])
def test_incomplete_cot_url_is_refused(url):
    with pytest.raises(InputError, match="HOST:PORT"):
        AlertDispatcher(None, url, print)
