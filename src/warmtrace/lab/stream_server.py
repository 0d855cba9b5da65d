"""A loopback video server and publisher, for rehearsals, tests and benchmarks."""

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from warmtrace.core.types import ImageArray

_CONTAINERS = {"rtsp": "rtsp", "rtmp": "flv", "udp": "mpegts"}
_OPTIONS = {"flush_packets": "1", "max_interleave_delta": "1"}


def find_free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class StreamServer:
    """mediamtx, with only RTSP over TCP and RTMP, on loopback. With a password, readers need it."""

    def __init__(self, directory: Path, password: str | None = None) -> None:
        self.ports = {"rtsp": find_free_port(), "rtmp": find_free_port()}
        reader = {"user": "pilot", "pass": password} if password else {"user": "any"}
        settings = {
            **dict.fromkeys(("hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            "rtspTransports": ["tcp"],
            "rtspAddress": f"127.0.0.1:{self.ports['rtsp']}",
            "rtmpAddress": f"127.0.0.1:{self.ports['rtmp']}",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                reader | {"permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._settings = directory / "mediamtx.yml"
        self._settings.write_text(json.dumps(settings))
        self.start()

    def get_url(self, scheme: str, name: str) -> str:
        return f"{scheme}://127.0.0.1:{self.ports[scheme]}/live/{name}"

    def start(self) -> None:
        self._process = subprocess.Popen(
            ["mediamtx", self._settings],
            cwd=self._settings.parent,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"MTX_MOQ": "no"},  # older releases reject this as a config key
        )
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["rtmp"]), 1):
                return
            time.sleep(0.02)
        raise RuntimeError(f"mediamtx failed to start with config {self._settings}")

    def close(self) -> None:
        """Kill the server without closing its connections, to simulate a power failure."""
        self._process.kill()
        self._process.wait()


def encode_low_latency(path: Path, images: Iterable[ImageArray], fps: int) -> Path:
    """Encode as a drone's downlink does: no B-frames, and one keyframe per second."""
    with av.open(str(path), "w") as file:
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(fps), "crf": "23"}
        stream = file.add_stream("libx264", rate=fps, options=options)
        for frame_index, image in enumerate(images):
            if frame_index == 0:
                context = stream.codec_context
                context.height, context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "bgr24")
            file.mux(stream.encode(frame.reformat(format="yuv420p", dst_color_range="MPEG")))
        file.mux(stream.encode(None))
    return path


class StreamPublisher:
    """Publishes a video in a real-time loop. Its clock keeps running during an outage."""

    def __init__(self, video: Path, address: str, klv: Callable[[], bytes] | None = None) -> None:
        self._file = av.open(str(video))
        self._template = self._file.streams.video[0]
        self._packets = [(bytes(p), p.is_keyframe) for p in self._file.demux(video=0) if p.size]
        self._period_s = 1 / Fraction(str(self._template.average_rate or 30))
        self._address, self._klv = address, klv
        self._closed = threading.Event()
        self.started_s = time.monotonic()  # when frame 1 was due
        self._thread = threading.Thread(target=self._run_publisher, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._file.close()

    def _run_publisher(self) -> None:
        container_format = _CONTAINERS[self._address.partition(":")[0]]
        options = _OPTIONS | ({"rtsp_transport": "tcp"} if container_format == "rtsp" else {})
        while not self._closed.is_set():
            with (
                suppress(av.FFmpegError, OSError),
                av.open(self._address, "w", container_format, container_options=options) as output,
            ):
                self._publish_packets(output)
            self._closed.wait(0.1)

    def _publish_packets(self, output: Any) -> None:
        video = output.add_stream_from_template(self._template)
        data = output.add_data_stream("klv") if self._klv else None
        first_index = frame_index = int((time.monotonic() - self.started_s) / self._period_s)
        while not self._closed.wait(
            self.started_s + frame_index * self._period_s - time.monotonic()
        ):
            content, is_keyframe = self._packets[frame_index % len(self._packets)]
            for stream, payload in ((data, self._klv and self._klv()), (video, content)):
                if stream is not None:
                    packet = av.Packet(payload)
                    packet.stream, packet.time_base = stream, self._period_s
                    packet.pts = packet.dts = frame_index - first_index
                    packet.is_keyframe = is_keyframe
                    output.mux(packet)
            frame_index += 1
