"""From tracks to entries, MOT rows and the annotated video."""

import gc
import json
import tracemalloc

import av
import numpy as np
import pytest
from results.synthetic import (
    begin_run,
    make_ground_texture,
    make_pair,
    make_recording,
    make_track,
    record_frames,
)

from warmtrace.cli.summary import format_summary
from warmtrace.core.detections import LISTED_SCORE, Temperature
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import write_outputs
from warmtrace.export.person_format import build_properties, format_times
from warmtrace.results.editing.actions import add_note, set_verdicts
from warmtrace.results.ingest.store import SearchStore
from warmtrace.storage.database import Database
from warmtrace.storage.images import read_full_resolution_jpeg
from warmtrace.storage.jpeg import decode_jpeg


def make_box(x):
    return x, 20, x + 10, 40


def read_mot_rows(directory, camera="thermal"):
    return np.loadtxt(directory / "tracks" / f"clip.{camera}.txt", delimiter=",", ndmin=2)


def test_last_report_is_final_and_overlays_are_not_listed(tmp_path):
    early = [
        make_track(1, make_box(0), 0.9),
        make_track(2, make_box(50), 0.1),
        make_track(3, make_box(99), overlay=False),
    ]
    late = [
        make_track(1, make_box(0), 0.2),
        make_track(2, make_box(50), 0.8),
        make_track(3, make_box(99), overlay=True),
    ]
    record_frames(tmp_path, [early] * 15 + [late] * 2)
    people = write_outputs(tmp_path).people
    assert [(p.id, p.score, p.tier) for p in people] == [(1, 0.8, "likely"), (2, 0.2, "possible")]
    assert read_mot_rows(tmp_path).tolist() == [
        [n, 1, 51, 21, 10, 20, 0.8, -1, -1, -1] for n in range(1, 18)
    ]
    feature = json.loads((tmp_path / "people.geojson").read_text())["features"][0]
    assert feature["geometry"] is None and "no telemetry" in feature["properties"]["reason"]


def test_occlusion_is_interpolated_and_trailing_predictions_are_dropped(tmp_path):
    """The camera shifts during the occlusion, and the person is faster than predicted."""
    camera_shift = [0, 0, 0, 30, -10, 0, 0, 0, 0, 0]
    true_x = [100 + 3 * n + camera_shift[n] for n in range(10)]
    predicted_x = [103 + (n - 1) + camera_shift[n] for n in range(10)]
    frames = [
        [
            make_track(1, make_box(true_x[n]))
            if n in (0, 1, 7)
            else make_track(1, make_box(predicted_x[n]), state="coasting")
        ]
        for n in range(10)
    ]
    record_frames(tmp_path, frames)
    (person,) = write_outputs(tmp_path).people
    assert (person.first_seen_s, person.last_seen_s) == (0, 0.7)
    assert read_mot_rows(tmp_path)[:, 2] - 1 == pytest.approx(true_x[:8])


def test_track_that_returns_after_its_buffer_is_released_is_one_entry(tmp_path):
    record_frames(
        tmp_path,
        [[make_track(1, np.float32(make_box(9)))]] * 3
        + [[]] * 80
        + [[make_track(1, make_box(70))]],
    )
    (person,) = write_outputs(tmp_path).people
    assert person.tracks[0].spans == [[0, 0.2], [8.3, 8.3]]
    assert read_mot_rows(tmp_path)[:, [0, 2]].tolist() == [[1, 10], [2, 10], [3, 10], [84, 71]]


def test_two_cameras_have_their_own_rows_and_share_a_video(tmp_path):
    color_image, conversions = np.dstack([make_ground_texture()[:360, :641]] * 3), []

    def convert_color():
        conversions.append(1)
        return color_image

    def run_search(directory, video):
        with SearchStore.open(directory, Settings()) as store:
            recorder = store.begin_run(
                make_recording(cameras=("thermal", "visible")), "clip", (), video
            )
        for n in range(1, 21):
            visible = (
                Frame(n / 10, n // 2, color_image[..., 0], convert_color) if n % 2 == 0 else None
            )
            track = make_track(1, make_box(50), visible_box=visible and (200, 100, 220, 140))
            recorder.add_frame(FramePair((n - 1) / 10, make_pair(n).thermal, visible), [track])
        recorder.finish_run(True, seconds={"detect": 1.5})
        return write_outputs(directory)

    summary = run_search(tmp_path, False).summary
    assert len(conversions) <= 2
    assert (summary["frames"], summary["seconds"]) == (20, {"detect": 1.5})
    assert len(read_mot_rows(tmp_path)) == 20
    assert read_mot_rows(tmp_path, "visible")[:, :6].tolist() == [
        [n, 1, 201, 101, 20, 40] for n in range(1, 11)
    ]
    assert [view.camera for view in write_outputs(tmp_path).people[0].views] == [
        "thermal",
        "visible",
    ]

    run_search(tmp_path / "with_video", True)
    with av.open(str(tmp_path / "with_video" / "videos" / "clip.mp4")) as video:
        stream = video.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        images = [frame.to_ndarray(format="bgr24").astype(int) for frame in video.decode(stream)]
    assert len(images) == 20
    orange = images[10][..., 2] - images[10][..., 0] > 120
    boundary_x = orange.shape[1] * 2 // 5
    assert orange[:, :boundary_x].sum() > 50 and orange[:, boundary_x:].sum() > 50


def test_memory_does_not_grow_with_the_recording(tmp_path):
    with SearchStore.open(tmp_path, Settings()) as store:
        recorder = store.begin_run(make_recording(), "clip")
    allocated_bytes = []
    tracemalloc.start()
    try:
        for n in range(1, 2401):
            state = "detected" if n % 20 < 10 else "coasting"
            tracks = [
                make_track(1, make_box(5)),
                make_track(2 + n // 20, make_box(99), state=state),
            ]
            recorder.add_frame(make_pair(n), tracks)
            if n % 800 == 0:
                gc.collect()
                allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    recorder.finish_run(True)
    assert allocated_bytes[2] - allocated_bytes[0] < 30_000


def test_weak_tracks_are_stored_but_not_listed_until_a_reviewer_touches_them(tmp_path):
    tracks = [
        make_track(n, make_box(40 * n), LISTED_SCORE * f) for n, f in ((1, 1), (2, 0.9), (3, 0.5))
    ]
    record_frames(tmp_path, [tracks])
    search = write_outputs(tmp_path)
    assert ([p.id for p in search.people], [p.id for p in search.weak_people]) == ([1], [2, 3])
    assert json.loads((tmp_path / "run.json").read_bytes())["weak"] == 2
    assert "Too weak to list: 2" in format_summary(search)
    assert len(json.loads((tmp_path / "people.geojson").read_bytes())["features"]) == 1
    with Database(tmp_path) as db:
        add_note(db, "A", 3, "look again")
    assert [person.id for person in write_outputs(tmp_path).people] == [1, 3]


def test_uncalibrated_method_lists_every_track(tmp_path):
    recorder = begin_run(tmp_path, settings=Settings(method="kummerle"))
    recorder.add_frame(make_pair(1), [make_track(1, make_box(0), 0.001)])
    recorder.finish_run(True)
    assert len(write_outputs(tmp_path).people) == 1


def test_late_scores_change_the_list_without_adding_a_frame(tmp_path):
    recorder = begin_run(tmp_path)
    recorder.add_frame(
        make_pair(1), [make_track(1, make_box(0), 0.01), make_track(2, make_box(50))]
    )
    for number in range(2, 101):
        recorder.add_frame(make_pair(number), [])
    late_reports = [make_track(1, None, 0.8, "coasting"), make_track(2, None, 0.01, "coasting")]
    recorder.add_frame(FramePair(9.9), late_reports)
    recorder.finish_run(True)
    search = write_outputs(tmp_path)
    (person,) = search.people
    assert (person.tracks[0].number, person.score, person.last_seen_s) == (1, 0.8, 0)
    assert (len(person.views), len(search.weak_people), search.summary["frames"]) == (1, 1, 100)


@pytest.mark.parametrize("gap_frames", [0, 80])
def test_joined_tracks_keep_their_boxes_under_one_id(tmp_path, gap_frames):
    """Track 3 joins 2, which joins 1. In frame 3, track 1 is followed and 2 is detected."""
    frames = [[make_track(1, make_box(10))]] * 2
    frames += [[make_track(1, make_box(10), state="followed"), make_track(2, make_box(12), 0.99)]]
    frames += [[]] * gap_frames + [[make_track(3, make_box(70))]] * 2
    frames += [[make_track(2, None, state="coasting", same_as=1)]]
    frames += [
        [make_track(3, None, state="coasting", same_as=2)],
        [make_track(1, make_box(71), 0.7)],
    ]
    record_frames(tmp_path, frames)
    (person,) = write_outputs(tmp_path).people
    assert (person.score, len(person.tracks), person.first_seen_s) == (0.7, 1, 0)
    assert len(person.tracks[0].spans) == (2 if gap_frames else 1)
    assert read_mot_rows(tmp_path)[:, 1:3].tolist() == [
        [1, x + 1] for x in (10, 10, 12, 70, 70, 71)
    ]


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ({}, [(1, None)]),
        ({1: "confirmed"}, [(1, "confirmed")]),
        ({2: "confirmed"}, [(2, "confirmed")]),
        ({2: "rejected"}, [(1, None), (2, "rejected")]),
        ({1: "rejected", 2: "confirmed"}, [(2, "confirmed"), (1, "rejected")]),
    ],
)
def test_join_neither_loses_nor_spreads_a_verdict(tmp_path, verdicts, expected):
    recorder = begin_run(tmp_path)
    recorder.add_frame(make_pair(1), [make_track(1, make_box(10))])
    recorder.add_frame(make_pair(21), [make_track(2, make_box(70), 0.8)])
    write_outputs(tmp_path)
    with Database(tmp_path) as db:
        for person_id, verdict in verdicts.items():
            set_verdicts(db, "A", [person_id], verdict)
    recorder.add_frame(make_pair(22), [make_track(2, None, 0.8, "coasting", same_as=1)])
    recorder.finish_run(True)
    assert [(person.id, person.verdict) for person in write_outputs(tmp_path).people] == expected


def test_each_entry_names_its_own_photo_which_is_kept_at_full_resolution(tmp_path):
    recorder = begin_run(tmp_path, make_recording("DJI_0001", stills=True))
    image = np.tile(make_ground_texture(), 2)
    for number, score in ((1, 0.01), (2, 0.9)):
        frame = Frame(number, number, image, file_name=f"DJI_000{number}.JPG", is_still=True)
        recorder.add_frame(FramePair(number, frame), [make_track(number, make_box(900), score)])
    recorder.finish_run(True)
    search = write_outputs(tmp_path)
    assert format_times(search.people[0]) == "DJI_0002.JPG."
    with Database(tmp_path) as db:
        data = read_full_resolution_jpeg(db, search.people[0].views[0].image_key)
        assert decode_jpeg(data).shape == (1200, 2400)
        assert read_full_resolution_jpeg(db, search.weak_people[0].views[0].image_key) is None


def test_entry_names_the_video_of_the_camera_that_detected_it(tmp_path):
    recorder = begin_run(tmp_path, make_recording(cameras=("thermal", "visible")))
    frame = make_pair(1).thermal
    track = make_track(1, make_box(9), visible_box=make_box(9), seen_by=("visible",))
    recorder.add_frame(FramePair(0, frame, frame), [track])
    recorder.finish_run(True)
    assert format_times(write_outputs(tmp_path).people[0]) == "clip.visible at 0:00.0."


def test_clues_and_temperatures_reach_the_outputs(tmp_path):
    person = make_track(1, make_box(0), color="red", temperature=Temperature(31.04, -2.0))
    record_frames(
        tmp_path, [[person, make_track(2, make_box(50), 0.05, is_clue=True, color="red")]]
    )
    write_outputs(tmp_path)
    with Database(tmp_path) as db:
        set_verdicts(db, "A", [1, 2], "confirmed")
    search = write_outputs(tmp_path)
    names = "kind", "color", "peak_temperature_c", "background_temperature_c"
    assert [[build_properties(entry)[name] for name in names] for entry in search.people] == [
        ["person", "red", 31.0, -2.0],
        ["clue", "red", None, None],
    ]
    assert search.summary["people"] == search.summary["clues"] == {"confirmed": 1}
    assert read_mot_rows(tmp_path)[:, 1].tolist() == [1]
