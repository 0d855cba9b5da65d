import threading
from itertools import count

import numpy as np
import pytest
from footage.synthetic import (
    encode_video,
    make_color_texture,
    make_texture,
    truncate_file,
    write_bytes,
    write_video,
)

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.prefetch import prefetch_items
from warmtrace.footage.video.writer import VideoWriter


def read_until_error(source):
    frames = []
    with pytest.raises(InputError) as caught:
        frames.extend(source.read_frames())
    return frames, str(caught.value)


def make_frames(frame_count):
    return [make_texture(seed=seed) for seed in range(frame_count)]


def test_times_come_from_the_container_and_gray_levels_are_preserved(tmp_path):
    image, times_s = make_texture((161, 127)), [0, 0.1, 0.2, 0.7, 0.75]
    with VideoWriter(path := tmp_path / "a.mp4", 10) as writer:
        for time_s in times_s:
            writer.write_frame(image, time_s)
    frames = list(open_source(path, "thermal").read_frames())
    assert [frame.time_s for frame in frames] == pytest.approx(times_s)
    assert [frame.number for frame in frames] == [1, 2, 3, 4, 5]
    assert np.abs(frames[0].grey[:127, :161] - image.astype(int)).mean() < 2
    assert np.abs(frames[0].color[..., 1] - frames[0].grey.astype(int)).mean() < 1


def test_full_range_video_is_not_stretched(tmp_path):
    bgr = np.dstack([make_texture()] * 3)
    path = encode_video(tmp_path / "a.avi", [bgr] * 2, "mjpeg", "yuvj420p", "bgr24", qmax="2")
    gray = next(open_source(path, "thermal").read_frames()).grey
    assert np.abs(gray - make_texture().astype(int)).mean() < 2


def test_16_bit_video_keeps_low_contrast_detail(tmp_path):
    counts = make_texture().astype(np.uint16) // 4 + 8000
    path = encode_video(tmp_path / "a.mkv", [counts] * 2, "ffv1", "gray16le", "gray16le")
    frame = next(open_source(path, "thermal").read_frames())
    assert np.ptp(frame.grey) > 200 and np.array_equal(frame.raw, counts)


def test_10_bit_luma_matches_the_color_image(tmp_path):
    path = encode_video(tmp_path / "a.mkv", [make_color_texture()], "ffv1", "yuv420p10le", "bgr24")
    frame = next(open_source(path, "visible").read_frames())
    assert np.abs(frame.grey - frame.color @ (0.114, 0.587, 0.299)).mean() < 1.5


@pytest.mark.parametrize("rotation_deg", [90, 180, -90])
def test_display_rotation_is_applied(tmp_path, rotation_deg):
    images = [np.dstack([make_texture()] * 3)]
    path = encode_video(tmp_path / "a.mp4", images, source_format="bgr24", rotation=rotation_deg)
    frame = next(open_source(path, "visible").read_frames())
    expected = np.rot90(make_texture(), rotation_deg // 90).astype(int)
    assert np.abs(frame.grey - expected).mean() < 4
    assert np.abs(frame.color[..., 1] - expected).mean() < 4


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_seeking_gives_the_same_frames(tmp_path, suffix):
    images = [np.roll(make_texture(), 3 * index, 0) for index in range(60)]
    source = open_source(encode_video(tmp_path / f"a.{suffix}", images, g="10"), "thermal")
    frames = list(source.read_frames())
    assert len(frames) == 60
    first = next(source.read_frames(frames[45].time_s))
    assert first.number == 46 and np.array_equal(first.grey, frames[45].grey)
    assert len(source.sample_frames([0, 1000])) == 2 or suffix == "h264"  # it has no duration


@pytest.mark.parametrize(("suffix", "audio_s"), [("mp4", 0), ("mkv", 0), ("mkv", 7)])
def test_a_truncated_video_yields_its_frames_then_raises(tmp_path, suffix, audio_s):
    path = tmp_path / f"a.{suffix}"
    if suffix == "mp4":
        with VideoWriter(path, 10) as writer:
            for index, image in enumerate(make_frames(60)):
                writer.write_frame(image, index / 10)
    else:
        encode_video(path, make_frames(60), audio_s=audio_s)
    frames, message = read_until_error(open_source(truncate_file(path, 0.5), "thermal"))
    assert 20 < len(frames) < 40
    assert str(path) in message and "cut off" in message


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "flv", "ts"])
def test_a_longer_audio_track_is_not_truncation(tmp_path, suffix):
    path = encode_video(tmp_path / f"a.{suffix}", make_frames(20), audio_s=5)
    assert len(list(open_source(path, "thermal").read_frames())) == 20


def test_corruption_in_the_middle_loses_only_the_middle(tmp_path):
    path = encode_video(tmp_path / "a.mp4", make_frames(40), g="5")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    frames, message = read_until_error(open_source(write_bytes(path, data), "thermal"))
    assert "damaged" in message
    assert (frames[-1].number, frames[-1].time_s) == (40, pytest.approx(3.9))


def test_metadata_that_is_not_utf_8_does_not_prevent_opening(tmp_path):
    with VideoWriter(path := tmp_path / "a.mp4", 10, comment="PLACEHOLDER") as writer:
        writer.write_frame(make_texture(), 0)
    data = path.read_bytes().replace(b"PLACEHOLDER", b"\xff\xfe\xe9 Latin 1")
    write_bytes(path, data.replace(b"VideoHandler", b"\x10DJI.\xc0\xff\xfeAVC\x80"))
    assert len(list(open_source(path, "thermal").read_frames())) == 1


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.mp4", None, "no such file"),
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"notes from the search\n" * 99, "not a video"),
        ("a.txt", b"notes from the search\n" * 99, "not a video"),
        ("a.mp4", b"ffconcat version 1.0\nfile good.mp4\n", "not a video"),
        ("a.jpg", b"notes", "not an image"),
    ],
)
def test_bad_files_are_refused_in_one_line(tmp_path, name, content, reason):
    write_video(tmp_path / "good.mp4")
    if content is not None:
        write_bytes(tmp_path / name, content)
    with pytest.raises(InputError, match=f"^{tmp_path / name}: [^\n]*{reason}[^\n]*$"):
        open_source(tmp_path / name, "thermal")


@pytest.mark.parametrize(("name", "frame_count"), [("h264_klv.ts", 30), ("aphill_short.ts", 48)])
def test_real_transport_streams_decode(data, name, frame_count):
    source = open_source(data / "formats" / "klv" / name, "visible")
    assert len(list(source.read_frames())) == frame_count


def test_prefetch_yields_the_items_then_raises_their_error():
    def generate_items():
        yield from (None, 1, (2,))
        raise InputError("cut off")

    items = []
    with pytest.raises(InputError, match="cut off"):
        items.extend(prefetch_items(generate_items(), 2))
    assert items == [None, 1, (2,)]


def test_prefetch_is_bounded_and_stops_when_closed():
    numbers = count()
    prefetched = prefetch_items(numbers, 3)
    assert next(prefetched) == 0
    threading.Event().wait(0.1)
    prefetched.close()
    assert next(numbers) <= 6
    assert "prefetch" not in [thread.name for thread in threading.enumerate()]
