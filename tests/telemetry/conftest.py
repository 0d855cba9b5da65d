from fractions import Fraction

import av
import numpy as np
import pytest

from warmtrace.core.errors import InputError
from warmtrace.telemetry.read import read_telemetry


@pytest.fixture
def read_content(tmp_path):
    """Save text or bytes under a name, and read it as telemetry."""

    def save_and_read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_telemetry(tmp_path / name)

    return save_and_read


@pytest.fixture
def check_corruption(read_content):
    """Assert that truncated and corrupted copies give a valid pose or an InputError."""

    def check(name, content, copy_count=120):
        rng, readable_count = np.random.default_rng(0), 0
        for index in range(copy_count):
            corrupt = bytearray(content[: rng.integers(len(content) // 2, len(content) + 1)])
            for _ in range(rng.integers(4)):
                corrupt[rng.integers(len(corrupt))] = rng.choice([*b"0-.,:e(\n", rng.integers(256)])
            try:
                telemetry = read_content(f"{index}{name}", bytes(corrupt))
            except InputError as error:
                assert name in str(error) and "\n" not in str(error)
                continue
            readable_count += 1
            for pose in (telemetry.get_first_pose(), telemetry.at(0.5)):
                if pose and pose.latitude is not None:
                    assert abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180
        assert readable_count > copy_count // 10

    return check


@pytest.fixture
def make_video(tmp_path):
    """A tiny video at one frame a second, with one (time, bytes) packet track if asked."""

    def make(name, seconds, creation_time=None, track=None, packets=()):
        with av.open(tmp_path / name, "w") as container:
            if creation_time:
                container.metadata["creation_time"] = creation_time
            video = container.add_stream("libx264", rate=1, width=32, height=32)
            video.codec_context.options = {"preset": "ultrafast", "tune": "zerolatency"}
            if track:
                add = container.add_data_stream if track == "klv" else container.add_mux_stream
                data_stream = add(track)
                data_stream.time_base = Fraction(1, 1000)
            for index in range(seconds):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts = index
                container.mux(video.encode(frame))
            container.mux(video.encode())
            for time_s, content in packets:
                packet = av.Packet(content)
                packet.stream, packet.time_base = data_stream, Fraction(1, 1000)
                packet.pts = packet.dts = round(time_s * 1000)
                packet.duration = 1000
                container.mux(packet)
        return tmp_path / name

    return make
