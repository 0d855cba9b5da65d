"""`track` and `detect`, as users run them."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

import warmtrace
from warmtrace.core import boxes
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.evaluate.tracking import score_tracks
from warmtrace.lab.simulate.scenes import scene


@pytest.fixture(scope="module")
def short_flight(tmp_path_factory):
    return scene("crossing", visible=None, duration_s=2).write(tmp_path_factory.mktemp("short"))


@pytest.fixture(scope="module")
def long_flight(tmp_path_factory):
    return scene("crossing", visible=None, seed=1).write(tmp_path_factory.mktemp("long"), 2)


def read_features(out):
    return json.loads((out / "people.geojson").read_text())["features"]


def read_likely(out):
    return [f for f in read_features(out) if f["properties"]["tier"] == "likely"]


def test_track_writes_every_output(cli, short_flight, tmp_path):
    process = cli("track", "--thermal", short_flight.video("thermal"), "--video", "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    likely = read_likely(tmp_path)
    assert f"{len(likely)} likely" in process.stdout
    assert {feature["geometry"]["type"] for feature in likely} == {"Point"}
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["frames"] == 60 and run["seconds"]["detect"] > 0
    (tracks_path,) = tmp_path.glob("tracks/*.thermal.txt")
    tracks, truth = read_mot(tracks_path), read_mot(short_flight.get_truth_path("thermal"))
    # The two people rank above the sun-warmed rocks, of which up to four are also `likely`.
    assert len(likely) <= 6
    best_ids = [feature["properties"]["id"] for feature in likely[:2]]
    assert score_tracks(truth, tracks[np.isin(tracks.ids, best_ids)], 0.3).idf1 > 0.9
    assert all(list(tmp_path.glob(name)) for name in ("report.html", "people.csv", "videos/*.mp4"))


def test_a_rerun_skips_and_another_method_is_refused(short_flight, tmp_path):
    notes, progress = [], warmtrace.Progress()
    progress.note = notes.append
    first = warmtrace.track(thermal=short_flight.video("thermal"), out=tmp_path)
    again = warmtrace.track(thermal=short_flight.video("thermal"), out=tmp_path, progress=progress)
    assert [p.id for p in again.people] == [p.id for p in first.people]
    assert "already searched" in notes[0]
    with pytest.raises(warmtrace.InputError, match="method"):
        warmtrace.track(thermal=short_flight.video("thermal"), out=tmp_path, method="kummerle")


@pytest.mark.parametrize("command", ["track", "detect"])
@pytest.mark.parametrize("content", [None, b"", b"these are notes, not a video\n" * 50])
def test_unusable_footage_is_a_one_line_error(cli, tmp_path, command, content):
    path = tmp_path / "flight one.mp4"
    if content is not None:
        path.write_bytes(content)
    process = cli(command, "--thermal", path, "--out", tmp_path / "out")
    assert process.returncode == 1
    assert len(process.stderr.splitlines()) == 1 and "flight one.mp4" in process.stderr


def test_no_footage_is_a_usage_error(cli, tmp_path):
    assert cli("track", "--out", tmp_path).returncode == 2


def test_an_unavailable_device_is_named(cli, short_flight, tmp_path):
    process = cli("track", short_flight.video("thermal"), "--device", "directml", "--out", tmp_path)
    assert (process.returncode, "'directml' is not in" in process.stderr) == (1, True)


def test_a_truncated_video_is_searched_to_its_last_frame(cli, long_flight, tmp_path):
    content, truncated = long_flight.video("thermal").read_bytes(), tmp_path / "cut.mp4"
    truncated.write_bytes(content[: len(content) // 2])
    process = cli("track", "--thermal", truncated, "--out", tmp_path / "out")
    assert (
        process.returncode == 1
        and "cut.mp4" in process.stderr
        and "Traceback" not in process.stderr
    )
    assert len(read_likely(tmp_path / "out")) == 2


def count_saved_frames(out):
    try:
        with sqlite3.connect(f"file:{out / 'search.sqlite'}?mode=ro", uri=True) as connection:
            return connection.execute("SELECT max(frames) FROM runs").fetchone()[0] or 0
    except sqlite3.Error:
        return 0


def test_an_interrupt_keeps_the_entries_and_a_rerun_completes(long_flight, tmp_path):
    video = long_flight.video("thermal")
    command = [sys.executable, "-m", "warmtrace", "track", video, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while count_saved_frames(tmp_path) < 25 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)  # handled as Ctrl-C, which a CI shell may mask
        assert "interrupted" in process.stderr.read()
    assert (process.returncode, len(read_likely(tmp_path))) == (1, 2)
    search = warmtrace.track(video, out=tmp_path)
    assert (search.summary["frames"], search.errors, len(read_likely(tmp_path))) == (240, [], 2)


def test_a_full_disk_is_a_one_line_error_and_loses_nothing(
    cli, short_flight, long_flight, tmp_path
):
    before = warmtrace.track(short_flight.video("thermal"), out=tmp_path).people

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    process = cli(
        "track", long_flight.video("thermal"), "--out", tmp_path, preexec_fn=limit_file_size
    )
    assert process.returncode == 1 and len(process.stderr.splitlines()) == 1
    after = warmtrace.track(short_flight.video("thermal"), out=tmp_path).people
    assert {p.id for p in before} <= {p.id for p in after}


def test_detect_lists_coco_boxes(cli, tmp_path):
    flight, out = scene("crossing", visible=None), tmp_path / "found.json"
    cv2.imwrite(str(tmp_path / "väg 1.png"), flight.render_frame("thermal", 1).grey)
    assert cli("detect", "--thermal", tmp_path, "--min-score", 0.45, "--out", out).returncode == 0
    entries = json.loads(out.read_text())
    assert [(e["file_name"], e["category_id"]) for e in entries] == [("väg 1.png", 1)] * 2
    detected = boxes.from_ltwh(np.array([e["bbox"] for e in entries]))
    assert (
        boxes.compute_iou(flight.truth("thermal").select_frame(1).boxes, detected).max(1) > 0.3
    ).all()


def test_detect_includes_subdirectories(tmp_path):
    image = scene("crossing", visible=None).render_frame("thermal", 1).grey
    for name in ("a.png", "day 1/a.png", "day 1/pm/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), image)
    (tmp_path / "notes.txt").write_text("notes")
    result = warmtrace.detect_people(thermal=tmp_path, min_score=0.45, threads=1)
    images = {(entry["image_id"], entry["file_name"]) for entry in result.entries}
    assert images == {(1, "a.png"), (2, "day 1/a.png"), (3, "day 1/pm/a.png")}
    assert [Path(file["path"]).name for file in result.skipped] == ["notes.txt"]


def test_swapped_cameras_are_exchanged_with_a_warning(tmp_path):
    files = scene("crossing", duration_s=1).write(tmp_path)
    swapped = {"thermal": files.video("visible"), "visible": files.video("thermal")}
    search = warmtrace.track(**swapped, out=tmp_path / "out", threads=1)
    assert any("swapped" in warning for warning in search.warnings)
    assert [p.seen_by for p in search.people[:2]] == [("thermal", "visible")] * 2
