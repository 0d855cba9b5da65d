"""The tracker, with a scripted detector of bright spots on moving ground."""

import cv2
import numpy as np
import pytest

from warmtrace import InputError, Pipeline
from warmtrace.lab.simulate.texture import generate_ground_texture

FPS = 20
GROUND = generate_ground_texture(np.random.default_rng(3), (300, 1100), 8, 0, 0).thermal


def run_flight(get_people, duration_s, get_pan=lambda t: 20 * t, overlays=(), fps=FPS):
    """Return (camera x, tracks) for each frame.

    `get_people` maps a time to (x, y, score) on the ground; `overlays` are in image pixels.
    """
    rows, rng, history = [], np.random.default_rng(0), []
    pipeline = Pipeline(detector=lambda _: ([row[:4] for row in rows], [row[4] for row in rows]))
    for index in range(int(duration_s * fps)):
        time_s = index / fps
        left = round(get_pan(time_s))
        image = cv2.add(GROUND[:256, left : left + 320], rng.integers(0, 5, (256, 320), np.uint8))
        spots = [(x - left, y, score) for x, y, score in get_people(time_s)] + list(overlays)
        rows[:] = [(x - 4, y - 8, x + 4, y + 8, score) for x, y, score in spots if 0 <= x < 320]
        for x, y, _ in spots:
            cv2.ellipse(image, (round(x), round(y)), (3, 7), 0, 0, 360, 230, -1)
        history.append((left, pipeline.update(time_s, thermal=image)))
    return history


def get_final_reports(history):
    return {track.id: track for _, tracks in history for track in tracks}


def get_ground_x(history, frame_index, track_id):
    left, tracks = history[frame_index]
    (box,) = [track.thermal_box for track in tracks if track.id == track_id]
    return left + (box[0] + box[2]) / 2


def pan_out_and_back(time_s):
    return 700 * np.sin(np.pi * time_s / 20) ** 2


def test_crossing_people_keep_their_ids():
    history = run_flight(lambda t: [(150 + 15 * t, 120, 0.8), (240 - 15 * t, 122, 0.8)], 6)
    assert sorted(get_final_reports(history)) == [1, 2]
    assert get_ground_x(history, -1, 1) == pytest.approx(239, abs=3)
    assert get_ground_x(history, -1, 2) == pytest.approx(151, abs=3)


def test_template_matching_measures_between_key_frames():
    history = run_flight(lambda t: [(150 + 12 * t, 120, 0.8)], 2)
    assert {tracks[0].state for _, tracks in history} == {"detected", "followed"}
    for index in range(len(history)):
        assert get_ground_x(history, index, 1) == pytest.approx(150 + 12 * index / FPS, abs=1.5)


def test_occluded_walker_coasts_and_keeps_their_id():
    history = run_flight(lambda t: [] if 2 < t < 4 else [(150 + 12 * t, 120, 0.8)], 5)
    assert list(get_final_reports(history)) == [1]
    assert history[3 * FPS][1][0].state == "coasting"


def test_person_briefly_out_of_view_keeps_their_id():
    history = run_flight(lambda t: [(60, 120, 0.8)], 6, lambda t: 150 * np.sin(np.pi * t / 6) ** 2)
    assert history[3 * FPS][1] == []
    assert [track.id for track in history[-1][1]] == [1]


def test_adjacent_people_keep_their_ids_through_fast_pans_at_5_fps():
    people = [(200, 120, 0.8), (209, 122, 0.7)]
    history = run_flight(lambda t: people, 6, lambda t: 90 - 90 * np.cos(3 * t), fps=5)
    assert sorted(get_final_reports(history)) == [1, 2]
    assert get_ground_x(history, -1, 1) == pytest.approx(200, abs=2)


def test_stationary_objects_are_reidentified_after_their_tracks_expired():
    objects = [(100, 120, 0.8), (112, 124, 0.8), (150, 60, 0.35)]
    history = run_flight(lambda t: objects, 20, pan_out_and_back, fps=10)
    reports = get_final_reports(history)
    assert sorted(track.id for track in reports.values() if not track.withdrawn) == [1, 2, 3]
    assert sorted(track.same_as for track in reports.values() if track.withdrawn) == [1, 2, 3]
    assert [round(get_ground_x(history, -1, id_)) for id_ in (1, 2, 3)] == [100, 112, 150]


def test_person_near_an_expired_track_is_a_new_person():
    history = run_flight(
        lambda t: [(100 if t < 10 else 116, 120, 0.8)], 20, pan_out_and_back, fps=10
    )
    assert [track.withdrawn for track in get_final_reports(history).values()] == [False, False]


def test_distant_person_does_not_inherit_a_lost_id():
    history = run_flight(lambda t: [(150, 60, 0.8)] if t < 2 else [(200, 190, 0.8)], 4)
    assert sorted(get_final_reports(history)) == [1, 2]


def test_persistent_low_score_outranks_a_single_high_score():
    history = run_flight(lambda t: [(150, 60, 0.35)] + [(200, 190, 0.99)] * (t == 0), 2)
    persistent, single = get_final_reports(history).values()
    assert persistent.score > single.score
    assert single.tier == "possible"


def test_stationary_and_walking_people_score_the_same():
    history = run_flight(lambda t: [(150, 60, 0.7), (150 + 12 * t, 190, 0.7)], 3)
    stationary, walking = get_final_reports(history).values()
    assert stationary.score == pytest.approx(walking.score)
    assert stationary.tier == "likely"


def test_logo_is_an_overlay_and_a_followed_person_is_not():
    def get_people(t):
        return [(160 + 30 * t + 1.5 * np.sin(2 * t), 128 + 1.5 * np.sin(3 * t), 0.8)]

    history = run_flight(get_people, 5, lambda t: 30 * t, [(290, 30, 0.9)])
    person, logo = get_final_reports(history).values()
    assert (person.overlay, person.tier, logo.overlay) == (False, "likely", True)


def test_person_under_a_hovering_camera_is_not_an_overlay():
    (person,) = get_final_reports(run_flight(lambda t: [(160, 128, 0.8)], 4, lambda t: 0)).values()
    assert (person.overlay, person.tier) == (False, "likely")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time_s": 2}, "give a thermal"),
        ({"time_s": 0.5, "thermal": GROUND}, "must not decrease"),
        ({"time_s": float("nan"), "thermal": GROUND}, "must not decrease"),
        ({"time_s": 2, "thermal": np.zeros(9)}, "shape"),
        ({"time_s": 2, "visible": np.zeros((9, 9, 3))}, "uint8"),
    ],
)
def test_invalid_frames_are_refused(arguments, message):
    pipeline = Pipeline(detector=lambda _: ([], []))
    pipeline.update(1.0, thermal=GROUND)
    with pytest.raises(InputError, match=message):
        pipeline.update(**arguments)


def test_clutter_does_not_sustain_the_track_of_a_person_who_left():
    def get_people(t):
        return [(150, 120, 0.9 if t < 2 else 0.35 if t % 2 < 0.3 else 0.1)]

    history = run_flight(get_people, 12, lambda t: 2 * t)
    assert history[2 * FPS][1][0].tier == "likely"
    assert all(track.tier == "possible" for track in history[-1][1])


def test_duplicate_tracks_of_one_person_are_merged():
    def get_people(t):
        # One displaced box starts a second track; both then converge on the person.
        return [(150, 120, 0.4)] if t < 0.5 else [(162 if t < 0.65 else 155, 120, 0.6)]

    kept, duplicate = get_final_reports(run_flight(get_people, 3)).values()
    assert (kept.tier, kept.withdrawn, duplicate.same_as) == ("likely", False, kept.id)


def test_low_score_person_overlapping_a_high_score_one_stays_separate():
    tracks = get_final_reports(run_flight(lambda t: [(150, 120, 0.9), (153, 121, 0.46)], 3))
    assert [track.withdrawn for track in tracks.values()] == [False, False]
