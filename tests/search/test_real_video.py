"""Guards on the figures in docs/accuracy-video.md. Each bound is a little below its figure."""

import numpy as np
import pytest

import warmtrace
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.evaluate.tracking import score_target, score_tracks
from warmtrace.lab.labels import read_coco


def track_clip(data, output_directory, name, *cameras):
    """Return the people, and the first camera's MOT file."""
    sources = {camera: data / "clips" / name / f"{camera}.mp4" for camera in cameras}
    search = warmtrace.track(out=output_directory, threads=1, **sources)
    return search.people, read_mot(next(output_directory.glob(f"tracks/*.{cameras[0]}.txt")))


def test_forest_flight_gives_a_short_list_and_gains_from_the_second_camera(data, tmp_path):
    images = read_coco(data / "clips" / "wisard-erie" / "thermal.json")
    rows = np.array([(image.image_id, *box, 1) for image in images for box in image.people])
    truth = MotTable.from_array(np.insert(rows, 1, range(len(rows)), axis=1))
    _, thermal_tracks = track_clip(data, tmp_path / "thermal", "wisard-erie", "thermal")
    people, tracks = track_clip(data, tmp_path / "both", "wisard-erie", "thermal", "visible")
    assert 4 <= sum(person.tier == "likely" for person in people) <= 8
    assert len(people) <= 30
    thermal_coverage = score_tracks(truth, thermal_tracks, 0.25).recall
    assert score_tracks(truth, tracks, 0.25).recall >= max(0.7, thermal_coverage)


@pytest.mark.parametrize(
    ("name", "min_idf1"), [("asl-building", 0.89), ("asl-street-a", 0.52), ("asl-street-b", 0.78)]
)
def test_thermal_idf1(data, tmp_path, name, min_idf1):
    _, tracks = track_clip(data, tmp_path, name, "thermal")
    assert score_tracks(read_mot(data / "clips" / name / "gt.txt"), tracks, 0.3).idf1 > min_idf1


def test_person_in_a_group_keeps_one_id(data, tmp_path):
    _, tracks = track_clip(data, tmp_path, "uav123-group2", "visible")
    scores = score_target(read_mot(data / "clips" / "uav123-group2" / "target.txt"), tracks, 0.3)
    assert scores.coverage > 0.95
    assert len(scores.ids) == 1


def test_crowd_idf1(data, tmp_path):
    _, tracks = track_clip(data, tmp_path, "pets09", "visible")
    # A wide margin: a few crossings move this figure by several points.
    assert score_tracks(read_mot(data / "clips" / "pets09" / "gt.txt"), tracks, 0.5).idf1 > 0.35


def test_thermal_camera_that_detects_nobody_does_not_veto_the_visible_one(data, tmp_path):
    _, tracks = track_clip(data, tmp_path, "rgbt234-aftertree", "thermal", "visible")
    truth = read_mot(data / "clips" / "rgbt234-aftertree" / "target.txt")
    assert score_target(truth, tracks, 0.3).coverage > 0.75


def test_lying_person_is_one_likely_entry_and_the_logo_is_none(data, tmp_path):
    _, tracks = track_clip(data, tmp_path, "aos-field", "thermal")
    assert len(set(tracks.ids[(tracks.frames >= 39) & (tracks.frames <= 65)])) == 1
    tracks = tracks[tracks.frames > 20]  # before that, a real warm spot passes the logo
    assert not ((tracks.boxes[:, 0] > 450) & (tracks.boxes[:, 3] < 56)).any()
