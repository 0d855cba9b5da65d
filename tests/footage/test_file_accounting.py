"""Every file on a card is searched, used as telemetry, or listed with a reason."""

import json
import os
from pathlib import Path

import pytest
from footage.synthetic import make_texture, write_bytes, write_image, write_subtitles, write_video

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery import walker
from warmtrace.footage.discovery.inspection import inspect_path
from warmtrace.footage.discovery.recordings import discover_recordings
from warmtrace.footage.files import ANNOTATED_VIDEO_COMMENT
from warmtrace.footage.video.decoder import VideoFile
from warmtrace.footage.video.writer import VideoWriter


def inspect_card(card):
    """Return the searched files, the skipped files' reasons, and the errors."""
    result = inspect_path(card, Settings())
    details = [camera for each in result["recordings"] for camera in each["details"].values()]
    searched = {Path(path).relative_to(card).as_posix() for d in details for path in d["files"]}
    reasons = {Path(f["path"]).relative_to(card).as_posix(): f["reason"] for f in result["skipped"]}
    return searched, reasons, result["errors"]


def test_every_file_is_accounted_for(tmp_path):
    videos = {"DJI_0001_T.MP4", "DJI_0009.LRF", "FILE0001.CHK", "proxy/alone.mp4"}
    photos = {"DJI_0002_T_lrf.JPG", "Tom Thumb 1.jpg", "DJI_0003.JPG"}
    expected_reasons = {
        "DJI_0001_T.LRF": "low-resolution copy",
        "DJI_0003_thumb.jpg": "low-resolution copy",
        "DJI_0003.DNG": "another format",
        "DJI_0003.irg": "another format",
        "DJI_0003.THM": "thumbnail",
        "MISC/THM/a.jpg": "thumbnail",
        "._DJI_0001_T.MP4": "hidden",
        "DJI_0008_T.SRT": "not the telemetry of any footage",
        "notes.txt": "not footage",
        "DJI_0005_T.MP4": "not a video",
        "DJI_0006_T.JPG": "not an image",
        "FLIR0007.SEQ": "cannot be read",
    }
    for name in expected_reasons:
        write_bytes(tmp_path / name)
    for seed, name in enumerate(videos):
        write_video(tmp_path / name, make_texture(seed=seed))
    for name in photos:
        write_image(tmp_path / name)
    write_subtitles(tmp_path / "DJI_0001_T.SRT")
    write_bytes(tmp_path / ".Trashes/a.mp4")
    (tmp_path / "loop").symlink_to(tmp_path)
    expected_reasons |= {".Trashes": "hidden", "loop": "already included"}

    searched, reasons, errors = inspect_card(tmp_path)
    assert searched == videos | photos
    assert reasons.keys() == expected_reasons.keys()
    assert all(text in reasons[name] for name, text in expected_reasons.items()), reasons
    assert sorted(Path(error.split(": ")[0]).suffix for error in errors) == [".JPG", ".MP4", ".SEQ"]


def test_outputs_are_skipped_but_footage_in_a_results_directory_is_not(tmp_path):
    for name in ("search.sqlite", "people.csv", "tracks/a.txt"):
        write_bytes(tmp_path / name)
    for name in ("live.jpg", "labels/thermal/train/1.jpg"):
        write_image(tmp_path / name)
    write_video(tmp_path / "a_thermal.mp4")
    write_video(tmp_path / "videos/b_thermal.mp4")
    with VideoWriter(tmp_path / "videos/a.mp4", 10, comment=ANNOTATED_VIDEO_COMMENT) as writer:
        writer.write_frame(make_texture(), 0)
    searched, reasons, errors = inspect_card(tmp_path)
    assert searched == {"a_thermal.mp4", "videos/b_thermal.mp4"}
    assert (reasons.keys(), errors) == ({"search.sqlite", "videos/a.mp4"}, [])


def test_an_unexpected_exception_is_an_error_of_one_file(tmp_path, monkeypatch):
    def open_or_fail(path, other_videos, open_video=VideoFile.open):
        return 1 / 0 if path.name == "a.mp4" else open_video(path, other_videos)

    monkeypatch.setattr(VideoFile, "open", open_or_fail)
    for name in ("a.mp4", "b.mp4"):
        write_video(tmp_path / name)
    searched, reasons, errors = inspect_card(tmp_path)
    assert searched == {"b.mp4"} and "ZeroDivisionError" in reasons["a.mp4"] and len(errors) == 1


def test_directories_past_the_depth_limit_are_an_error(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_image(tmp_path.joinpath(*["d"] * walker.MAX_DEPTH, "b.jpg"))
    write_image(tmp_path.joinpath(*["d"] * (walker.MAX_DEPTH + 9), "c.jpg"))
    searched, _, (error,) = inspect_card(tmp_path)
    assert {Path(name).name for name in searched} == {"a.jpg", "b.jpg"}
    assert "limit of 32 nested folders" in error


@pytest.mark.parametrize("limit", ["MAX_FILE_COUNT", "MAX_DIRECTORY_COUNT"])
def test_a_card_past_a_count_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(walker, limit, 3)
    for index in range(4):
        write_image(tmp_path / f"{index}/a.jpg")
    with pytest.raises(InputError, match=r"over the limit of .* name a smaller folder"):
        discover_recordings([tmp_path], None, None, None)


def test_a_named_pipe_is_not_opened(tmp_path):
    write_image(tmp_path / "a.jpg")
    for name in ("pipe", "pipe.mp4", "pipe.jpg"):
        os.mkfifo(tmp_path / name)
    assert inspect_card(tmp_path)[1].keys() == {"pipe", "pipe.mp4", "pipe.jpg"}


def test_a_card_without_footage_is_refused(tmp_path):
    with pytest.raises(InputError, match="contains no videos or images"):
        discover_recordings([tmp_path], None, None, None)
    with pytest.raises(InputError, match="no such file or directory"):
        discover_recordings([tmp_path / "card"], None, None, None)


def test_inspect_command(tmp_path, cli):
    write_video(tmp_path / "DJI_0001_T.MP4")
    subtitles = write_subtitles(tmp_path / "DJI_0001_T.SRT")
    notes = write_bytes(tmp_path / "notes.txt")
    process = cli("inspect", tmp_path, "--json")
    result = json.loads(process.stdout)
    (recording,) = result["recordings"]
    assert process.returncode == 0 and recording["thermal"].endswith("DJI_0001_T.MP4")
    assert (recording["visible"], recording["missing"]) == (None, [])
    assert recording["first_pose"]["longitude"] == 11.25
    assert result["skipped"] == [{"path": str(notes), "reason": "not footage or telemetry"}]

    (telemetry,) = inspect_path(subtitles, Settings())["recordings"]
    assert (telemetry["thermal"], telemetry["first_pose"]["latitude"]) == (None, 47.5)

    empty = write_bytes(tmp_path / "DJI_0002_T.MP4", b"")
    process = cli("inspect", tmp_path)
    assert process.returncode == 1 and "47.500000, 11.250000" in process.stdout
    assert "notes.txt: not footage" in process.stdout
    assert process.stderr == f"error: {empty}: the file is empty\n"
