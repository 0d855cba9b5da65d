"""Real servers and sockets, all on loopback. Timeouts are long: benchmarks measure latency."""

import base64
import json
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing, nullcontext
from types import SimpleNamespace
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest
from footage.synthetic import make_texture
from hypothesis import given, settings
from hypothesis import strategies as st

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import write_outputs
from warmtrace.footage.discovery.recordings import discover_recordings, open_source
from warmtrace.footage.streams import receiver
from warmtrace.footage.streams.endpoint import Endpoint
from warmtrace.footage.streams.source import LiveFeed, StreamSource
from warmtrace.footage.streams.url import redact_url
from warmtrace.lab.stream_server import (
    StreamPublisher,
    StreamServer,
    encode_low_latency,
    find_free_port,
)

PASSWORD = "s3cret#w@rd"
TIMEOUT_S = 120


@pytest.fixture
def close_later():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def start_server(close_later, tmp_path):
    if shutil.which("mediamtx") is None:
        pytest.skip("mediamtx is not on the PATH")
    return lambda password=None: close_later(StreamServer(tmp_path, password))


@pytest.fixture
def clip(tmp_path):
    return encode_low_latency(tmp_path / "clip.mp4", [make_texture()] * 10, 10)


@pytest.fixture(scope="module")
def people_clip(tmp_path_factory):
    from warmtrace.lab.simulate.scenes import scene

    flight = scene("crossing", visible=None, duration_s=1)
    image = flight.render_image("thermal", 1)
    images = [np.roll(image, 2 * min(n, 10 - n), 1) for n in range(10)]
    return encode_low_latency(tmp_path_factory.mktemp("people") / "a.mp4", images, 5)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_S} s"
        time.sleep(0.02)
    return result


def create_feed(messages=None, **urls):
    sources = {camera: StreamSource(src, camera, Settings()) for camera, src in urls.items()}
    return LiveFeed(sources, (messages if messages is not None else []).append)


def make_klv_packet():
    items = {13: struct.pack(">i", round(47.5 / 90 * (2**31 - 1))), 14: struct.pack(">i", 2**27)}
    body = b"".join(bytes([tag, len(value)]) + value for tag, value in items.items()) + b"\1\2"
    packet = bytes.fromhex("060e2b34020b01010e01030101000000") + bytes([len(body) + 2]) + body
    total = sum(byte << 8 * (1 - index % 2) for index, byte in enumerate(packet))
    return packet + struct.pack(">H", total & 0xFFFF)


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp"])
def test_a_stream_reconnects_after_its_server_restarts(start_server, close_later, clip, scheme):
    server, messages = start_server(), []
    close_later(StreamPublisher(clip, url := server.get_url(scheme, "t")))
    feed = close_later(create_feed(messages, thermal=url))
    before = wait_until(feed.read_pair)
    assert np.abs(before.thermal.grey - make_texture().astype(int)).mean() < 3
    server.close()
    wait_until(lambda: any("reconnecting" in line for line in messages))
    server.start()
    restarted_s = time.monotonic()
    after = wait_until(
        lambda: (pair := feed.read_pair()) and feed.arrival_time_s > restarted_s and pair
    )
    assert after.time_s > before.time_s and after.thermal.number > before.thermal.number
    assert feed.receivers["thermal"].disconnect_count >= 1


def test_a_slow_consumer_gets_the_latest_frames(start_server, close_later, clip):
    server = start_server()
    urls = {camera: server.get_url("rtsp", camera) for camera in ("thermal", "visible")}
    publishers = [close_later(StreamPublisher(clip, url)) for url in urls.values()]
    feed = close_later(create_feed(**urls))
    first = wait_until(
        lambda: (pair := feed.read_pair()) and pair.thermal and pair.visible and pair
    )
    thermal = feed.receivers["thermal"]
    wait_until(lambda: thermal.received_count >= first.thermal.number + 5)
    assert wait_until(feed.read_pair).thermal.number >= first.thermal.number + 5
    assert thermal.dropped_count >= 4
    publishers[0].close()  # a lost thermal stream must not block the visible one
    wait_until(lambda: (pair := feed.read_pair()) and pair.thermal is None)


def test_udp_waits_and_then_gives_poses_from_klv(close_later, clip, monkeypatch):
    monkeypatch.setattr(receiver, "CONNECT_TIMEOUT_S", 0.0)
    url, messages = f"udp://127.0.0.1:{find_free_port(socket.SOCK_DGRAM)}", []
    feed = close_later(create_feed(messages, thermal=url))
    assert feed.read_pair() is None and "waiting" in messages[0]
    close_later(StreamPublisher(clip, url, make_klv_packet))
    pose = wait_until(
        lambda: (p := feed.read_pair()) and p.thermal.pose.latitude and p.thermal.pose
    )
    assert (pose.latitude, pose.longitude) == pytest.approx((47.5, 11.25))


def test_a_macos_device_opens_at_its_own_frame_rate_and_survives_eagain(
    close_later, clip, monkeypatch
):
    container = close_later(av.open(clip))
    packets = [packet for packet in container.demux() if packet.size]
    frame_rates = []

    def demux_one_packet(*streams):
        if packets:
            yield packets.pop(0)
        raise BlockingIOError

    def open_device(url, mode, format, container_options, timeout):
        frame_rates.append(container_options.get("framerate"))
        if (url, format, frame_rates[-1]) != ("0", "avfoundation", "25"):
            raise av.error.OSError(5, "Input/output error")
        return nullcontext(SimpleNamespace(streams=container.streams, demux=demux_one_packet))

    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(av, "formats_available", {"avfoundation"})
    monkeypatch.setattr(
        "warmtrace.footage.streams.endpoint.sys", SimpleNamespace(platform="darwin")
    )
    device = close_later(create_feed(thermal="usb:0")).receivers["thermal"]
    wait_until(lambda: device.received_count == 10)
    assert frame_rates[:2] == ["30", "25"] and frame_rates.count("25") <= 2


def test_a_udp_port_in_use_is_refused(close_later):
    occupied = close_later(socket.socket(type=socket.SOCK_DGRAM))
    occupied.bind(("127.0.0.1", 0))
    with pytest.raises(InputError, match="in use"):
        next(open_source(f"udp://127.0.0.1:{occupied.getsockname()[1]}", "thermal").read_frames())


def test_connection_errors_give_the_reason_but_not_the_password(
    start_server, close_later, monkeypatch
):
    monkeypatch.setattr(receiver, "CONNECT_TIMEOUT_S", 1.0)
    port = start_server(PASSWORD).ports["rtsp"]
    reasons = {
        f"rtsp://pilot:{PASSWORD}@127.0.0.1:{find_free_port()}/a": "connection refused",
        f"rtsp://pilot:{PASSWORD}x@127.0.0.1:{port}/a": "password was refused",
        f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/a": "no stream of that name",
    }
    for url, reason in reasons.items():
        feed = close_later(create_feed(thermal=url))
        wait_until(lambda feed=feed: feed.receivers["thermal"].error_reason != "no answer")
        with pytest.raises(InputError, match=reason) as caught:
            wait_until(feed.read_pair)
        assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (([], "ftp://u:s3cret@127.0.0.1/a", None, None), "not a stream address"),
        (([], "rtsp://u:s3cret@127.0.0.1:port/a", None, None), "not a valid address"),
        (([], "usb:99", None, None), "capture device"),
        (([], "rtsp://u:s3cret@127.0.0.1/a", "a.mp4", None), "together with files"),
        (([], "rtsp://u:s3cret@127.0.0.1/a", None, "a.srt"), "needs live telemetry"),
        ((["rtsp:/u:s3cret@127.0.0.1/a"], None, None, None), "--thermal or --visible"),
    ],
)
def test_invalid_arguments_are_refused_before_connecting(arguments, reason):
    with pytest.raises(InputError, match=reason) as caught:
        discover_recordings(*arguments)
    assert "s3cret" not in str(caught.value)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("@:/?#&=%1 é", max_size=4), st.text("@:/?#&=%1 é", max_size=4))
def test_no_password_survives_redaction(before, after):
    secret = f"Q{before}Q{after}Q"
    for url in (
        f"rtsp://pilot:{secret}@127.0.0.1:8554/a",
        f"rtmp://127.0.0.1/live/a?user=pilot&pass={secret}",
        "rtsp://127.0.0.1/user=pilot&password=QQ&channel=1",
    ):
        assert "Q" not in redact_url(url)
    assert "Q" not in repr(Endpoint.parse("rtsp://pilot:Q@127.0.0.1/a"))


def send_mavlink(port, stop):
    from pymavlink.dialects.v20 import common

    with socket.socket(type=socket.SOCK_DGRAM) as link:
        mav, started = common.MAVLink(None, 1, 1), time.monotonic()
        while not stop.wait(0.1):
            ms = int(1000 * (time.monotonic() - started))
            for message in (
                mav.global_position_int_encode(
                    ms, 475_000_000, 112_500_000, 750_000, 50_000, 0, 0, 0, 0
                ),
                mav.attitude_encode(ms, 0, 0, 0, 0, 0, 0),
            ):
                link.sendto(message.pack(mav), ("127.0.0.1", port))


def start_search(url, out, *arguments):
    command = [sys.executable, "-m", "warmtrace", "track", "--thermal", url, "--out", out]
    command += ["--threads", "1", "--alerts", "-", *arguments]
    search = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    watchdog = threading.Timer(TIMEOUT_S, search.kill)
    watchdog.daemon = True
    watchdog.start()
    return search


def read_first_likely_alert(search):
    for line in search.stdout:
        if json.loads(line)["tier"] == "likely":
            return line
    pytest.fail(search.stderr.read())


def test_a_live_search_alerts_and_exits_cleanly_on_sigint(
    start_server, close_later, people_clip, tmp_path
):
    pytest.importorskip("pymavlink")
    pytest.importorskip("pytak")
    url = start_server(PASSWORD).get_url("rtsp", "t")
    close_later(StreamPublisher(people_clip, url))
    tak = close_later(socket.socket(type=socket.SOCK_DGRAM))
    tak.bind(("127.0.0.1", 0))
    tak.settimeout(TIMEOUT_S)
    port, stop_mavlink, out = (
        find_free_port(socket.SOCK_DGRAM),
        threading.Event(),
        tmp_path / "found",
    )
    threading.Thread(target=send_mavlink, args=[port, stop_mavlink], daemon=True).start()
    (config := tmp_path / "a.toml").write_text("[flight]\ngimbal_pitch_deg=-90\nthermal_fov_deg=45")
    search = start_search(
        url.replace("//", f"//pilot:{PASSWORD}@"),
        out,
        *("--telemetry", f"udp://127.0.0.1:{port}", "--config", config),
        *("--cot", f"udp://127.0.0.1:{tak.getsockname()[1]}"),
    )
    try:
        line, marker = read_first_likely_alert(search), ElementTree.fromstring(tak.recv(65536))
        wait_until((out / "live.jpg").exists)
        assert cv2.imread(str(out / "live.jpg")).shape == (512, 640, 3)
    finally:
        search.send_signal(signal.SIGINT)
        stdout, stderr = search.communicate()
        stop_mavlink.set()
    assert search.returncode == 0, stderr
    alert = json.loads(line)
    crop = np.frombuffer(base64.b64decode(alert["crops"]["thermal"]), np.uint8)
    assert len(line) < 20_000 and cv2.imdecode(crop, 0).max() > 150
    assert float(marker.find("point").get("lat")) == pytest.approx(47.5, abs=3e-4)
    assert f"ALERT likely person {alert['id']}" in stderr
    assert all(json.loads(other) for other in stdout.splitlines())
    ids = [
        f["properties"]["id"] for f in json.loads((out / "people.geojson").read_text())["features"]
    ]
    assert alert["id"] in ids and int(marker.get("uid").rpartition("-")[2]) in ids
    assert not (out / "live.jpg").exists()
    files = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"s3cret" not in files + stderr.encode()


def test_a_killed_search_keeps_every_announced_entry(close_later, people_clip, tmp_path):
    url = f"udp://127.0.0.1:{find_free_port(socket.SOCK_DGRAM)}"
    close_later(StreamPublisher(people_clip, url))
    search = start_search(url, tmp_path / "found")
    alert = json.loads(read_first_likely_alert(search))
    search.kill()
    search.communicate()
    assert alert["latitude"] is None and alert["reason"]
    assert alert["id"] in [person.id for person in write_outputs(tmp_path / "found").people]
