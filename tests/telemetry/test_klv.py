import struct

import numpy as np
from pytest import approx

from warmtrace.telemetry.formats.klv import UNIVERSAL_KEY, KlvDecoder
from warmtrace.telemetry.read import read_telemetry


def make_packet(time_s, latitude=46.5, roll=0.0, only=None, extra_items=None):
    """Heading east, with the sensor turned to the right and 45 degrees down."""
    items = {
        2: struct.pack(">Q", round((1.7e9 + time_s) * 1e6)),
        3: b"x" * 120,  # so that the packet's length needs the long form
        5: struct.pack(">H", 0x4000),
        6: struct.pack(">h", 0),
        7: struct.pack(">h", -32768 if roll is None else round(roll / 50 * 32767)),
        13: struct.pack(">i", round(latitude / 90 * (2**31 - 1))),
        14: struct.pack(">i", -(2**30)),
        15: struct.pack(">H", round(1900 / 19900 * 65535)),
        16: struct.pack(">H", 0x4000),
        17: struct.pack(">H", 0x3000),
        18: struct.pack(">I", 2**30),
        19: struct.pack(">i", -(2**29)),
    } | (extra_items or {})
    body = b"".join(bytes([t, len(v)]) + v for t, v in items.items() if not only or t in only)
    packet = UNIVERSAL_KEY + bytes([0x81, len(body) + 4]) + body + b"\x01\x02"
    total = sum(byte << 8 * ((i + 1) % 2) for i, byte in enumerate(packet))
    return packet + struct.pack(">H", total & 0xFFFF)


def test_sensor_angles_are_relative_to_the_platform():
    pose = KlvDecoder().feed(make_packet(0, roll=10))
    assert (pose.latitude, pose.longitude, pose.altitude_m) == approx((46.5, -90, 1000), abs=0.2)
    assert (pose.yaw_deg % 360, pose.pitch_deg) == approx((180, -55), abs=0.01)
    assert pose.lens.focal_px(640, 469) == approx(320 / np.tan(np.radians(22.5)), rel=0.01)


def test_a_tilt_marked_out_of_range_gives_no_camera_angle():
    decoder = KlvDecoder()
    decoder.feed(make_packet(0))
    assert decoder.feed(make_packet(1, roll=None)).pitch_deg is None


def test_omitted_values_persist_until_they_expire():
    decoder = KlvDecoder()
    decoder.feed(make_packet(0))
    assert decoder.feed(make_packet(5, 47, only=[2, 13])).pitch_deg == approx(-45)
    assert decoder.feed(make_packet(60, 47, only=[2, 13])).pitch_deg is None


def test_any_split_of_a_stream_gives_the_same_packets():
    rng = np.random.default_rng(0)
    latitudes = rng.uniform(-90, 90, 12)
    stream = b"".join(rng.bytes(9) + make_packet(i, value) for i, value in enumerate(latitudes))
    for size in (1, 7, 188, 5000):
        decoder = KlvDecoder()
        chunks = [stream[offset : offset + size] for offset in range(0, len(stream), size)]
        actual = [values["latitude"] for chunk in chunks for values in decoder.iter_packets(chunk)]
        assert actual == approx(latitudes) and decoder.corrupt_packet_count == 0


def test_a_corrupt_packet_is_dropped_and_the_next_read(read_content):
    for offset in range(len(UNIVERSAL_KEY), len(make_packet(0))):
        corrupt = bytearray(make_packet(1, 10))
        corrupt[offset] ^= 0x41
        telemetry = read_content(f"{offset}.klv", make_packet(0) + corrupt + make_packet(2))
        assert telemetry.at(1).latitude == approx(46.5) and telemetry.position.times_s == [0, 2]
        assert "1 damaged" in telemetry.warnings[0]


def test_corrupt_file(check_corruption):
    check_corruption("a.klv", make_packet(0) + make_packet(1) + make_packet(2))


def test_transport_stream_packets_use_presentation_time(make_video):
    packets = [(1 + i, make_packet(500 + i, 46 + i)) for i in range(3)]
    telemetry = read_telemetry(make_video("a.ts", 4, track="klv", packets=packets))
    assert telemetry.at(1.5).latitude == approx(46.5)


def test_ellipsoid_heights_keep_their_datum():
    def encode_height(height_m):
        return struct.pack(">H", round((height_m + 900) / 19900 * 65535))

    heights = {75: encode_height(548), 78: encode_height(448)}
    pose = KlvDecoder().feed(make_packet(0, only=[2, 13, 14, 75, 78], extra_items=heights))
    assert (pose.altitude_m, pose.above_ground_m) == approx((548, 100), abs=0.3)
    assert pose.altitude_datum == "ellipsoid"
    assert KlvDecoder().feed(make_packet(0, extra_items=heights)).altitude_datum == "sea_level"
