from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame
from warmtrace.core.pose import Pose
from warmtrace.footage.pairing import pair_frames

GRAY = np.zeros((2, 2), np.uint8)


def make_video_frames(times):
    return (Frame(time_s, number, GRAY) for number, time_s in enumerate(times, 1))


def make_photos(names, seconds=None):
    for index, name in enumerate(names):
        pose = seconds and Pose(clock=datetime(2026, 5, 1) + timedelta(seconds=seconds[index]))
        yield Frame(float(index), index + 1, GRAY, pose=pose, file_name=name, is_still=True)


def get_frame_numbers(pairs):
    return [(p.thermal and p.thermal.number, p.visible and p.visible.number) for p in pairs]


TIMES = st.lists(st.integers(0, 3000), unique=True, max_size=40).map(
    lambda ms: [t / 1000 for t in sorted(ms)]
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TIMES, TIMES, st.floats(-2, 2))
def test_each_frame_appears_once_in_time_order(thermal, visible, offset_s):
    pairs = list(pair_frames(make_video_frames(thermal), make_video_frames(visible), offset_s))
    assert [p.thermal.time_s for p in pairs if p.thermal] == thermal
    assert [p.visible.time_s for p in pairs if p.visible] == visible
    assert (np.diff([p.time_s for p in pairs]) >= 0).all()


@pytest.mark.parametrize("rates", [(30, 25), (9, 30), (30, 60), (30, 29.97), (2, 2)])
@pytest.mark.parametrize("offset_s", [0, 0.5 + 1 / 60, -1.3])
def test_slower_camera_pairs_with_nearest_frames(rates, offset_s):
    thermal, visible = (np.arange(0, 10, 1 / rate) for rate in rates)
    pairs = pair_frames(make_video_frames(thermal), make_video_frames(visible), offset_s)
    complete_pairs = [p for p in pairs if p.thermal and p.visible]
    assert len(complete_pairs) >= (10 - abs(offset_s)) * min(rates) - 2
    skews_s = [abs(p.visible.time_s - offset_s - p.thermal.time_s) for p in complete_pairs[1:-1]]
    assert max(skews_s) <= 0.5 / max(rates) + 0.003


def test_frames_are_not_paired_across_dropped_frames():
    pairs = pair_frames(
        make_video_frames([0, 0.04, 0.08, 0.8, 0.84]),
        make_video_frames([0, 0.04, 0.4, 0.44, 0.84]),
        0,
    )
    assert get_frame_numbers(pairs) == [
        (1, 1),
        (2, 2),
        (3, None),
        (None, 3),
        (None, 4),
        (4, None),
        (5, 5),
    ]


def test_visible_only_source_keeps_its_clock():
    assert [p.time_s for p in pair_frames(None, make_video_frames([0, 1]), 0.7)] == [0, 1]


def test_error_is_raised_after_other_camera_ends():
    def read_truncated_video():
        yield from make_video_frames([0, 1])
        raise InputError("cut off")

    pairs = []
    with pytest.raises(InputError, match="cut off"):
        pairs.extend(pair_frames(read_truncated_video(), make_video_frames([0, 1, 2, 3]), 0))
    assert get_frame_numbers(pairs) == [(1, 1), (2, 2), (None, 3), (None, 4)]


def test_photos_pair_by_name_despite_gaps():
    thermal = make_photos([f"DJI_2024082207415{n}_000{n}_T.JPG" for n in (1, 2, 4, 5)])
    visible = make_photos([f"DJI_2024082207415{n + 1}_000{n}_W.JPG" for n in (2, 3, 4, 5)])
    assert get_frame_numbers(pair_frames(thermal, visible)) == [
        (1, None),
        (2, 1),
        (None, 2),
        (3, 3),
        (4, 4),
    ]


@pytest.mark.parametrize("skew_s", [0, 7200])
def test_photos_with_unrelated_names_pair_by_capture_time(skew_s):
    thermal = make_photos(["DJI_0001_R.JPG", "DJI_0003_R.JPG", "DJI_0005_R.JPG"], [0, 5, 10])
    visible = make_photos(["DJI_0002.JPG", "DJI_0006.JPG"], [skew_s, skew_s + 11])
    assert get_frame_numbers(pair_frames(thermal, visible)) == [(1, 1), (2, None), (3, 2)]


def test_photos_without_names_or_times_pair_in_order():
    pairs = pair_frames(
        make_photos(["a1.png", "a2.png"]), make_photos(["x7.png", "x8.png", "x9.png"])
    )
    assert get_frame_numbers(pairs) == [(1, 1), (2, 2), (None, 3)]
