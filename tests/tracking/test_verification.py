"""Scheduling and verification, with scripted networks on synthetic bright spots."""

import threading

import cv2
import numpy as np
import pytest

from warmtrace import Detections, Pipeline
from warmtrace.detection import detector
from warmtrace.detection.loading import Networks
from warmtrace.lab.simulate.texture import generate_ground_texture

FPS = 20
GROUND = generate_ground_texture(np.random.default_rng(3), (512, 2000), 8, 0, 0).thermal.clip(
    0, 150
)
PERSON_LEVEL, ROCK_LEVEL = 250, 220


class SpotProposals:
    """Proposes every bright spot with one score."""

    def __init__(self):
        self.score, self.scan_count = 0.45, 0

    def detect_crops(self, crops):
        return [self._detect_spots(crop) for crop in crops]

    def detect_tile(self, image, core, scales, index):
        self.scan_count += index == 0
        return self._detect_spots(image)[: None if index == 0 else 0]

    def _detect_spots(self, image):
        stats = cv2.connectedComponentsWithStats(np.uint8(image > 190))[2][1:].astype(float)
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        return Detections(boxes, np.full(len(boxes), self.score))


class LevelVerifier:
    """Accepts the spots of `PERSON_LEVEL`."""

    def __init__(self):
        self.call_count, self.may_run = 0, threading.Event()
        self.may_run.set()

    def extract_crop(self, image, box):
        return image[int(box[[1, 3]].mean()), int(box[[0, 2]].mean())]

    def verify(self, crops):
        assert self.may_run.wait(30)
        self.call_count += len(crops)
        return np.where(np.array(crops) == PERSON_LEVEL, 2.0, -10.0), None


@pytest.fixture
def networks(monkeypatch):
    scripted = Networks(SpotProposals(), LevelVerifier())
    monkeypatch.setattr(detector, "load_networks", lambda *arguments: scripted)
    return scripted


def run_flight(pipeline, get_spots, duration_s, speed_px_s=20):
    """`get_spots` maps a time to (x, y, gray level) on the ground. Return each frame's tracks."""
    history = []
    for index in range(round(duration_s * FPS)):
        time_s = index / FPS
        left = round(speed_px_s * time_s)
        image = GROUND[:, left : left + 640].copy()
        for x, y, level in get_spots(time_s):
            cv2.ellipse(image, (x - left, y), (4, 8), 0, 0, 360, level, -1)
        history.append(pipeline.update(time_s, thermal=image))
    return history


def get_final_reports(history):
    return list({track.id: track for tracks in history for track in tracks}.values())


def test_verifier_separates_a_person_from_a_rock_with_a_few_views(networks):
    spots = [(300, 100, PERSON_LEVEL), (400, 300, ROCK_LEVEL)]
    history = run_flight(Pipeline(), lambda _: spots, 5)
    person, rock = get_final_reports(history)
    assert person.tier == "likely" and rock.score < 0.1
    assert history[int(0.6 * FPS)][0].tier == "likely"
    assert all(tracks[1].tier == "possible" for tracks in history)
    assert 2 <= networks.verifier.call_count <= 5


def test_track_too_weak_to_be_listed_is_not_verified(networks):
    networks.proposal.score = 0.16
    history = run_flight(Pipeline(), lambda t: [(300, 100, ROCK_LEVEL)] * (t == 0), 2)
    assert len(get_final_reports(history)) == 1
    assert networks.verifier.call_count == 0


def test_finish_verifies_a_track_from_the_last_frames(networks):
    pipeline = Pipeline()
    (pending,) = run_flight(pipeline, lambda _: [(300, 100, PERSON_LEVEL)], 0.25)[-1]
    (final,) = pipeline.finish()
    assert (pending.tier, final.tier) == ("possible", "likely")
    assert (final.id, final.thermal_box) == (pending.id, None)
    assert pipeline.finish() == []


def test_score_is_reported_after_the_track_has_left_the_view(networks):
    history = run_flight(Pipeline(), lambda _: [(50, 100, PERSON_LEVEL)], 1, speed_px_s=200)
    (final,) = get_final_reports(history)
    assert (final.tier, final.thermal_box, final.state) == ("likely", None, "coasting")


def test_live_updates_do_not_wait_for_the_verifier(networks):
    networks.verifier.may_run.clear()
    pipeline = Pipeline(live=True)
    (pending,) = run_flight(pipeline, lambda _: [(300, 100, PERSON_LEVEL)], 1)[-1]
    assert (pending.tier, networks.verifier.call_count) == ("possible", 0)
    networks.verifier.may_run.set()
    assert [track.tier for track in pipeline.finish()] == ["likely"]


def test_scan_rate_follows_new_ground(networks):
    scan_counts = []
    for speed_px_s in 20, 640:
        networks.proposal.scan_count = 0
        run_flight(Pipeline(), lambda _: [], 2, speed_px_s)
        scan_counts.append(networks.proposal.scan_count)
    assert 3 <= scan_counts[0] <= 4 and 7 <= scan_counts[1] <= 9
