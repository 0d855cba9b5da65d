from datetime import datetime

import numpy as np
import pytest
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.read import read_telemetry, read_video_telemetry

SIZE, DEFAULTS = (640, 512), FlightSettings()
DIALECTS = {
    "enterprise": '<font size="28">FrameCnt: 1\n2025-03-01 10:00:00.000\n[focal_len: 40.00] '
    "[latitude: {0}] [longitude: {1}] [rel_alt: {2} abs_alt: 9.1] </font>",
    "many lines": "[latitude : {0}] [longtitude : {1}]\n\n0\n[rel_alt: {2} abs_alt: 3.0]",
    "one line": "F/2.8, SS 30, GPS ({1}, {0}, 17), D 20.5m, H {2}m, H.S n/a",
    "oldest": "HOME(1.5,2.5) 2025.03.01 10:00:00\nGPS({1},{0},16) BAROMETER:{2}\nISO:100",
    "barometric": "HOME(1.5,2.5) 2017.8.5 14:11:51\nGPS({1},{0},16) Hb:{2} Hs:1.9\nISO:100",
    "matrice 300": "2025.03.01 10:00:00\nGPS({0},{1},0.0M) BAROMETER:{2}M",
}


def make_srt(texts, step_s=1.0):
    timestamps = [
        f"00:{i * step_s // 60:02.0f}:{i * step_s % 60:06.3f}" for i in range(len(texts) + 1)
    ]
    timestamps = [stamp.replace(".", ",") for stamp in timestamps]
    return "".join(
        f"{i + 1}\n{timestamps[i]} --> {timestamps[i + 1]}\n{t}\n\n" for i, t in enumerate(texts)
    )


def make_cue(latitude=46.5, longitude=8.25, yaw=0, pitch=-90, roll=0, focal="40.00", zoom="1.00"):
    return (
        f"[focal_len: {focal}] [dzoom_ratio: {zoom}], [latitude: {latitude:.6f}] "
        f"[longitude: {longitude:.6f}] [rel_alt: 80.000 abs_alt: 900.000] "
        f"[gb_yaw: {yaw:.1f} gb_pitch: {pitch:.1f} gb_roll: {roll:.1f}]"
    )


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_values_round_trip(read_content, dialect, bom, ending):
    rows = np.random.default_rng(1).uniform([-89, -179, -50], [89, 179, 500], (30, 3)).round(6)
    text = make_srt([DIALECTS[dialect].format(*row) for row in rows])
    telemetry = read_content("a.srt", bom + text.replace("\n", ending))
    poses = [telemetry.at(time_s) for time_s in range(30)]
    assert np.array([(p.latitude, p.longitude, p.height_m) for p in poses]) == approx(rows)
    assert telemetry.warnings == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_corrupt_file(check_corruption, dialect):
    check_corruption(
        "a.srt", make_srt([DIALECTS[dialect].format(46.5, 8.25, 30.5)] * 3).encode(), 60
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_truncation_never_yields_a_partial_number(read_content, dialect):
    text = make_srt([DIALECTS[dialect].format(46.512345, 8.254321, 135.5)] * 2)
    for end in range(len(text) // 2, len(text)):
        pose = read_content(f"{end}.srt", text[:end]).at(1)
        assert (pose.latitude, pose.longitude, pose.height_m) == (46.512345, 8.254321, 135.5)


def test_autel_hemispheres(read_content):
    pose = read_content(
        "a.srt", make_srt(["GPS(W: 71.25, S: 33.5, 161) G.PRY(-30.0°,0.0°,15.0°)"])
    ).get_first_pose()
    assert (pose.latitude, pose.longitude, pose.altitude_m) == (-33.5, -71.25, 161)
    assert (pose.yaw_deg, pose.pitch_deg) == (15, -30)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (make_srt([make_cue(latitude=120, longitude=45)]), "swapped"),
        (make_srt(["Good morning."]), "no drone telemetry"),
        (make_srt([make_cue()]).encode("utf-16"), "UTF-8"),
        ("text", "no subtitle cues"),
        ("", "empty"),
    ],
)
def test_invalid_file_is_refused(read_content, content, cause):
    with pytest.raises(InputError, match=cause):
        read_content("a.srt", content)


@pytest.mark.parametrize(
    ("focal", "zoom", "mm", "is_precise"),
    [
        ("240", "10000", 24, True),
        ("240.70", "1.00", 240.7, True),
        ("80.00", "2.00", 80, True),
        ("40.00", "2.00", 80, False),
        ("52.00", "17871", 52, True),
        ("52.00", "1.79", 52, True),
        ("58.00", "2.00", 116, False),
    ],
)
def test_focal_length(read_content, focal, zoom, mm, is_precise):
    lens = read_content("a.srt", make_srt([make_cue(focal=focal, zoom=zoom)])).get_first_pose().lens
    assert lens.focal_diagonals == approx(Lens.from_35mm(mm).focal_diagonals)
    assert (lens.focal_error < 0.1) == is_precise


def test_interpolation_wraps_angles_and_longitude(read_content):
    pose = read_content(
        "a.srt", make_srt([make_cue(10, 179.9999, 170), make_cue(10.0002, -179.9997, -160)])
    ).at(0.5)
    assert (pose.latitude, pose.longitude) == approx((10.0001, -179.9999), abs=1e-7)
    assert pose.yaw_deg % 360 == approx(185)


def test_yaw_and_roll_flip_is_not_interpolated(read_content):
    telemetry = read_content("a.srt", make_srt([make_cue(yaw=-79), make_cue(yaw=101, roll=180)]))
    for time_s in np.linspace(0, 1, 9):
        pose = telemetry.at(time_s)
        assert (pose.yaw_deg + pose.roll_deg) % 360 == approx(281)
        assert pose.swing_deg[0] < 1


def test_positions_repeated_between_fixes_are_smoothed(read_content):
    telemetry = read_content(
        "a.srt", make_srt([make_cue(46 + i // 3 * 3e-5) for i in range(30)], 0.04)
    )
    assert [telemetry.at(i * 0.04).latitude for i in (4, 5)] == approx(
        [46.00004, 46.00005], abs=1e-8
    )


def test_no_values_in_a_gap_or_after_the_end(read_content):
    telemetry = read_content(
        "a.srt", make_srt([make_cue()] * 3 + [make_cue(0, 0)] * 9 + [make_cue(46.6)] * 3)
    )
    assert telemetry.at(7).latitude is None and telemetry.at(7).height_m == 80
    assert telemetry.at(17) is None


def test_rounding_speed_and_yaw_rate_add_error(read_content):
    assert (
        read_content("a.srt", make_srt([DIALECTS["oldest"].format(46.5123, 8.2543, 9)]))
        .get_first_pose()
        .slip_m
        > 3
    )
    pose = read_content(
        "b.srt", make_srt([make_cue(46 + i * 1e-4, yaw=30 * i) for i in range(5)])
    ).at(2)
    assert pose.slip_m == approx(0.9, abs=0.1) and pose.swing_deg[0] == approx(3)


def test_embedded_subtitle_track(make_video):
    texts = [
        f"FrameCnt: {i} 2025-03-01 10:00:0{i}.500\n{make_cue(yaw=10 * i)}".encode()
        for i in range(4)
    ]
    packets = [(i, len(text).to_bytes(2) + text) for i, text in enumerate(texts)]
    video = make_video("a.mp4", 4, track="mov_text", packets=packets)
    pose = read_video_telemetry(video, None, "thermal", SIZE, DEFAULTS).at(1.5)
    assert (pose.latitude, pose.yaw_deg) == (46.5, 15)
    assert pose.clock == datetime(2025, 3, 1, 10, 0, 2)


def test_a_video_with_no_telemetry(make_video):
    video = make_video("a.mp4", 1)
    assert read_video_telemetry(video, None, "thermal", SIZE, DEFAULTS) is None
    with pytest.raises(InputError, match="no subtitle or KLV track"):
        read_telemetry(video)


@pytest.mark.parametrize("name", ["DJI_0001_T.SRT", "flight.srt"])
def test_shared_subtitles_give_the_other_camera_a_pose_but_no_lens(make_video, tmp_path, name):
    thermal, visible = make_video("DJI_0001_T.MP4", 1), make_video("DJI_0001_W.MP4", 1)
    shared = tmp_path / name
    shared.write_text(make_srt([make_cue()]))
    pose = read_video_telemetry(visible, shared, "visible", SIZE, DEFAULTS).at(0)
    assert pose.latitude == 46.5 and pose.lens is None
    assert read_video_telemetry(thermal, shared, "thermal", SIZE, DEFAULTS).at(
        0
    ).lens == Lens.from_35mm(40)
    (tmp_path / "dji_0001_w.srt").write_text(make_srt([make_cue(focal="24.00")]))
    for path in (shared, None):
        lens = read_video_telemetry(visible, path, "visible", SIZE, DEFAULTS).at(0).lens
        assert lens == Lens.from_35mm(24)


def test_screen_recording_lens_applies_to_one_camera(make_video, tmp_path):
    video = make_video("DJI_0001_S.MP4", 1)
    (tmp_path / "DJI_0001_S.SRT").write_text(make_srt([make_cue()]))
    assert read_video_telemetry(video, None, "visible", SIZE, DEFAULTS).at(0).lens is None
    assert read_video_telemetry(video, None, "thermal", SIZE, DEFAULTS).at(
        0
    ).lens == Lens.from_35mm(40)


def test_zero_gimbal_angles_are_unknown(read_content):
    assert read_content("a.srt", make_srt([make_cue(yaw=0, pitch=0)])).at(0).pitch_deg is None


def test_lens_error_of_widescreen_video_covers_a_sensor_crop(make_video, tmp_path):
    (tmp_path / "a.srt").write_text(make_srt([make_cue(focal="24.00")]))
    video = make_video("a.mp4", 1)
    lens = read_video_telemetry(video, None, "visible", (1920, 1080), DEFAULTS).at(0).lens
    cropped_px = Lens.from_35mm(24).focal_px(1920, 1440)
    assert cropped_px / lens.focal_px(1920, 1080) - 1 < 1.96 * lens.focal_error


def test_equirectangular_video_has_no_camera_angles(make_video, tmp_path):
    (tmp_path / "a.srt").write_text(make_srt([make_cue(yaw=-162.8, pitch=0)]))
    telemetry = read_video_telemetry(make_video("a.mp4", 1), None, "visible", (768, 384), DEFAULTS)
    assert telemetry.at(0).pitch_deg is None and "360" in telemetry.warnings[0]
