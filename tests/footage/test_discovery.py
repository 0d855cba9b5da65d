"""Grouping files into recordings."""

from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from footage.synthetic import (
    compute_correlation,
    make_color_texture,
    make_texture,
    write_bytes,
    write_image,
    write_subtitles,
    write_video,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from warmtrace.core.settings import Settings
from warmtrace.core.settings.footage import FootageSettings
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.discovery.recordings import discover_recordings, open_source
from warmtrace.footage.video.writer import VideoWriter
from warmtrace.lab.simulate.palettes import apply_palette


def discover_card(card, telemetry=None):
    return discover_recordings([card], None, None, telemetry)


def list_pair_stems(card):
    return [
        tuple(source and Path(source.label).stem for source in (each.thermal, each.visible))
        for each in discover_card(card).recordings
    ]


def list_file_names(source):
    return [frame.file_name for frame in source.read_frames()]


@pytest.mark.parametrize(
    ("thermal", "visible"),
    [
        ("DJI_20250601100000_0003_T.MP4", "DJI_20250601100001_0003_Z.MP4"),
        ("dji_20250601100000_0001_t_point0.mp4", "dji_20250601100000_0001_w_point0.mp4"),
        ("DJI_0002_T.MP4", "DJI_0001_W.MP4"),
        ("DJI_0978.MOV", "DJI_0977.MOV"),
        ("IRX_0001.MP4", "MAX_0001.MP4"),
        ("Thermal/flight.mp4", "RGB/flight.mp4"),
        ("one.mp4", "other.mp4"),
    ],
)
def test_videos_are_paired(tmp_path, thermal, visible):
    write_video(tmp_path / "Forêt noire" / thermal)
    write_video(tmp_path / "Forêt noire" / visible, make_color_texture())
    assert list_pair_stems(tmp_path) == [(Path(thermal).stem, Path(visible).stem)]


def test_repeated_sequence_numbers_pair_by_time_and_zoom_is_separate(tmp_path):
    names = ["100000_0001_T", "100001_0001_W", "100000_0001_Z", "113000_0001_T", "112959_0001_W"]
    for name in names:
        write_video(tmp_path / f"DJI_20250601{name}.MP4")
    pairs = [[stem and stem[12:] for stem in pair] for pair in list_pair_stems(tmp_path)]
    assert pairs == [names[:2], [None, names[2]], names[3:]]


def test_split_files_are_joined_but_a_later_recording_is_not(tmp_path):
    for number, start_s in enumerate((0, 4, 40), 1):
        write_video(tmp_path / f"DJI_000{number}_T.MP4", duration_s=4, fps=5)
        write_subtitles(tmp_path / f"DJI_000{number}_T.srt", start_s, 4, latitude=47 + number)
    write_video(tmp_path / "DJI_0001_V.MP4", make_color_texture(), duration_s=8, fps=2)
    joined, later = discover_card(tmp_path).recordings
    frames = list(joined.thermal.read_frames())
    assert [frame.number for frame in frames] == list(range(1, 41))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(40) / 5)
    assert (frames[19].pose.latitude, frames[20].pose.latitude) == (48, 49)
    assert next(joined.thermal.read_frames(5)).number == 26
    assert joined.thermal.sample_frames([5])[0].number == 21  # the second file's key frame
    assert joined.visible is not None and later.thermal.frame_count == 20


def test_subtitles_are_shared_with_the_paired_camera_without_their_lens(tmp_path):
    write_video(tmp_path / "DJI_0001_T.MP4")
    write_video(tmp_path / "DJI_0001_V.MP4", make_color_texture())
    write_subtitles(tmp_path / "DJI_0001_T.SRT")
    pose = next(discover_card(tmp_path).recordings[0].visible.read_frames()).pose
    assert (pose.latitude, pose.lens) == (47.5, None)


def test_unreadable_subtitles_are_an_error_and_the_video_is_kept(tmp_path):
    write_video(tmp_path / "DJI_0001_T.MP4")
    write_bytes(tmp_path / "DJI_0001_T.SRT", bytes(range(256)))
    result = discover_card(tmp_path)
    assert "DJI_0001_T.SRT" in result.errors[0]
    assert len(list_file_names(result.recordings[0].thermal)) == 10


def test_named_subtitles_are_not_applied_to_unrelated_videos(tmp_path):
    write_video(tmp_path / "card/a_thermal.mp4")
    write_video(tmp_path / "card/b_thermal.mp4", make_texture(seed=3))
    result = discover_card(tmp_path / "card", write_subtitles(tmp_path / "other.srt"))
    assert [recording.first_pose for recording in result.recordings] == [None, None]
    assert "other.srt: not used" in result.errors[0]


@pytest.mark.parametrize(("log_time", "is_used"), [("10:00:00", True), ("14:07:31", False)])
def test_a_log_on_the_card_is_used_only_if_the_clocks_confirm_it(tmp_path, log_time, is_used):
    write_video(tmp_path / "DJI_20250601100005_0001_T.MP4", duration_s=6)
    start = datetime.fromisoformat(f"2025-06-01 {log_time}")
    rows = [
        f"{1000 * n},{start + timedelta(seconds=n)},47.5,11.25,60,{int(is_used and 5 <= n < 11)}"
        for n in range(20)
    ]
    header = (
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(meters),isVideo"
    )
    log = write_bytes(tmp_path / "log.csv", "\n".join([header, *rows]).encode())
    result = discover_card(tmp_path)
    assert (result.recordings[0].first_pose is not None) == is_used
    assert [file.path for file in result.skipped] == ([] if is_used else [log])


def test_photos_form_one_recording_per_flight(tmp_path):
    for index, time in enumerate(["10:00:00", "10:00:02", "10:00:04", "11:00:00"]):
        write_image(tmp_path / f"DJI_{2 * index + 1:04}.JPG", make_color_texture(seed=index), time)
        thermal = apply_palette(make_texture(seed=index), "ironbow")
        write_image(tmp_path / f"DJI_{2 * index + 2:04}.JPG", thermal, time)
    first, second = discover_card(tmp_path).recordings
    assert [name[4:8] for name in list_file_names(first.thermal)] == ["0002", "0004", "0006"]
    assert [name[4:8] for name in list_file_names(first.visible)] == ["0001", "0003", "0005"]
    assert first.has_stills and second.thermal.frame_count == second.visible.frame_count == 1


@pytest.mark.parametrize("model", ["AnafiThermal", "Mavic 3 Thermal", "Vue TZ20"])
def test_a_large_color_photo_is_visible_whatever_the_model(tmp_path, model):
    write_image(tmp_path / "P01.JPG", cv2.resize(make_color_texture(), (2000, 1500)), Model=model)
    assert list_pair_stems(tmp_path) == [(None, "P01")]


def test_a_drone_name_does_not_decide_the_camera_of_small_photos(tmp_path):
    write_image(tmp_path / "a/P01.JPG", make_color_texture(), Model="AnafiThermal")
    write_image(tmp_path / "b/P02.JPG", make_texture(), Model="AnafiThermal")
    assert list_pair_stems(tmp_path) == [(None, "P01"), ("P02", None)]


def test_one_directory_given_as_both_cameras_is_partitioned(tmp_path):
    names = ["DJI_0001_T.JPG", "DJI_0001_V.JPG"]
    for name in names:
        write_image(tmp_path / name)
    result = discover_recordings([], tmp_path, tmp_path, None)
    (recording,) = result.recordings
    assert [list_file_names(source) for source in recording.sources.values()] == [
        names[:1],
        names[1:],
    ]
    assert result.skipped == []


def test_subdirectories_of_named_inputs_are_paired_by_relative_path(tmp_path):
    for name in ("ir/day1/a.jpg", "ir/day2/a.jpg", "rgb/day2/a.jpg", "rgb/day3/a.jpg"):
        write_image(tmp_path / name)
    recordings = discover_recordings([], tmp_path / "ir", tmp_path / "rgb", None).recordings
    assert [{c: Path(s.label).name for c, s in each.sources.items()} for each in recordings] == [
        {"thermal": "day1"},
        {"thermal": "day2", "visible": "day2"},
        {"visible": "day3"},
    ]


@pytest.mark.parametrize(
    ("palette", "is_thermal_left", "bar_px"),
    [
        ("white-hot", True, 60),
        ("ironbow", False, 60),
        ("rainbow", True, 0),
        ("white-hot", False, 0),
    ],
)
def test_a_side_by_side_video_is_two_cameras(tmp_path, palette, is_thermal_left, bar_px):
    with VideoWriter(path := tmp_path / "DJI_0001_S.MP4", 10) as writer:
        for index in range(6):
            thermal = apply_palette(make_texture((320, 256), index), palette)
            halves = [thermal, make_color_texture((352, 256), 9 + index)]
            screen = np.hstack(halves if is_thermal_left else halves[::-1])
            screen = np.pad(screen, ((bar_px, bar_px), (0, 0), (0, 0)))
            for origin in ((10, 20), (280, 200)):
                cv2.putText(screen, "H 60.0m 4.2m/s", origin, 0, 0.5, (80, 255, 80), 1)
            writer.write_frame(screen, index / 10)
    (recording,) = discover_card(tmp_path).recordings
    thermal, visible = (next(source.read_frames()) for source in recording.sources.values())
    assert (thermal.size, visible.size) == ((320, 256), (352, 256))
    assert compute_correlation(thermal.grey, make_texture((320, 256))) > 0.9
    assert visible.color.shape == (256, 352, 3)
    assert discover_recordings([], path, None, None).recordings[0].visible is not None
    whole = open_source(path, "visible", Settings(footage=FootageSettings(layout="single")))
    assert next(whole.read_frames()).size[0] == 672


def test_a_wide_video_with_a_central_vertical_edge_is_one_camera(tmp_path):
    for image in (make_color_texture((320, 180)), make_texture((320, 180))):
        image[:, 160:] //= 2
        path = write_video(tmp_path / "wide.mp4", image)
        assert next(open_source(path, "visible").read_frames()).size == (320, 180)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("DJI_0123459-.é²٣ ", min_size=1, max_size=40))
def test_paired_names_have_one_key_for_any_prefix(prefix):
    thermal, wide = (ParsedFileName.parse(Path(f"x{prefix}x_0007_{c}.JPG")) for c in "TW")
    assert (thermal.pair_key, thermal.timestamp) == (wide.pair_key, wide.timestamp)
    assert (thermal.camera, wide.camera) == ("thermal", "visible")


def test_a_real_pair_is_found_beside_its_terrain_file(data):
    (recording,) = discover_card(data / "formats" / "teal_pair").recordings
    assert "_ir_" in recording.thermal.label and "_eo_" in recording.visible.label
    assert recording.first_pose.latitude == pytest.approx(40.710335, abs=1e-6)
