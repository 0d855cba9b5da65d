import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.lab.evaluate.mot import MotTable, read_mot, write_mot
from warmtrace.lab.evaluate.search import score_entries
from warmtrace.lab.evaluate.tracking import score_target, score_tracks


def make_track(id_, left, frames=range(1, 11), score=1.0):
    """One 10x20 stationary box."""
    return [(frame, id_, left, 0, left + 10, 20, score) for frame in frames]


def make_table(*tracks):
    return MotTable.from_array([row for track in tracks for row in track])


def make_crossing_tracks():
    """Six people who cross, and tracks with misses, jitter, duplicates and id switches."""
    rng = np.random.RandomState(1)  # the generator whose stream never changes
    frames, ids = np.divmod(np.arange(6, 366), 6)
    boxes = np.tile(rng.uniform(0, 40, (6, 2))[ids] + frames[:, None] * rng.randn(6, 2)[ids] / 3, 2)
    truth = np.c_[frames, ids, boxes + np.array([0, 0, 14, 24]), np.ones(360)]
    tracks = np.vstack([truth, truth])
    tracks[:, 1] = np.r_[(ids + frames // 25) % 7, ids + 10]
    tracks[:, 2:6] += rng.uniform(-4, 4, (720, 4))
    return truth, tracks[rng.rand(720) < np.repeat([0.85, 0.15], 360)]


def test_scores_match_trackeval():
    scores = score_tracks(*map(MotTable.from_array, make_crossing_tracks()), iou_threshold=0.5)
    actual = [scores.hota, scores.detection_accuracy, scores.association_accuracy, scores.idf1]
    expected = [0.27029612658, 0.46467554056, 0.15786431334, 0.37777777778]  # version 1.3.0
    assert actual == pytest.approx(expected, abs=1e-9)


def test_split_track_halves_idf1():
    scores = score_tracks(
        make_table(make_track(1, 0)),
        make_table(make_track(7, 0, range(1, 6)), make_track(8, 0, range(6, 11))),
    )
    assert (scores.hota, scores.idf1, scores.recall) == pytest.approx((0.5**0.5, 0.5, 1))


def test_iou_and_center_error_thresholds():
    truth, shifted = make_table(make_track(1, 0)), make_table(make_track(1, 5))
    assert [score_tracks(truth, shifted, iou).idf1 for iou in (0.3, 0.5)] == [1, 0]
    assert [score_tracks(truth, shifted).get_center_precision(px) for px in (4, 5)] == [0, 1]


def test_one_track_matches_one_person():
    assert (
        score_tracks(
            make_table(make_track(1, 0), make_track(2, 4)), make_table(make_track(1, 2))
        ).get_center_precision()
        == 0.5
    )


def test_no_tracks_score_zero():
    scores = score_tracks(make_table(make_track(1, 0)), make_table())
    assert (scores.hota, scores.idf1, scores.get_center_precision()) == (0, 0, 0)


def test_ignore_regions_do_not_drop_matched_boxes():
    truth = make_table(make_track(1, 0), make_track(2, 1, score=0), make_track(3, 50, score=0))
    assert score_tracks(
        truth, make_table(make_track(1, 0), make_track(2, 50))
    ).hota == pytest.approx(1)


def test_duplicate_id_in_a_frame_is_rejected():
    with pytest.raises(InputError, match="twice in frame 1"):
        score_tracks(make_table(make_track(1, 0)), make_table(make_track(1, 0), make_track(1, 50)))


def test_passing_track_does_not_take_over_target():
    tracks = make_table(
        make_track(4, 2, range(1, 9)),
        make_track(5, 0, [4, 5]),
        make_track(6, 80),
        make_track(7, 0, [10]),
    )
    scores = score_target(make_table(make_track(1, 0)), tracks)
    assert (scores.coverage, scores.main_id_coverage, scores.ids) == (0.9, 0.8, [4, 7])


def test_search_is_scored_by_entries():
    truth = make_table(*(make_track(n, 30 * n) for n in range(1, 6)), make_track(6, 300, score=0))
    entries = make_table(
        make_track(1, 30, range(1, 5)),
        make_track(2, 30, range(6, 11)),  # the first person again
        make_track(3, 60, range(1, 6)),
        make_track(3, 90, range(6, 11)),  # one entry for two people
        make_track(4, 120, score=0.3),
        make_track(5, 300),  # in an ignore region
        make_track(6, 400),
        make_track(7, 500, score=0.3),
    )
    scores = score_entries(truth, entries)
    assert (scores.people, scores.found_likely, scores.listed, scores.entries_per_person) == (
        5,
        2,
        3,
        1.5,
    )
    assert (scores.false_ids, scores.false_possible, scores.missed_ids[1:]) == ([6], 1, [4, 5])
    assert score_entries(truth, make_table()).listed == 0


def test_from_tracks_keeps_likely_tracks_without_trailing_predictions():
    def make_reports(state, score):
        box = (0, 0, 5, 5)
        return [Track(1, score, state, box), Track(2, 0.9 - score, state, box)]

    steps = [("detected", 0.2), ("coasting", 0.2), ("detected", 0.8), ("coasting", 0.8)]
    table = MotTable.from_tracks(enumerate((make_reports(*step) for step in steps), 1), "thermal")
    assert (table.frames.tolist(), set(table.ids)) == ([1, 2, 3], {1})


def test_subsampling_renumbers_frames():
    assert make_table(make_track(1, 0)).subsample_frames(3).frames.tolist() == [1, 2, 3, 4]


def test_mot_text_counts_pixels_from_one(tmp_path):
    path = tmp_path / "gt.txt"
    path.write_bytes(b"\xef\xbb\xbf1;3;1;1;10;20\r\n\r\n2 3 5.5 1 10 20 0 1 1\r\n")
    table = read_mot(path)
    assert table.boxes.tolist() == [[0, 0, 10, 20], [4.5, 0, 14.5, 20]]
    assert table.scores.tolist() == [1, 0]
    write_mot(path, table)
    assert read_mot(path).boxes.tolist() == table.boxes.tolist()


@pytest.mark.parametrize(
    "line",
    ["1,2,3", "1,1,nan,0,5,5", "1,1,0,0,-5,5", "1.5,1,0,0,5,5", "1,1,,0,5,5,1", "1;1;0,5;0;5;5"],
)
def test_invalid_line_is_reported_by_number(tmp_path, line):
    (tmp_path / "gt.txt").write_text(f"1,1,0,0,5,5\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_mot(tmp_path / "gt.txt")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("0123456789,.-e \n", max_size=60))
def test_arbitrary_text_parses_or_raises_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(f"1,1,1,1,1,{text}")
    try:
        assert np.isfinite(read_mot(path).boxes).all()
    except InputError as error:
        assert "line" in str(error)


def test_from_tracks_gives_merged_boxes_to_the_surviving_track():
    def make_report(id_, left=None, same_as=None):
        box = None if left is None else (left, 0, left + 5, 5)
        return Track(id_, 0.9 if id_ == 1 else 0.2, "detected", box, same_as=same_as)

    frames = [
        [make_report(1, 10), make_report(2, 11)],
        [make_report(2, 20)],
        [make_report(3, 30), make_report(2, same_as=1)],
        [make_report(3, same_as=2)],
    ]
    table = MotTable.from_tracks(enumerate(frames, 1), "thermal")
    assert (table.ids.tolist(), table.boxes[:, 0].tolist()) == ([1, 1, 1], [10, 20, 30])
