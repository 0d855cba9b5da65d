"""MAVLink as a log and live on loopback; ArduPilot and PX4 logs with a gimbal."""

import math
import socket
import struct
import sys
import time

import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.live import open_live_telemetry

mavlink = pytest.importorskip("pymavlink.dialects.v20.ardupilotmega")
NAN = math.nan


def make_quaternion(yaw, pitch):
    x, y, z, w = Rotation.from_euler("ZYX", [yaw, pitch, 0], degrees=True).as_quat()
    return w, x, y, z


def make_gimbal_status(flags, yaw=20, pitch=-60):
    q = make_quaternion(yaw, pitch)
    return mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, flags, q, 0, 0, 0, 0)


def make_position(latitude=46.5):
    values = round(latitude * 1e7), 82500000, 980_000, 80_000, 0, 0, 0, 9000
    return mavlink.MAVLink_global_position_int_message(0, *values)


def make_gps_status(kind):
    return mavlink.MAVLink_gps_raw_int_message(0, kind, 0, 0, 0, 0, 0, 0, 0, 9)


ATTITUDE = mavlink.MAVLink_attitude_message(0, 0.1, 0.2, math.pi / 2, 0, 0, 0)


def pack_message(message, system=1, component=0):
    return message.pack(mavlink.MAVLink(None, srcSystem=system, srcComponent=component))


def make_tlog(*packets, seconds=range(3)):
    timestamps = [struct.pack(">Q", round((1.7e9 + second) * 1e6)) for second in seconds]
    return b"".join(stamp + packet for stamp in timestamps for packet in packets)


@pytest.mark.parametrize(
    ("message", "yaw_deg"),
    [
        (make_gimbal_status(0), 110),
        (make_gimbal_status(16), 20),
        (make_gimbal_status(16 + 32), 110),
        (make_gimbal_status(64), 20),
        (mavlink.MAVLink_mount_orientation_message(0, 0, -60, 20, NAN), 110),
        (mavlink.MAVLink_mount_orientation_message(0, 0, -60, 20, 111), 111),
        (mavlink.MAVLink_mount_status_message(0, 0, -6000, 0, 2000), 110),
    ],
)
def test_yaw_frame_of_each_gimbal_message(read_content, message, yaw_deg):
    pose = read_content(
        "a.tlog", make_tlog(*map(pack_message, (ATTITUDE, make_position(), message)))
    ).at(1)
    actual = pose.latitude, pose.height_m, pose.altitude_m, pose.yaw_deg, pose.pitch_deg
    assert actual == approx((46.5, 80, 980, yaw_deg, -60), abs=1e-4)


def test_straight_down_keeps_its_heading(read_content):
    pose = read_content(
        "a.tlog",
        make_tlog(pack_message(make_position()), pack_message(make_gimbal_status(64, 35, -90))),
    ).at(1)
    assert (pose.yaw_deg + pose.roll_deg, pose.pitch_deg) == approx((35, -90), abs=1e-3)


def test_a_second_vehicle_is_ignored(read_content):
    other = make_tlog(pack_message(make_position(10), system=2), seconds=[1])
    log = (
        make_tlog(pack_message(make_position()), seconds=[0])
        + other
        + make_tlog(pack_message(make_position()), seconds=[2])
    )
    assert read_content("a.tlog", log).at(1).latitude == 46.5


def test_no_position_after_the_fix_is_lost(read_content):
    log = make_tlog(pack_message(make_gps_status(3)), pack_message(make_position()))
    log += make_tlog(
        pack_message(make_gps_status(1)),
        pack_message(make_position()),
        pack_message(ATTITUDE),
        seconds=range(3, 9),
    )
    assert read_content("a.tlog", log).at(7).latitude is None


def make_dataflash():
    kinds = {
        128: ("FMT", "BBnNZ", "Type,Length,Name,Format,Columns", "BB4s16s64s"),
        1: ("POS", "QLLff", "TimeUS,Lat,Lng,Alt,RelHomeAlt", "Qiiff"),
        2: ("ATT", "Qfff", "TimeUS,Roll,Pitch,Yaw", "Qfff"),
        3: ("MNT", "QBffff", "TimeUS,I,Roll,Pitch,YawB,YawE", "QBffff"),
    }

    def pack_record(kind, *values):
        return b"\xa3\x95" + struct.pack("<B" + kinds[kind][3], kind, *values)

    log = b""
    for kind, (*texts, layout) in kinds.items():
        log += pack_record(128, kind, 3 + struct.calcsize("<" + layout), *map(str.encode, texts))
    for us in range(5_000_000, 15_000_000, 1_000_000):
        log += pack_record(1, us, 465000000, 82500000, 980, 80) + pack_record(2, us, 1, 2, 90)
        log += pack_record(3, us, 1, 0, -10, 0, 0) + pack_record(3, us, 0, 0, -60, 20, NAN)
    return log


def make_ulog(flags=0):
    topics = {
        "vehicle_attitude": ("float[4] q", "4f", make_quaternion(90, 3)),
        "home_position": ("double lat;double lon;float alt", "ddf", (46.4, 8.25, 900)),
        "vehicle_gps_position": (
            "double latitude_deg;double longitude_deg;double altitude_msl_m;uint8_t fix_type",
            "dddB",
            (46.5, 8.25, 980, 3),
        ),
        "gimbal_device_attitude_status": (
            "float[4] q;uint16_t device_flags",
            "4fH",
            (*make_quaternion(20, -60), flags),
        ),
    }

    def pack_record(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    log = b"ULog\x01\x12\x35\x01" + bytes(8)
    for name, (fields, _, _) in topics.items():
        log += pack_record(b"F", f"{name}:uint64_t timestamp;{fields};".encode())
    for number, name in enumerate(topics):
        log += pack_record(b"A", struct.pack("<BH", 0, number) + name.encode())
    for us in range(5_000_000, 15_000_000, 1_000_000):
        for number, (_, layout, values) in enumerate(topics.values()):
            log += pack_record(b"D", struct.pack("<HQ" + layout, number, us, *values))
    return log


@pytest.mark.parametrize(("name", "make"), [("a.BIN", make_dataflash), ("a.ulg", make_ulog)])
def test_on_board_logs_with_a_gimbal(read_content, name, make):
    pose = read_content(name, make()).at(1)
    actual = pose.latitude, pose.height_m, pose.altitude_m, pose.yaw_deg, pose.pitch_deg
    assert actual == approx((46.5, 80, 980, 110, -60), abs=1e-4)


def test_corrupt_logs(check_corruption, capfd):
    check_corruption(
        "a.tlog", make_tlog(*map(pack_message, (ATTITUDE, make_position(), make_gimbal_status(0))))
    )
    check_corruption("a.bin", make_dataflash(), 40)
    check_corruption("a.ulg", make_ulog(), 40)
    assert capfd.readouterr().out == ""


def test_missing_library_error_names_the_extra(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    monkeypatch.delitem(sys.modules, "warmtrace.telemetry.formats.ulog", raising=False)
    with pytest.raises(InputError, match=r"pyulog: pip install '\.\[logs\]'"):
        read_content("a.ulg", make_ulog())


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def send_and_get_pose(live, send, latitude):
    stream = mavlink.MAVLink_video_stream_status_message(1, 3, 30, 640, 512, 0, 0, 32)
    for message in (ATTITUDE, stream, make_position(latitude), make_gimbal_status(32)):
        send(pack_message(message))
    pose = live.get_latest_pose()
    return pose and pose.latitude == latitude and pose.pitch_deg is not None and pose


def test_live_over_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    live = open_live_telemetry(f"udp://127.0.0.1:{port}", FlightSettings(visible_fov_deg=70))
    assert live.get_latest_pose() is None
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.connect(("127.0.0.1", port))
        sender.send(b"\xfd\xffnoise")
        poses = []
        wait_until(lambda: poses.append(send_and_get_pose(live, sender.send, 46.5)) or poses[-1])
        assert (poses[-1].yaw_deg, poses[-1].pitch_deg) == approx((110, -60), abs=1e-4)
        assert poses[-1].lens == Lens.from_fov(32, 640, 512)
        wait_until(
            lambda: live.get_latest_pose() is None
        )  # a silent connection must not give a stale pose
        sender.setblocking(False)
        with pytest.raises(BlockingIOError):
            sender.recv(1)
    live.close()


def test_live_over_tcp_reconnects():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        live = open_live_telemetry(f"tcp://127.0.0.1:{server.getsockname()[1]}", FlightSettings())
        for latitude in (46.5, 46.6):
            with server.accept()[0] as connection:
                wait_until(
                    lambda send=connection.sendall, to=latitude: send_and_get_pose(live, send, to)
                )
        live.close()


def test_invalid_live_address_is_refused():
    with pytest.raises(InputError, match="address like"):
        open_live_telemetry("udp://127.0.0.1", FlightSettings())
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="refused") as raised:
            open_live_telemetry(
                f"tcp://me:secret@127.0.0.1:{unlistening.getsockname()[1]}", FlightSettings()
            )
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("component", [154, 100, 191])
def test_attitude_from_another_component_is_not_the_airframes(read_content, component):
    other = pack_message(mavlink.MAVLink_attitude_message(0, 0, -0.8, 0, 0, 0, 0), 1, component)
    autopilot = [pack_message(message, 1, 1) for message in (ATTITUDE, make_position())]
    log = make_tlog(other, *autopilot, pack_message(make_gimbal_status(32), 1, 154))
    for time_s in (0, 1):
        assert read_content("a.tlog", log).at(time_s).yaw_deg == approx(110, abs=1e-4)


@pytest.mark.parametrize(
    ("component", "flags", "yaw_deg", "is_tilt_ambiguous"),
    [(1, 30, 110, True), (1, 28, None, False), (1, 28 + 64, 20, False), (154, 30, 20, False)],
)
def test_yaw_lock_flag_of_a_px4_servo_mount(
    read_content, component, flags, yaw_deg, is_tilt_ambiguous
):
    status = pack_message(make_gimbal_status(flags), 1, component)
    log = make_tlog(pack_message(ATTITUDE, 1, 1), pack_message(make_position(), 1, 1), status)
    pose = read_content("a.tlog", log).at(1)
    assert pose.yaw_deg == approx(yaw_deg, abs=1e-4)
    assert (1.96 * pose.swing_deg[1] > math.degrees(0.2)) == is_tilt_ambiguous


def test_px4_log_of_a_servo_mount_has_yaw_in_the_vehicle_frame(read_content):
    assert read_content("a.ulg", make_ulog(flags=30)).at(1).yaw_deg == approx(110, abs=1e-4)


@pytest.mark.parametrize(
    ("fovs_deg", "size", "expected_deg", "is_precise"),
    [
        ([(25, 20)], (640, 512), 25, True),
        ([(25, 20)], (1920, 1080), None, None),
        ([(25, 20), (80, 50.5)], (1920, 1080), 80, True),
        ([(25, NAN)], (640, 512), 25, False),
        ([(25, NAN), (80, NAN)], (640, 512), None, None),
    ],
)
def test_fov_status_applies_to_the_camera_of_that_shape(
    read_content, fovs_deg, size, expected_deg, is_precise
):
    statuses = [
        pack_message(mavlink.MAVLink_camera_fov_status_message(*[0] * 7, [0] * 4, *fov), 1, 100 + n)
        for n, fov in enumerate(fovs_deg)
    ]
    telemetry = read_content("a.tlog", make_tlog(pack_message(make_position()), *statuses))
    telemetry.camera_context = "thermal", size, FlightSettings()
    lens = telemetry.at(1).lens
    if expected_deg is None:
        assert lens is None
    else:
        assert lens.focal_diagonals == approx(Lens.from_fov(expected_deg, *size).focal_diagonals)
        assert (lens.focal_error < 0.1) == is_precise
