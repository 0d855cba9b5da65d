"""Clustering of tracks into people, and their paths."""

from dataclasses import replace

import pytest
from results.synthetic import FlightPass, get_offset_m, list_track_numbers, make_recording

from warmtrace.core.settings import Settings
from warmtrace.export.outputs import write_outputs
from warmtrace.results.editing import actions
from warmtrace.results.ingest.store import SearchStore
from warmtrace.storage.database import Database


def record_passes(directory, *passes):
    for index, flight_pass in enumerate(passes):
        flight_pass.record_run(directory, f"pass {index}")
    return write_outputs(directory)


@pytest.mark.parametrize("stills", [False, True])
def test_ground_patches_separate_neighbors_when_bias_equals_spacing(tmp_path, stills):
    first = FlightPass({1: (0, 0), 2: (5, 0)}, stills=stills)
    second = FlightPass({2: (5, 0), 3: (10, 0)}, 6, (-5, 0), height_m=64, yaw_deg=5, stills=stills)
    search = record_passes(tmp_path, first, second)
    assert list_track_numbers(search) == [[1], [2, 2], [3]]
    alone = record_passes(tmp_path / "alone", first).people
    assert min(p.error_m for p in search.people) > 0.9 * min(p.error_m for p in alone)


def test_people_at_one_biased_position_are_not_merged(tmp_path):
    search = record_passes(
        tmp_path, FlightPass({1: (0, 0)}), FlightPass({2: (5, 0)}, bias_m=(-5, 0))
    )
    assert list_track_numbers(search) == [[1], [2]]


def test_ambiguous_pair_on_plain_ground_is_linked(tmp_path):
    first = FlightPass({1: (0, 0), 2: (5, 0)}, is_textureless=True)
    search = record_passes(
        tmp_path, first, FlightPass({2: (5, 0), 3: (10, 0)}, bias_m=(-5, 0), is_textureless=True)
    )
    assert {p.id: p.linked for p in search.people} == {1: (3,), 2: (4,), 3: (1,), 4: (2,)}


def test_isolated_tracks_at_one_position_on_plain_ground_are_merged(tmp_path):
    lone = FlightPass({1: (0, 0)}, is_textureless=True)
    assert list_track_numbers(record_passes(tmp_path, lone, replace(lone, east_m=8))) == [[1, 1]]


def test_covisible_tracks_are_not_merged_transitively(tmp_path):
    search = record_passes(
        tmp_path, FlightPass({1: (0, 0), 2: (0.7, 0)}), FlightPass({3: (0.2, 0)})
    )
    assert sorted(map(len, list_track_numbers(search))) == [1, 2] and [
        1,
        2,
    ] not in list_track_numbers(search)


def test_second_pass_shares_id_in_mot_file(tmp_path):
    with SearchStore.open(tmp_path, Settings()) as store:
        recorder = store.begin_run(make_recording(), "clip")
    for flight_pass in FlightPass({1: (0, 0)}), FlightPass({2: (0, 0)}, 9, (3, -2), start_s=60):
        for pair, tracks in flight_pass.generate_pairs():
            recorder.add_frame(pair, tracks)
    recorder.finish_run(True)
    (person,) = write_outputs(tmp_path).people
    assert (person.first_seen_s, person.last_seen_s) == (0, 64)
    assert person.last_seen_at == "2025-06-12T14:01:04"
    rows = (tmp_path / "tracks" / "clip.thermal.txt").read_text().split()
    assert len(rows) == 18 and {row.split(",")[1] for row in rows} == {"1"}


@pytest.mark.parametrize(
    ("score", "statuses"), [(0.4, ["rejected"]), (0.9, ["likely", "rejected"])]
)
def test_rejection_applies_to_new_track_unless_score_is_much_higher(tmp_path, score, statuses):
    record_passes(tmp_path, FlightPass({1: (0, 0)}, score=0.3))
    with Database(tmp_path) as db:
        actions.set_verdicts(db, "", [1], "rejected")
    FlightPass({1: (0, 0)}, 5, score=score).record_run(tmp_path, "later")
    people = write_outputs(tmp_path).people
    assert [person.status for person in people] == statuses and people[-1].id == 1


def test_moving_track_has_path_and_last_position(tmp_path):
    (person,) = record_passes(tmp_path, FlightPass({1: lambda s: (-1.5 * s, 0)})).people
    assert person.location.speed_m_s == pytest.approx(1.5, abs=0.05)
    assert person.location.heading_deg == 270 and len(person.location.path) >= 3
    assert get_offset_m(person) == pytest.approx((-6, 0), abs=0.2)


def test_height_and_yaw_bias_do_not_cause_false_motion(tmp_path):
    (person,) = record_passes(
        tmp_path, FlightPass({1: (0, 0)}, height_m=70, yaw_deg=4, speed_m_s=9)
    ).people
    assert (person.location.path, person.location.speed_m_s) == ((), None)


def test_track_on_extrapolated_path_is_linked(tmp_path):
    with SearchStore.open(tmp_path, Settings()) as store:
        recorder = store.begin_run(make_recording(), "clip")
    first, later = {1: lambda s: (1.5 * s, 0)}, {2: lambda s: (45 + 1.5 * s, 0)}
    for flight_pass in FlightPass(first), FlightPass(later, 45, start_s=30):
        for pair, tracks in flight_pass.generate_pairs():
            recorder.add_frame(pair, tracks)
    recorder.finish_run(True)
    assert [person.linked for person in write_outputs(tmp_path).people] == [(2,), (1,)]


def test_low_score_duplicate_does_not_displace_main_track(tmp_path):
    FlightPass({1: (0, 0)}).record_run(tmp_path, "first")
    with SearchStore.open(tmp_path, Settings()) as store:
        recorder = store.begin_run(make_recording(), "clip")
    for pair, (main, extra) in FlightPass({1: (0.3, 0), 2: (0, 0)}).generate_pairs():
        recorder.add_frame(pair, [main, replace(extra, score=0.1)])
    recorder.finish_run(True)
    assert list_track_numbers(write_outputs(tmp_path)) == [[1, 1], [2]]


@pytest.mark.parametrize(
    ("first", "second", "entry_count"),
    [(None, "red", 2), ("red", "blue", 2), ("red", "red", 1)],
)
def test_clue_merges_only_with_clue_of_same_color(tmp_path, first, second, entry_count):
    for index, color in enumerate((first, second)):
        with SearchStore.open(tmp_path, Settings()) as store:
            recorder = store.begin_run(make_recording(f"{index}"), f"{index}")
        for pair, (track,) in FlightPass({1: (0, 0)}, score=0.4).generate_pairs():
            recorder.add_frame(pair, [replace(track, is_clue=bool(color), color=color)])
        recorder.finish_run(True)
    assert len(write_outputs(tmp_path).people) == entry_count


def test_underestimated_height_in_hover_does_not_merge_neighbors(tmp_path):
    hover = FlightPass({1: (0, 0)}, height_m=10, speed_m_s=0)
    search = record_passes(tmp_path, hover, replace(hover, people={2: (4, 0)}))
    assert list_track_numbers(search) == [[1], [2]]
