"""MP4 files with no index, and recognizing truncated or repaired copies of a file."""

from contextlib import suppress

import av
import numpy as np
import pytest
from footage.synthetic import encode_video, make_texture, truncate_file, write_bytes, write_image

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.recordings import discover_recordings, open_source


def make_frames(seed, frame_count=40, size=(160, 128)):
    texture = make_texture(size, seed)
    return [np.roll(texture, 3 * index, 0) for index in range(frame_count)]


def remove_index(path):
    """Leave what a crash leaves: no `moov` box, and a size of 0 in the `mdat` box."""
    data = bytearray(path.read_bytes())
    data = data[: data.rindex(b"moov") - 4]
    data[data.index(b"mdat") - 4 : data.index(b"mdat")] = bytes(4)
    return write_bytes(path, data)


def read_images(source, start_s=0.0):
    frames = []
    with suppress(InputError):
        frames.extend(source.read_frames(start_s))
    return [frame.grey for frame in frames]


def compute_signature(path):
    (item,) = open_source(path, "thermal").list_media()
    return item.compute_signature()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"audio_s": 4},
        {"audio_s": 4, "x264-params": "aud=1:slices=2"},
        {"audio_s": 4, "codec": "libx265"},
    ],
)
def test_all_frames_are_recovered_with_a_siblings_parameters(tmp_path, options):
    path = encode_video(tmp_path / "card/b/DJI_0003.MP4", make_frames(0), g="10", **options)
    expected = read_images(open_source(path, "thermal"))
    content = remove_index(path).read_bytes()
    # The nearest video has another size, so its parameters must be rejected.
    encode_video(tmp_path / "card/b/DJI_0002.MP4", make_frames(1, 2, (96, 64)), g="10", **options)
    encode_video(tmp_path / "card/a/DJI_0001.MP4", make_frames(2, 2), g="10", **options)

    recordings = discover_recordings([tmp_path / "card"], None, None, None).recordings
    (source,) = (s for each in recordings for s in each.sources.values() if s.label == str(path))
    assert np.array_equal(read_images(source), expected)
    assert np.array_equal(read_images(source, 2.5)[0], expected[25])
    with pytest.raises(InputError, match=r"DJI_0003\.MP4: .*not finished.* 4\.0 s were recovered"):
        list(source.read_frames())
    assert path.read_bytes() == content


def test_parameters_in_the_stream_need_no_sibling(tmp_path):
    options = {"x264-params": "repeat-headers=1"}
    path = remove_index(encode_video(tmp_path / "a.mp4", make_frames(0), **options))
    source = open_source(path, "thermal")
    assert (len(read_images(source)), source.duration_s) == (40, 4)


def test_without_parameters_the_error_names_the_remedy(tmp_path):
    path = remove_index(encode_video(tmp_path / "a.mp4", make_frames(0)))
    with pytest.raises(InputError, match="put an intact video from the same camera"):
        open_source(path, "thermal")


@pytest.mark.parametrize("seed", range(20))
def test_a_corrupted_unindexed_file_gives_frames_or_an_input_error(tmp_path, seed):
    rng = np.random.default_rng(seed)
    encode_video(tmp_path / "a.mp4", make_frames(1, 2))
    path = remove_index(encode_video(tmp_path / "b.mp4", make_frames(0, 12)))
    data = np.fromfile(path, np.uint8)
    data[rng.integers(8, len(data), 20)] = rng.integers(0, 4, 20)
    write_bytes(path, data[: rng.integers(8, len(data))].tobytes())
    with pytest.raises(InputError, match=r"b\.mp4: "):
        list(open_source(path, "thermal").read_frames())


@pytest.mark.parametrize("change", ["truncated", "zero-filled", "mkv", "ts"])
def test_a_partial_or_remuxed_video_is_the_same_footage(tmp_path, change):
    whole = encode_video(tmp_path / "whole.mp4", make_frames(0, 600, (64, 48)))
    content = whole.read_bytes()
    if change in ("mkv", "ts"):
        path = tmp_path / f"copy.{change}"
        with av.open(whole) as source, av.open(path, "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                target.mux(packet)
    else:
        size = len(content) if change == "zero-filled" else 0
        path = write_bytes(tmp_path / "copy.mp4", content[: len(content) // 4].ljust(size, b"\0"))
    signature = compute_signature(path)
    assert signature.is_same_footage(compute_signature(whole))
    assert (signature.length == 600) == (change in ("mkv", "ts"))


def test_videos_with_the_same_opening_are_different_footage(tmp_path):
    first, second = (
        compute_signature(
            encode_video(tmp_path / f"{seed}.mp4", make_frames(0, 90) + make_frames(seed, 10))
        )
        for seed in (1, 2)
    )
    assert first.checksums[8] == second.checksums[8] and not first.is_same_footage(second)


def test_a_truncated_jpeg_is_the_same_footage_but_one_with_the_same_top_is_not(tmp_path):
    image = make_texture()
    whole = compute_signature(write_image(tmp_path / "a.jpg", image))
    assert compute_signature(truncate_file(tmp_path / "a.jpg", 0.4)).is_same_footage(whole)
    image[-8:, -8:] = 255
    assert not compute_signature(write_image(tmp_path / "b.jpg", image)).is_same_footage(whole)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif"])
def test_the_fingerprint_follows_content_and_not_names(tmp_path, suffix):
    image = make_texture((640, 512))
    paths = [write_image(tmp_path / f"{name}.{suffix}", image) for name in "ab"]
    image[120:126, 300:303] = 255
    paths.append(write_image(tmp_path / f"other/a.{suffix}", image))
    items = [open_source(path, "thermal").list_media()[0] for path in paths]
    original, copy, changed = (item.compute_fingerprint() for item in items)
    assert original == copy != changed
