"""Searching into a results directory that already holds a search."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from footage.synthetic import (
    encode_video,
    truncate_file,
    write_bytes,
    write_image,
    write_subtitles,
)
from search.synthetic import RecordingProgress, detect_rectangles, render_views, run_search

import warmtrace
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.lab.simulate.scenes import scene
from warmtrace.results.editing import actions
from warmtrace.storage.database import Database
from warmtrace.storage.writer_lock import hold_writer_lock

# The second person enters the view in the second half of a video.
VIDEO_PEOPLE = [(100, 20), (270, 80)]


def write_flight(path, seed=0, frame_range=range(40)):
    views = render_views(seed, range(0, 160, 4), VIDEO_PEOPLE)
    return encode_video(path, [views[index] for index in frame_range], g="10")


def write_photos(directory, numbers):
    """Each photo shows other ground, and one person."""
    for number in numbers:
        (view,) = render_views(100 + number, [0], [(20 + 15 * number % 150, 15)])
        write_image(directory / f"DJI_{number:04}_T.JPG", view, Model="M3T")


def review_person(out, person_id, verdict):
    with Database(out) as db:
        actions.set_verdicts(db, "", [person_id], verdict)
        actions.add_note(db, "", person_id, f"note {person_id}")


def get_verdicts(search):
    return {person.id: (person.verdict, person.note) for person in search.people if person.verdict}


def get_ids(search):
    return sorted(person.id for person in search.people)


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    return tmp_path / "card"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_only_new_photos_and_their_neighbors_are_searched(card, out):
    write_photos(card, range(1, 9))
    first = run_search(card, out=out)
    review_person(out, 1, "rejected")
    write_photos(card, [9, 10])
    (card / "DJI_0003_T.JPG").rename(card / "DJI_0003_T renamed.JPG")
    second = run_search(card, out=out, progress=(progress := RecordingProgress()))
    assert (progress.frame_count, second.summary["frames"]) == (4, 10)
    assert get_ids(second) == [*get_ids(first), 9, 10]
    assert get_verdicts(second) == {1: ("rejected", "note 1")}


def test_a_track_continues_from_old_photos_into_new_ones(card, out):
    views = render_views(0, range(0, 48, 8), [(120, 50)])
    for count in (3, 6):
        for index, view in enumerate(views[:count]):
            write_image(card / f"DJI_{index:04}_T.JPG", view, f"10:00:{2 * index:02}")
        search = run_search(card, out=out)
        assert get_ids(search) == [1]
    assert (search.summary["frames"], len(search.people[0].tracks)) == (6, 2)


def test_a_repaired_file_clears_its_error_and_repeats_no_other_work(card, out):
    write_photos(card, range(1, 9))
    truncate_file(card / "DJI_0001_T.JPG", 0.7)
    write_bytes(card / "DJI_0008_T.JPG")
    for expected_frame_count in (7, 0):
        search = run_search(card, out=out, progress=(progress := RecordingProgress()))
        assert (len(search.errors), progress.frame_count) == (2, expected_frame_count)
    write_photos(card, [1, 8])
    repaired = run_search(card, out=out)
    assert (repaired.summary["frames"], get_ids(repaired)) == (8, list(range(1, 9)))
    assert repaired.errors == repaired.summary["errors"] == repaired.summary["skipped"] == []
    assert "cut off" not in (out / "report.html").read_text("utf-8")


def test_a_half_copied_video_is_replaced_by_the_whole_one(card, out, tmp_path):
    whole = write_flight(tmp_path / "DJI_0002_T.MP4")
    write_flight(card / "DJI_0001_T.MP4", seed=1)
    truncate_file(Path(shutil.copy(whole, card)), 0.5)
    partial = run_search(card, out=out)
    (person,) = (person for person in partial.people if person.recording == "DJI_0002_T")
    review_person(out, person.id, "confirmed")
    unchanged = run_search(card, out=out, progress=(progress := RecordingProgress()))
    assert (progress.frame_count, unchanged.errors) == (0, partial.errors) != (0, [])

    search = run_search(whole, out=out)
    assert (search.summary["frames"], search.summary["errors"], len(search.people)) == (80, [], 4)
    assert get_verdicts(search) == {person.id: ("confirmed", f"note {person.id}")}
    again = run_search(card, out=out)
    assert (again.errors, get_ids(again)) == ([], get_ids(search))
    assert "incomplete copy" in again.summary["skipped"][0]["reason"]


def test_a_video_with_corrupt_bytes_is_replaced_by_an_intact_copy(card, out):
    content = (path := write_flight(card / "a_thermal.mp4")).read_bytes()
    middle = len(content) // 2
    write_bytes(path, content[:middle] + bytes(2000) + content[middle + 2000 :])
    assert run_search(card, out=out).errors
    write_bytes(path, content)
    search = run_search(card, out=out)
    assert (search.summary["errors"], search.summary["frames"], len(search.people)) == ([], 40, 2)


@pytest.mark.parametrize("cameras", [["thermal"], ["visible"], ["thermal", "visible"]])
def test_cameras_searched_alone_become_one_recording_with_their_card(card, out, cameras):
    paths = {"thermal": write_flight(card / "DJI_0001_T.MP4"), "visible": card / "DJI_0001_V.MP4"}
    encode_video(paths["visible"], render_views(0, range(0, 160, 4), VIDEO_PEOPLE), crf="18")
    for camera in cameras:
        before = run_search(out=out, **{camera: paths[camera]})
    review_person(out, person_id := get_ids(before)[-1], "confirmed")
    search = run_search(card, out=out, rig=warmtrace.Rig(np.eye(3)))
    (recording,) = search.summary["recordings"]
    assert (
        recording["frames_by_camera"] == {"thermal": 40, "visible": 40} and len(search.people) == 2
    )
    assert get_verdicts(search) == {person_id: ("confirmed", f"note {person_id}")}
    assert set(get_ids(search)) <= set(get_ids(before))
    assert len(list(out.glob("tracks/*"))) == 2


def test_a_new_camera_is_shown_although_its_pair_is_now_truncated(card, out):
    thermal = write_flight(card / "DJI_0001_T.MP4")
    before = run_search(card, out=out)
    write_flight(card / "DJI_0002_T.MP4", seed=1)  # supplies the codec parameters
    truncate_file(thermal, 0.5)
    views = render_views(0, range(0, 160, 4), [*VIDEO_PEOPLE, (300, 10)])
    encode_video(card / "DJI_0001_V.MP4", views)
    search = run_search(card, out=out, rig=warmtrace.Rig(np.eye(3)))
    assert set(get_ids(before)) < set(get_ids(search))
    assert any(person.seen_by == ("visible",) for person in search.people)


def test_a_card_removed_during_a_repeated_search_loses_no_entry(card, out):
    write_photos(card, range(1, 5))
    before = run_search(card, out=out)
    progress = warmtrace.Progress()
    progress.advance = lambda frames: shutil.rmtree(card, ignore_errors=True)
    settings = warmtrace.Settings(flight=FlightSettings(thermal_fov_deg=40))
    search = run_search(card, out=out, settings=settings, progress=progress)
    assert (get_ids(search), len(search.errors)) == (get_ids(before), 3)


def test_a_split_videos_first_file_can_arrive_last(card, out):
    write_flight(card / "DJI_0001_T_002.MP4", frame_range=range(20, 40))
    before = run_search(card, out=out)
    late_id = max(before.people, key=lambda person: (person.last_seen_s, person.id)).id
    review_person(out, late_id, "confirmed")
    write_flight(card / "DJI_0001_T_001.MP4", frame_range=range(20))
    search = run_search(card, out=out)
    assert (search.summary["frames"], len(search.people)) == (40, 2)
    assert search.people[0].id == late_id and search.people[0].last_seen_s > 3.5


def test_copies_on_one_card_are_searched_once(card, out):
    write_flight(card / "a/DJI_0001_T.MP4")
    write_photos(card / "a", [2, 3])
    shutil.copytree(card / "a", card / "b")
    shutil.copy(card / "a/DJI_0002_T.JPG", card / "a/DJI_0002_T (2).JPG")
    write_subtitles(card / "b/DJI_0001_T.SRT", duration_s=4)
    search = run_search(card, card / "a", out=out)
    assert sum(person.position is not None for person in search.people) == 2
    assert (search.summary["frames"], len(search.people)) == (42, 4)
    assert len(search.summary["skipped"]) == 4


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_events_ends_with_the_entries_of_one_clean_run(card, out, tmp_path, seed):
    """The events are adding, truncating and restoring files, interrupting and reviewing."""
    original = tmp_path / "original"
    write_photos(original, range(3, 8))
    for number in (1, 2):
        write_flight(original / f"DJI_000{number}_T.MP4", seed=number)
    paths = sorted(original.iterdir())
    rng, verdicts = random.Random(seed), {}
    for _ in range(6):
        for path in rng.sample(paths, 3):
            copy = Path(shutil.copy(path, card))
            if rng.random() < 0.4:
                truncate_file(copy, rng.uniform(0.3, 0.9))
        with suppress(KeyboardInterrupt, warmtrace.InputError):
            progress = RecordingProgress(interrupt_after=rng.choice([None, None, 1, 3, 15, 30]))
            people = run_search(card, out=out, progress=progress).people
            if unreviewed := [person.id for person in people if not person.verdict]:
                person_id, verdict = rng.choice(unreviewed), rng.choice(["confirmed", "rejected"])
                review_person(out, person_id, verdict)
                verdicts[person_id] = verdict, f"note {person_id}"
    shutil.copytree(original, card, dirs_exist_ok=True)
    search, clean = run_search(card, out=out), run_search(original, out=tmp_path / "clean")

    def describe_entries(result):
        views = ((person, person.views[0]) for person in result.people)
        return sorted((view.file_name, view.box, person.score) for person, view in views)

    assert len(clean.people) == 9 and describe_entries(search) == describe_entries(clean)
    assert (search.summary["frames"], search.summary["errors"]) == (clean.summary["frames"], [])
    assert get_verdicts(search) == verdicts


def test_later_telemetry_terrain_and_settings_relocate_and_keep_verdicts(card, out, tmp_path):
    flight = scene("crossing", visible=None, duration_s=1)
    video = flight.write(tmp_path / "flight").video("thermal")
    progress = RecordingProgress()

    def get_best_person(**arguments):
        search = warmtrace.track(card, out=out, progress=progress, threads=1, **arguments)
        assert search.summary["frames"] == 30
        return search.people[0]

    shutil.copy(video, card)
    first = get_best_person()
    assert first.position is None
    review_person(out, first.id, "confirmed")
    shutil.copy(video.with_suffix(".SRT"), card)
    position = get_best_person().position
    turned = warmtrace.Settings(flight=FlightSettings(boresight_deg=(10, 0, 0)))
    turned_position = get_best_person(settings=turned).position
    assert turned_position.longitude != pytest.approx(position.longitude, abs=2e-5)

    flight.write_terrain(terrain := tmp_path / "dem.tif")
    last = get_best_person(terrain=[terrain])  # the settings are inherited
    assert (last.id, last.verdict, len(last.tracks)) == (first.id, "confirmed", 1)
    assert "terrain" in last.position.assumption
    assert last.longitude == pytest.approx(turned_position.longitude, abs=2e-5)
    get_best_person(terrain=shutil.copy(terrain, tmp_path / "copy.tif"), settings=turned)
    assert get_best_person(video=True).position == last.position
    assert ["again" in note for note in progress.notes] == [True, True, True, False, False]
    assert "--video" in progress.notes[-1]


def test_footage_of_a_format_1_search_is_recognized(card, out):
    write_photos(card, [1, 2, 3, 4, 5])
    fingerprint = open_source(card, "thermal").compute_fingerprint()
    out.mkdir()
    (dump,) = Path(__file__).parents[1].glob("*/format-1.sql")
    with closing(sqlite3.connect(out / "search.sqlite")) as connection, connection:
        connection.executescript(dump.read_text("utf-8"))
        connection.execute("UPDATE recordings SET fingerprint = ?", (f"{fingerprint} -",))
        connection.execute(
            "UPDATE meta SET value = json_remove(value, '$.fused') WHERE key = 'settings'"
        )
    write_photos(card, [6])
    search = run_search(card, out=out, progress=(progress := RecordingProgress()))
    assert (progress.frame_count, get_ids(search)) == (3, [1, 2])


def test_a_second_search_waits_and_then_skips(card, out):
    write_flight(card / "a_thermal.mp4")
    is_searching, is_waiting = threading.Event(), threading.Event()
    second_progress = warmtrace.Progress()
    second_progress.note = lambda text: is_waiting.set()

    def detect_after_the_second_waits(image):
        is_searching.set()
        assert is_waiting.wait(60)
        return detect_rectangles(image)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_search, card, out=out, detector=detect_after_the_second_waits)
        assert is_searching.wait(60)
        second = run_search(card, out=out, progress=second_progress)
    assert get_ids(first.result()) == get_ids(second) == [1, 2]
    assert second.summary["frames"] == 40 and not second.errors


def test_the_lock_of_a_killed_process_does_not_block(tmp_path):
    script = (
        "import pathlib, sys; from warmtrace.storage.writer_lock import hold_writer_lock\n"
        "with hold_writer_lock(pathlib.Path(sys.argv[1]), print): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    waits = []

    def kill_holder():
        waits.append(holder.kill())
        holder.wait()

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with hold_writer_lock(tmp_path, kill_holder):
            assert len(waits) == 1


def test_stop_ends_a_search_of_files_and_a_rerun_completes_it(card, out):
    write_flight(card / "a_thermal.mp4")
    stop, progress = threading.Event(), warmtrace.Progress()
    progress.advance = lambda frames: stop.set()
    stopped = run_search(card, out=out, stop=stop, progress=progress)
    assert stopped.summary["frames"] == 1 and "interrupted" in stopped.errors[0]
    assert run_search(card, out=out).summary["frames"] == 40


def test_skipped_files_are_in_the_outputs(card, out):
    write_photos(card, [1])
    notes = write_bytes(card / os.fsdecode(b"not\xe9s <b>.txt"))
    assert run_search(card, out=out).errors == []
    (skipped,) = json.loads((out / "run.json").read_text())["skipped"]
    assert skipped["reason"] == "not footage or telemetry"
    assert Path(skipped["path"]).parent == notes.parent
    assert "s &lt;b&gt;.txt" in (out / "report.html").read_text("utf-8")


def test_an_annotated_video_never_replaces_the_footage(tmp_path):
    content = (path := write_flight(tmp_path / "videos" / "a.mp4")).read_bytes()
    for _ in range(2):
        search = run_search(tmp_path, out=tmp_path, video=True, threads=2)
    assert path.read_bytes() == content and (tmp_path / "videos" / "a.annotated.mp4").exists()
    assert [recording["name"] for recording in search.summary["recordings"]] == ["a"]
