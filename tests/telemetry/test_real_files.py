"""Expected values were read from the files as text, or with other libraries."""

from datetime import UTC, datetime

import pytest
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.telemetry.photo import photo_pose, read_pose_and_size
from warmtrace.telemetry.read import read_telemetry

N = None
SURVEY = "DJI_20240822074151_0001_T_point0.SRT"
# Latitude, longitude, height, altitude, yaw, pitch, and the 35 mm focal length of the first pose.
SUBTITLES = {
    SURVEY: (47.774878, 14.184823, 69.984, 614.419, 0.1, -90, 40),
    "MAVIC3.srt": (3.41531, -3.3744, -2.4, 0.401, N, N, 24),
    "air2s.srt": (41.424724, 2.234156, N, 117, N, N, 24),
    "avata360.SRT": (53.36508, 6.460739, 5.4, -124.744, -162.8, 0, 28),
    "broken_incomplete.SRT": (-34.7383, -58.4563, 20.1, N, N, N, N),
    "dzoom_1hz.srt": (52.3734, 0.2054, 20, N, N, N, N),
    "m2zoom.SRT": (31.452012, 74.398751, N, 213.983002, N, N, 24),
    "matrice_300.srt": (36.6146, -6.112, 0.3, N, N, N, N),
    "mavic_2pro_new.SRT": (-35.080155, -60.286702, N, N, N, N, 28),
    "mavic_air.SRT": (N, N, N, N, N, N, N),
    "mavic_mini.SRT": (48.0771, -121.7458, 200.7, N, N, N, N),
    "mavic_pro.SRT": (-20.2533, 149.0251, 1.9, N, N, N, N),
    "mini5pro.SRT": (53.365108, 6.460719, 6, -122.769, N, N, 24),
    "neo2_nogps.SRT": (32.848932, -84.861966, 0.4, 269.099, N, N, N),
    "p4_rtk.SRT": (-34.237922, -58.851745, 85.8, N, 110.4, -24.4, N),
    "quoted_cues/h20n.SRT": (-44.22893, 171.193573, 40.05, 104.235, -35.4, -30.3, 52),
    "quoted_cues/h20t.SRT": (-44.228828, 171.193516, 40.162, 97.829, -30, -29.9, 58),
    "quoted_cues/m2e_dual.SRT": (-36.885326, 174.697242, N, 28.736, N, N, N),
    "quoted_cues/m300_xt2.SRT": (-41.3899, 174.0177, 97.7, N, N, N, N),
    "quoted_cues/m3t.SRT": (-37.996099, 177.035704, 75.645, 227.888, 76.8, -49.1, 40),
}
TEAL = (40.710335, -111.89434, N, 319.002289, -54.269375, 0.016501, N)
# Latitude, longitude, height, yaw, pitch, roll, laser range; then the focal length in pixels.
PHOTOS = {
    "dji_rjpeg/H20N_zoom8_lrf.JPG": (22.596196, 114.007268, 42.602, -106.6, -32.9, 0, 79.572, 4394),
    "dji_rjpeg/H20T_oblique.jpg": (40.563781, -79.764963, 16.508, 32.5, -10.5, 0, N, 1099),
    "dji_rjpeg/M2EA_people_cooler_than_road.JPG": (N, N, N, N, N, N, N, 760),
    "dji_rjpeg/M3T_IR.JPG": (50.688176, 4.524342, 10.351, 9.9, -31.8, 0, N, 758),
    "dji_rjpeg/M4T_IR.JPG": (50.688284, 4.524504, 12.795, 100.9, -90, 180, 12.883, 1970),
    "dji_rjpeg/M4T_blackhot.JPG": (N, N, N, N, N, N, N, 985),
    "flir_rjpeg/DJI_XT2.jpg": (9.972157, 76.377786, 1.9, 82.400002, 0, 0, N, 1118),
    "flir_rjpeg/FLIR_E40.jpg": (N, N, N, N, N, N, N, N),
    "skydio/S1008521.JPG": (
        29.785934,
        -95.635417,
        18.808227,
        0.10035,
        -59.679573,
        -0.519399,
        N,
        1517,
    ),
    "teal_pair/teal2_img_eo_00015.jpg": (*TEAL, 3429),
    "teal_pair/teal2_img_ir_00015.jpg": (*TEAL, 1133),
    "tiff16/DJI_0554.tiff": (-12.770536, 45.289402, 6, 160.699997, -89.900002, 0, N, 765),
}


@pytest.fixture
def formats(data):
    return data / "formats"


@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles(formats, name):
    telemetry = read_telemetry(formats / "dji_srt" / name)
    p = telemetry.get_first_pose()
    focal_mm = p.lens and p.lens.focal_diagonals * 43.27
    actual = p.latitude, p.longitude, p.height_m, p.altitude_m, p.yaw_deg, p.pitch_deg, focal_mm
    assert actual == approx(SUBTITLES[name], abs=1e-6)
    assert bool(telemetry.warnings) == name.startswith("broken")


def test_full_length_survey(formats):
    telemetry = read_telemetry(formats / "dji_srt" / SURVEY)
    assert len(telemetry.camera.samples) == 10595
    last = telemetry.at(telemetry.duration_s)
    assert (last.latitude, last.height_m, last.pitch_deg) == approx((47.774883, 58.197, -89.1))
    assert abs(last.clock - datetime(2024, 8, 22, 7, 47, 45, 307000)).total_seconds() < 0.05
    assert last.home is None  # it starts and ends in mid-air


def test_home_heading_and_no_fix(formats):
    directory = formats / "dji_srt"
    assert read_telemetry(directory / "p4_rtk.SRT").at(9).home == (-34.232707, -58.847509)
    assert read_telemetry(directory / "matrice_300.srt").at(99).home == (36.6146, -6.112)
    assert (
        read_telemetry(directory / "quoted_cues/m2e_dual.SRT").get_first_pose().heading_deg == -146
    )
    assert (0, 0) not in read_telemetry(directory / "neo2_nogps.SRT").position.samples


@pytest.mark.parametrize("name", PHOTOS)
def test_photos(formats, name):
    p, size = read_pose_and_size(formats / name)
    actual = p.latitude, p.longitude, p.height_m, p.yaw_deg, p.pitch_deg, p.roll_deg, p.range_m
    assert actual == approx(PHOTOS[name][:-1], abs=1e-6)
    assert (p.lens and round(p.lens.focal_px(*size))) == PHOTOS[name][-1]


def test_photo_clock_altitude_and_rtk(formats):
    clock = photo_pose(formats / "tiff16/DJI_0554.tiff").clock
    assert clock == datetime(2024, 4, 8, 16, 37, 18, 810000)
    assert photo_pose(formats / "teal_pair/teal2_img_ir_00015.jpg").altitude_m == approx(1320.455)
    assert photo_pose(formats / "dji_rjpeg/M3T_IR.JPG").receiver_error_m == 0.1


def test_klv(formats):
    truck = read_telemetry(formats / "klv/Truck.klv")
    assert len(truck.position.samples) == 711
    assert (truck.get_first_pose().latitude, truck.get_first_pose().longitude) == approx(
        (41.09574, -104.870216)
    )
    for name in ("DynamicOnlyMISMMSPacketData.bin", "h264_klv.ts"):  # the standard's own example
        pose = read_telemetry(formats / "klv" / name).get_first_pose()
        assert (pose.latitude, pose.longitude) == approx((60.176823, 128.426759))
        assert (pose.altitude_m, pose.heading_deg) == approx((14190.72, 159.9744), abs=0.01)
    assert read_telemetry(formats / "klv/h264_klv.ts").duration_s == approx(29 / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("DynamicConstantMISMMSPacketData.bin", "checksum"), ("aphill_short.ts", "other data")],
)
def test_klv_refused(formats, name, reason):
    with pytest.raises(InputError, match=reason):
        read_telemetry(formats / "klv" / name)


def test_airdata(formats):
    log = read_telemetry(formats / "airdata/Jan-4th-2024-02-19PM-Flight-Airdata.csv")
    pose = log.at(200)
    assert (pose.latitude, pose.longitude) == approx((38.71921128, -121.16818), abs=1e-7)
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg) == approx((49.6, 343.8, -10.4), abs=1e-3)
    assert pose.clock == datetime(2024, 1, 4, 22, 23, 1, tzinfo=UTC)
    assert [begin for begin, _ in log.recording_spans_s] == approx([0, 237.2, 271.5, 474.8])


def test_decoded_dji_record(formats):
    log = read_telemetry(formats / "dji_flightlog_csv/test_drone_log.csv")
    pose = log.at(log.duration_s)
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg) == approx((13.5, 59.8, -89.9))
    assert (log.duration_s, *pose.home) == approx((29.76, 55.507158, 10.717078))


@pytest.mark.parametrize(
    ("name", "position", "altitude_m", "heading_deg", "day"),
    [
        ("mavlink/vtol.tlog", (-35.3609623, 149.16503), 586.64, 44.51, "2018-08-08"),
        ("mavlink/test.BIN", (-35.3626295, 149.1653053), 584.34, 337.09, "2017-10-29"),
        ("ulog/sample_log_small.ulg", (63.4170457, 10.4082271), 62.98, 1.98, "2021-04-21"),
    ],
)
def test_autopilot_logs(formats, name, position, altitude_m, heading_deg, day):
    log = read_telemetry(formats / name)
    pose = log.at(log.duration_s)
    assert (pose.latitude, pose.longitude) == approx(position, abs=1e-7)
    assert (pose.altitude_m, pose.heading_deg) == approx((altitude_m, heading_deg), abs=0.05)
    assert str(pose.clock.date()) == day
    assert pose.pitch_deg is None  # the airframe's attitude is not the camera's


def test_home_set_after_landing_is_not_used_in_flight(formats):
    pose = read_telemetry(formats / "mavlink/vtol.tlog").at(80)
    assert pose.home != (-35.3609623, 149.1650298)
