"""CSV logs, and finding a video in one."""

from datetime import datetime, timedelta

import pytest
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.read import read_telemetry, read_video_telemetry

PLAIN = """time_s,latitude,longitude,height_m,yaw_deg,pitch_deg,thermal_fov_deg
0,46.512341,8.254321,60.96,350,-90,45.8
1,46.512441,8.254321,60.96,10,-80,45.8
2,46.512541,8.254321,60.96,10,-80,45.8
"""
LINES = PLAIN.splitlines(keepends=True)
SIZE = (640, 512)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").upper(),
        PLAIN.replace(",", ", ").rstrip(),
        "Flight 3, north ridge\n\n" + PLAIN.replace("\n", "\n,,,,,,\n"),
        PLAIN.replace("height_m", "Height (feet)").replace("60.96", "200"),
        "".join([LINES[0], *LINES[:0:-1]]),
        PLAIN + "3,46.5",
    ],
)
def test_plain_csv_variants(read_content, text):
    pose = read_content("a.csv", text).at(0.5)
    actual = pose.latitude, pose.longitude, pose.height_m, pose.yaw_deg % 360, pose.pitch_deg
    assert actual == approx((46.512391, 8.254321, 60.96, 0, -85), abs=1e-7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace("46.512441", "146.5"), "line 3: latitude is 146.5.*swapped"),
        (PLAIN.replace("-80", "down"), "line 3: pitch_deg is 'down'"),
        (PLAIN.replace(".", ","), "line 2 has more values"),
        (PLAIN.replace("time_s", "frame"), "no time_s"),
        (PLAIN.replace("time_s", "clock"), "write the time as"),
        (PLAIN.replace("height_m", "height (yd)"), "unknown unit"),
        (PLAIN.replace("height_m", "lat"), "two columns"),
        ("time(millisecond),datetime(utc),latitude,longitude,pitch(deg)\n", "not an Airdata"),
        (LINES[0], "no rows"),
    ],
)
def test_invalid_file_is_refused(read_content, text, cause):
    with pytest.raises(InputError, match=cause):
        read_content("a.csv", text)


def test_ambiguous_date_is_ignored_with_a_warning(read_content):
    telemetry = read_content("a.csv", "time_s,lat,lon,clock\n0,46.5,8.25,01/02/2025 10:00\n")
    assert telemetry.at(0).clock is None and "clock times" in telemetry.warnings[0]


def test_corrupt_file(check_corruption):
    check_corruption("a.csv", PLAIN.encode())
    check_corruption("b.csv", make_airdata([(1, 3)], 5).encode())


def test_plain_csv_uses_the_recordings_time_base(make_video, tmp_path):
    video, table = make_video("a.mp4", 1), tmp_path / "poses.csv"
    table.write_text(PLAIN)
    second_part = read_video_telemetry(video, table, "thermal", SIZE, FlightSettings(), start_s=1)
    assert second_part.at(0).pitch_deg == -80
    assert second_part.at(0).lens == Lens.from_fov(45.8, *SIZE)
    assert read_video_telemetry(video, table, "visible", SIZE, FlightSettings()).at(0).lens is None


def make_airdata(recording_spans_s, seconds=100):
    """Starts at 12:00 UTC. The height in metres is the log's time."""
    rows = [
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(meters),"
        " pitch(degrees),isVideo,gimbal_heading(degrees),gimbal_pitch(degrees)"
    ]
    for t in range(seconds):
        clock = datetime(2025, 3, 1, 12) + timedelta(seconds=t)
        is_recording = any(begin <= t < end for begin, end in recording_spans_s)
        rows.append(f"{t * 1000},{clock},{46 + t * 1e-4:.6f},8.25,{t},3,{is_recording:d},20,-60")
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    ("name", "creation_time", "recording_spans_s", "offset_s", "warning"),
    [
        ("DJI_20250301173051_0002_T.MP4", None, [(10, 20), (50, 60)], 50, None),
        ("a.mp4", "2025-03-01T12:00:11Z", [(10, 20), (50, 60)], 10, None),
        ("DJI_20250301130030_0002_T.MP4", None, [(10, 40)], 30, "its clock"),
        ("a.mp4", "2025-03-01T12:00:33Z", [], 33, "its clock"),
        ("a.mp4", None, [(10, 40), (50, 60)], 50, "its length"),
        ("a.mp4", None, [(10, 20), (50, 60)], None, "clock_offset_s"),
        ("DJI_20250301130030_0002_T.MP4", None, [], None, "clock_offset_s"),
        ("DJI_20250307130050_0002_T.MP4", None, [(50, 60)], None, "clock_offset_s"),
    ],
)
def test_time_alignment(
    make_video, tmp_path, name, creation_time, recording_spans_s, offset_s, warning
):
    video, log = make_video(name, 10, creation_time), tmp_path / "log.csv"
    log.write_text(make_airdata(recording_spans_s))
    poses = read_video_telemetry(video, log, "thermal", SIZE, FlightSettings())
    if offset_s is None:
        assert poses.at(2) is None
    else:
        assert (poses.at(2).height_m, poses.at(2).pitch_deg) == approx((offset_s + 2, -60))
    assert warning in poses.warnings[0] if warning else poses.warnings == []
    assert poses.is_alignment_uncertain == bool(warning)
    overridden = read_video_telemetry(
        video, log, "thermal", SIZE, FlightSettings(clock_offset_s=71.5)
    )
    assert overridden.at(2).height_m == approx(73.5) and overridden.warnings == []


@pytest.mark.parametrize(("longitude", "pitch_deg"), [(8.25, -60), (8.26, None)])
def test_subtitles_confirm_a_log_by_their_path(make_video, tmp_path, longitude, pitch_deg):
    video, log = make_video("a.mp4", 3), tmp_path / "log.csv"
    log.write_text(make_airdata([]))
    cues = [
        f"1\n00:00:0{t},000 --> 00:00:09,000\n2025-03-01 05:00:4{t}.000\n[focal_len : 240] "
        f"[latitude: {46.004 + t * 1e-4:.6f}] [longitude: {longitude}]\n\n"
        for t in range(3)
    ]
    (tmp_path / "a.srt").write_text("".join(cues))
    pose = read_video_telemetry(video, log, "visible", SIZE, FlightSettings()).at(1)
    assert (pose.latitude, pose.longitude) == approx((46.0041, longitude))
    assert (pose.pitch_deg, pose.lens) == (pitch_deg, Lens.from_35mm(24))


def make_dji_log(header, format_time):
    """Starts at 12:00:00 local time, and records from 20 to 30 s. The height is the log's time."""
    rows = [
        f"{format_time(t)},47.0,8.0,{t},90,-45,90,{20 <= t < 30 or 2 <= t < 12}" for t in range(40)
    ]
    columns = "OSD.latitude,OSD.longitude,OSD.height,OSD.yaw,GIMBAL.pitch,GIMBAL.yaw,CAMERA.isVideo"
    return "\n".join([f"{header},{columns}", *rows, ""])


FLIGHT_READER = "sep=,\nCUSTOM.date [local],CUSTOM.updateTime [local],OSD.flyTime,OSD.flyTime [s]"


@pytest.mark.parametrize(
    ("header", "format_time", "is_utc"),
    [
        (FLIGHT_READER, lambda t: f"6/1/2025,12:00:{t:02}.00 PM,0m {t}s,{t}", False),
        (FLIGHT_READER, lambda t: f"2025-06-01,12:00:{t:02}.00\u202fPM,0m {t}s,{t}", False),
        ("CUSTOM.dateTime,OSD.flyTime", lambda t: f"2025-06-01T10:00:{t:02}.000Z,{t}", True),
        ("CUSTOM.dateTime", lambda t: f"{2025 if t else 1970}-06-01T10:00:{t:02}Z", True),
    ],
)
def test_decoded_dji_records_align_by_clock(make_video, tmp_path, header, format_time, is_utc):
    video, log = make_video("DJI_20250601120020_0001_T.MP4", 10), tmp_path / "log.csv"
    log.write_text(make_dji_log(header, format_time), "utf-8")
    telemetry = read_video_telemetry(video, log, "thermal", SIZE, FlightSettings())
    pose = telemetry.at(2)
    assert (pose.height_m, pose.clock.tzinfo is not None, telemetry.warnings) == (22, is_utc, [])


def test_dji_record_with_an_ambiguous_date_uses_its_flight_time(read_content):
    log = make_dji_log(FLIGHT_READER, lambda t: f"01/06/2025,12:00:{t:02}.00,0m {t}s,{t}")
    telemetry = read_content("a.csv", log)
    assert (telemetry.at(5).height_m, telemetry.at(5).clock) == (5, None)
    assert "01/06/2025" in telemetry.warnings[0]


@pytest.mark.parametrize(
    ("pitch_and_yaw", "pitch_deg", "covered_deg"),
    [("-45,90", -45, 0), ("-45,102", -45, 12), ("-45,180", -45, 0), ("0,0", None, 0)],
)
def test_dji_log_yaw_drift_and_zero_angles(read_content, pitch_and_yaw, pitch_deg, covered_deg):
    log = make_dji_log("OSD.flyTime", str).replace("-45,90", pitch_and_yaw)
    pose = read_content("a.csv", log).at(5)
    assert pose.pitch_deg == pitch_deg
    assert covered_deg <= 1.96 * pose.swing_deg[0] <= 1.2 * covered_deg


@pytest.mark.parametrize("name", ["a.csv", "a.srt", "a.klv", "a.tlog", "a.bin", "a.ulg"])
def test_oversized_file_is_refused(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(401_000_000)
    with pytest.raises(InputError, match=r"401\.0 MB, but the limit"):
        read_telemetry(tmp_path / name)


def test_too_many_rows_are_refused(read_content):
    with pytest.raises(InputError, match="limit is 300,000"):
        read_content("a.csv", "time_s,lat,lon\n" + "0,1,1\n" * 300_000)
