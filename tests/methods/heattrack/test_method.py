"""The whole method, on small simulated flights."""

import json
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from warmtrace import Pipeline
from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.timer import StageTimer
from warmtrace.lab.evaluate.mot import MotTable
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.simulate.flight import Flight
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.people import make_walking_person
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.lab.train.heattrack.train import train_heattrack
from warmtrace.methods.heattrack.method import HeatTrack

FLIGHT = Flight(
    make_waypoint_route((0, look_at(0, 0, 0, 19, -45))),
    (
        make_walking_person((0, -3, 0), (4, 2.6, 0.2)),
        make_walking_person((0, 3, -0.2), (4, -2.6, 0.4)),
    ),
    duration_s=4,
    thermal=Optics((200, 150), 100, 10),
    visible=Optics((400, 300), 90, 10),
    shake_deg=0.4,
)


@cache
def render_pairs():
    return tuple(FLIGHT.frames())


def track_pairs(pairs, **settings):
    method = HeatTrack(HeatTrackSettings(**settings), StageTimer())
    return [method.update(pair) for pair in pairs]


def compute_idf1(results, camera="thermal"):
    truth = FLIGHT.truth(camera)
    actual = MotTable.from_tracks(enumerate(results, 1), camera)
    return score_tracks(truth[truth.frames <= len(results)], actual, 0.3).idf1


def make_blank(frame, level=0):
    return Frame(frame.time_s, frame.number, np.full_like(frame.grey, level))


def get_start_boxes(camera="thermal"):
    return tuple(map(tuple, FLIGHT.truth(camera).select_frame(1).boxes.tolist()))


def test_crossing_tracks_coast_and_keep_their_ids():
    results = track_pairs(render_pairs())
    assert min(compute_idf1(results), compute_idf1(results, "visible")) > 0.85
    likely = [[t for t in tracks if t.tier == "likely"] for tracks in results]
    assert [t.state for t in likely[21]] == ["coasting"] * 2
    assert [t.seen_by for t in likely[-1]] == [("thermal", "visible")] * 2
    assert not likely[0]  # one frame is not enough


@pytest.mark.parametrize("segmenter", ["hog", "threshold"])
def test_other_segmenters_track_people(segmenter):
    assert compute_idf1(track_pairs(render_pairs()[:12], segmenter=segmenter)) > 0.6


@pytest.mark.parametrize(
    ("transform", "camera"),
    [
        (lambda p: replace(p, visible=make_blank(p.visible)), "thermal"),
        (lambda p: replace(p, visible=None, rig=None), "thermal"),
        (lambda p: replace(p, thermal=make_blank(p.thermal, 90)), "visible"),
        (lambda p: replace(p, thermal=None, rig=None), "visible"),
        (lambda p: replace(p, visible=p.visible if p.visible.number % 2 else None), "thermal"),
        (lambda p: replace(p, rig=p.rig if p.time_s > 0.4 else None), "thermal"),
    ],
    ids=["black", "thermal alone", "flat thermal", "visible alone", "slower visible", "late rig"],
)
def test_tracking_survives_a_missing_or_blank_camera(transform, camera):
    # With thermal alone a track may stay below `likely`; this tests the association.
    results = track_pairs(map(transform, render_pairs()[:15]))
    if camera == "thermal":
        results[-1] = [replace(track, score=float(track.score > 0.35)) for track in results[-1]]
    assert compute_idf1(results, camera) > 0.75


@pytest.mark.parametrize("tracker", ["struck", "mil"])
def test_visible_tracker_takes_over_from_thermal(tracker):
    pairs = [
        p if p.time_s < 0.5 else replace(p, thermal=make_blank(p.thermal))
        for p in render_pairs()[:13]
    ]
    results = track_pairs(pairs, start_boxes=get_start_boxes()[:1], visible_tracker=tracker)
    assert [len(tracks) for tracks in results] == [1] * 13
    assert (results[4][0].state, results[-1][0].state) == ("detected", "followed")
    truth = FLIGHT.truth("visible").select_frame(13).boxes[:1]
    assert boxes.compute_iou(truth, np.array([results[-1][0].visible_box])) > 0.3


def test_histogram_gate_rejects_other_colors():
    def permute_channels(pair):
        bgr = pair.visible.color[..., [1, 2, 0]].copy()
        return replace(pair, visible=Frame.from_bgr(pair.time_s, pair.visible.number, bgr))

    pairs = [*render_pairs()[:4], permute_channels(render_pairs()[4])]
    assert track_pairs(pairs, start_boxes=get_start_boxes()[:1])[-1][0].state == "coasting"
    assert (
        track_pairs(pairs, start_boxes=get_start_boxes()[:1], histogram_gate=-1)[-1][0].state
        == "detected"
    )


def test_frames_without_a_homography_are_skipped():
    pairs = list(render_pairs()[:14])
    for i in (8, 9):
        pairs[i] = replace(
            pairs[i], thermal=make_blank(pairs[i].thermal), visible=make_blank(pairs[i].visible)
        )
    results = track_pairs(pairs)
    assert {t.state for t in results[9]} == {"coasting"}
    assert compute_idf1(results) > 0.8


def test_track_outside_the_view_is_unreported_and_keeps_its_id():
    waypoints = [(0, 0), (1.2, 0), (2.0, 8), (2.2, 8), (3.0, 0)]
    route = make_waypoint_route(*((t, look_at(east, 0, 0, 19, -45)) for t, east in waypoints))
    flight = replace(
        FLIGHT, route=route, people=(make_walking_person((0, -2, 0), (4, 1, 0)),), visible=None
    )
    ids = [[t.id for t in tracks if t.score > 0.25] for tracks in track_pairs(flight.frames())]
    assert ids[21] == []
    assert ids[11] == ids[-1] != []


def test_detect_uses_thermal_pixels_and_stills_get_new_ids():
    actual = Pipeline(Settings("heattrack")).detect_pair(render_pairs()[0])["thermal"]
    confident = actual.boxes[actual.scores >= 0.5]
    assert len(confident) == 2
    assert (boxes.compute_iou(np.array(get_start_boxes()), confident).max(axis=1) > 0.3).all()
    photo = replace(render_pairs()[0], thermal=replace(render_pairs()[0].thermal, is_still=True))
    first, second = ({t.id for t in ts if t.tier == "likely"} for ts in track_pairs([photo, photo]))
    assert len(first) == len(second) == len(first | second) / 2 == 2


def test_size_change_drops_start_boxes_with_a_warning(caplog):
    smaller = FramePair(0.1, Frame(0.1, 2, render_pairs()[1].thermal.grey[:100]))
    assert [
        len(tracks)
        for tracks in track_pairs([render_pairs()[0], smaller], start_boxes=get_start_boxes())
    ] == [2, 0]
    assert "no longer followed" in caplog.text


def test_start_box_is_read_from_a_settings_file(tmp_path):
    box = list(get_start_boxes("visible")[1])
    text = f'method = "heattrack"\n[heattrack]\nstart_camera = "visible"\nstart_boxes = [{box}]'
    (tmp_path / "s.toml").write_text(text)
    pipeline = Pipeline(Settings.read(tmp_path / "s.toml"))
    (track,) = pipeline.update(0.0, visible=render_pairs()[0].visible.color)
    assert (track.score, track.visible_box) == (1.0, pytest.approx(box))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"segmenter": "haar"}, "lbp, hog, threshold"),
        ({"start_boxes": ((50, 50, 10, 20),)}, "left, top, right, bottom"),
        ({"start_boxes": ((-np.inf, 0, np.inf, 20),)}, "left, top, right, bottom"),
        ({"start_boxes": ((500, 50, 510, 70),)}, "outside the thermal image"),
        ({"start_boxes": ((5, 5, 15, 25),), "start_camera": "visible"}, "start_camera"),
        ({"models": "nowhere"}, "warmtrace train"),
    ],
)
def test_invalid_settings_raise(settings, message):
    with pytest.raises(InputError, match=message):
        track_pairs([FramePair(time_s, render_pairs()[0].thermal) for time_s in (0, 3)], **settings)


def test_trained_models_detect_their_people(tmp_path):
    for camera in ("thermal", "visible"):
        images, labels, truth = [], [], FLIGHT.truth(camera)
        for n, pair in enumerate(render_pairs()[:16], 1):
            cv2.imwrite(str(tmp_path / f"{camera}{n}.png"), pair.frames[camera].color)
            images.append({"id": n, "file_name": f"{camera}{n}.png"})
            labels += [
                {"image_id": n, "bbox": b}
                for b in boxes.to_ltwh(truth.select_frame(n).boxes).tolist()
            ]
        (tmp_path / f"{camera}.json").write_text(
            json.dumps({"images": images, "annotations": labels})
        )
    out = tmp_path / "models"
    train_heattrack(
        [tmp_path / "thermal.json"], [tmp_path / "visible.json"], out, budget_fraction=0.02
    )
    assert len(list(out.glob("*.npz"))) == 4
    for segmenter in ("lbp", "hog"):
        settings = HeatTrackSettings(models=str(out), segmenter=segmenter)
        actual = HeatTrack(settings, StageTimer()).detect(render_pairs()[35])["thermal"]
        best = actual.boxes[[actual.scores.argmax()]]
        assert boxes.compute_iou(best, FLIGHT.truth().select_frame(36).boxes).max() > 0.3
