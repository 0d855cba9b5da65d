"""Each maker's photo tags, checked against trigonometry and OpenCV."""

import math

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.photo import locate_pixel
from warmtrace.locate.position import NoPosition, compute_distance_m
from warmtrace.locate.rays import pixels_to_rays
from warmtrace.telemetry.photo import photo_pose, read_pose_and_size

POSITION = -33.5, -71.25
GIMBAL = {"GimbalYawDegree": "+90.0", "GimbalPitchDegree": "-45.0", "RelativeAltitude": "+50"}
DEWARP = "2018-09-04;3678.87,3671.84,10.10,27.29,-0.268652,0.114663,0.0015,-0.0046,-0.035026"
CALIBRATION = {
    "DewarpData": DEWARP,
    "CalibratedOpticalCenterX": 2736,
    "CalibratedOpticalCenterY": 1824,
}
EXIF_TAGS = {"equivalent_mm": 0xA405, "zoom": 0xA404, "width": 0xA002, "height": 0xA003}


def make_xmp(elements="", **attributes):
    text = " ".join(f'd:{name}="{value}"' for name, value in attributes.items())
    description = f"<rdf:Description {text}>{elements}</rdf:Description>"
    return f"<x:xmpmeta><rdf:RDF>{description}</rdf:RDF></x:xmpmeta>".encode()


def make_exif(camera="DJI M30T", orientation=1, **details):
    exif = Image.Exif()
    exif[271], exif[272] = camera.split(" ", 1)
    exif[274] = orientation
    gps = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (71.0, 15.0, 0.0), 6: 450.0}
    exif.get_ifd(0x8825).update(gps)
    details = {"equivalent_mm": 24} | details
    exif.get_ifd(0x8769).update({EXIF_TAGS[name]: value for name, value in details.items()})
    return exif


@pytest.fixture
def save_photo(tmp_path):
    def save(xmp, camera="DJI M30T", size=(64, 48), **exif_values):
        path = tmp_path / "photo.jpg"
        Image.new("L", size).save(path, exif=make_exif(camera, **exif_values), xmp=xmp)
        return path

    return save


def locate(path, x=32, y=24, **settings):
    return locate_pixel(path, x, y, None, FlightSettings(**settings))


def get_offset_m(position):
    return degrees_to_meters(*POSITION, position.latitude, position.longitude)


SKYDIO_ATTRIBUTES = '<d:CameraOrientationNED d:Roll="0" d:Pitch="-60" d:Yaw="30"/>'
SKYDIO_ELEMENTS = (
    '<d:CameraOrientationNED rdf:parseType="Resource">'
    "<d:Pitch>-60</d:Pitch><d:Yaw>30</d:Yaw></d:CameraOrientationNED>"
)
SKYDIO_DESCRIPTION = (
    '<d:CameraOrientationNED><rdf:Description d:Pitch="-60" d:Yaw="30"/></d:CameraOrientationNED>'
)


@pytest.mark.parametrize(
    ("camera", "xmp"),
    [
        ("DJI M30T", make_xmp(GimbalYawDegree="+30.0", GimbalPitchDegree="-60.0")),
        ("Autel XL709", make_xmp(GimbalYawDegree=30, GimbalPitchDegree=-60, Yaw=5, Pitch=5)),
        ("Autel XT709", make_xmp(Yaw=30, Pitch=30, Roll=0)),
        ("Parrot Anafi", make_xmp(CameraYawDegree=30, CameraPitchDegree=-60)),
        ("Teledyne Boson", make_xmp(CameraYaw="3500/10", CameraPitch="-120/2", PlatformYaw=40)),
        ("Skydio 2", make_xmp(SKYDIO_ATTRIBUTES)),
        ("Skydio 2", make_xmp(SKYDIO_ELEMENTS)),
        ("Skydio 2", make_xmp(SKYDIO_DESCRIPTION)),
    ],
)
def test_camera_angles_of_each_maker(save_photo, camera, xmp):
    pose = photo_pose(save_photo(xmp, camera))
    assert (pose.latitude, pose.longitude) == POSITION
    assert (pose.yaw_deg, pose.pitch_deg) == approx((30, -60))
    assert pose.lens == Lens.from_35mm(24)


def test_pix4d_angles_match_parrots_documented_example(save_photo):
    xmp = make_xmp(Yaw=146.781036, Pitch=38.011101, Roll=-0.041258)
    pose = photo_pose(save_photo(xmp, "Parrot AnafiAi"))
    expected = 146.848038, -51.988888, -0.052789
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == approx(expected, abs=1e-3)


@pytest.mark.parametrize("camera", ["PARROT DISCO", "MicaSense Altum"])
def test_airframe_angles_give_a_position_only_with_a_mount_angle(save_photo, camera):
    path = save_photo(make_xmp(Yaw=90, Pitch=2, Roll=0, RelativeAltitude=50), camera)
    assert "no gimbal angle" in locate(path).reason
    position = locate(path, gimbal_pitch_deg=-47, fixed_mount=True)
    assert get_offset_m(position) == approx((50, 0), abs=0.01)


def test_zero_gimbal_tags_give_a_position_only_with_the_setting(save_photo):
    zeros = {"GimbalYawDegree": "+0.00", "GimbalPitchDegree": "+0.00", "GimbalRollDegree": "+0.00"}
    path = save_photo(make_xmp(**GIMBAL | zeros, FlightYawDegree=90), "DJI FC7303")
    assert "no gimbal angle" in locate(path, y=40).reason
    assert get_offset_m(locate(path, gimbal_pitch_deg=-45)) == approx((50, 0), abs=0.01)


@pytest.mark.parametrize("camera", ["DJI FC3682", "DJI M3T", "Hasselblad L2D-20c"])
def test_gimbal_that_cannot_pan_uses_heading_and_covers_its_own_yaw(save_photo, camera):
    xmp = make_xmp(**GIMBAL | {"GimbalYawDegree": 115}, FlightYawDegree=90)
    by_gimbal = locate(save_photo(xmp, "DJI ZH20T"))
    assert get_offset_m(by_gimbal)[1] == approx(50 * math.cos(math.radians(115)), abs=0.01)
    by_heading = locate(save_photo(xmp, camera))
    assert get_offset_m(by_heading) == approx((50, 0), abs=0.01)
    assert by_heading.error_m > max(compute_distance_m(by_heading, by_gimbal), by_gimbal.error_m)


def test_yaw_and_roll_flipped_at_nadir_is_not_drift(save_photo):
    angles = {"GimbalYawDegree": 101, "GimbalPitchDegree": -90, "GimbalRollDegree": 180}
    pose = photo_pose(save_photo(make_xmp(**angles, FlightYawDegree=-79), "DJI M4T"))
    assert (pose.yaw_deg, pose.swing_deg) == (101, (0, 0))


def test_teal_yaw_needs_the_platform_and_pitch_error_covers_its_tilt(save_photo):
    angles = {"CameraYaw": 0.5, "CameraPitch": -54}
    assert photo_pose(save_photo(make_xmp(**angles), "Teledyne Boson")).yaw_deg is None
    xmp = make_xmp(**angles, PlatformYaw=319, PlatformPitch=-8, PlatformRoll=0)
    assert 1.96 * photo_pose(save_photo(xmp, "Teledyne Boson")).swing_deg[1] > 8


@pytest.mark.parametrize("text", ["\x01", "a & b", "a < b", "\0\0"])
def test_malformed_xmp_keeps_its_other_tags(save_photo, text):
    position = locate(save_photo(make_xmp(SelfData=text, **GIMBAL) + b"\0\0"))
    assert get_offset_m(position) == approx((50, 0), abs=0.01)


def test_xmp_in_an_exif_tag_or_in_the_first_of_two_segments(tmp_path, save_photo):
    exif = make_exif()
    exif[700] = make_xmp(**GIMBAL)
    Image.new("L", (64, 48)).save(tmp_path / "tag.jpg", exif=exif)
    assert photo_pose(tmp_path / "tag.jpg").pitch_deg == -45
    data = save_photo(make_xmp(Rating=5)).read_bytes()
    payload = b"http://ns.adobe.com/xap/1.0/\0" + make_xmp(**GIMBAL)
    segment = b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload
    (tmp_path / "two.jpg").write_bytes(data[:2] + segment + data[2:])
    assert photo_pose(tmp_path / "two.jpg").pitch_deg == -45


def test_each_tiff_page_has_its_own_pose_and_a_dng_has_its_photos_size(tmp_path):
    def make_tags(pitch_deg):
        xmp = make_xmp(**GIMBAL | {"GimbalPitchDegree": pitch_deg})
        return [(700, "B", len(xmp), xmp, True)]

    with tifffile.TiffWriter(tmp_path / "pages.tif") as tiff:
        for pitch_deg in (-45, -60):
            tiff.write(np.zeros((8, 10), np.uint16), extratags=make_tags(pitch_deg))
    assert [photo_pose(tmp_path / "pages.tif", page=n).pitch_deg for n in (0, 1)] == [-45, -60]
    with tifffile.TiffWriter(tmp_path / "raw.dng") as tiff:
        tiff.write(np.zeros((6, 8), np.uint8), subifds=1, extratags=make_tags(-45))
        tiff.write(np.zeros((60, 80), np.uint16))
    assert read_pose_and_size(tmp_path / "raw.dng")[1] == (80, 60)


@pytest.mark.parametrize(
    ("camera", "text", "expected_m"),
    [
        ("Parrot Anafi", "3276800/65536", 50),
        ("Parrot Anafi", "1.0", None),
        ("PARROT DISCO", "80", None),
        ("Autel XT709", "450", None),
    ],
)
def test_above_ground_altitude_is_used_only_where_plausible(save_photo, camera, text, expected_m):
    assert photo_pose(save_photo(make_xmp(AboveGroundAltitude=text), camera)).height_m == expected_m


@pytest.mark.parametrize(
    ("camera", "rtk_flag", "datum"),
    [
        ("DJI M3T", 50, "ellipsoid"),
        ("DJI M3T", 16, None),
        ("Autel XL709", 50, None),
        ("Parrot AnafiUSA", 0, "sea_level"),
        ("Parrot AnafiAi", 0, "ellipsoid"),
    ],
)
def test_altitude_is_trusted_only_with_a_known_datum(save_photo, camera, rtk_flag, datum):
    pose = photo_pose(save_photo(make_xmp(RtkFlag=rtk_flag), camera))
    assert (pose.altitude_m, pose.altitude_datum) == (450, datum)
    assert (pose.altitude_error_m is None) == (datum is None)


def test_dewarp_data_matches_opencv_on_a_resized_photo(save_photo):
    pose, size = read_pose_and_size(save_photo(make_xmp(**CALIBRATION), "DJI FC6310R", (684, 456)))
    focal_x, focal_y, x, y, *distortion = map(float, DEWARP.split(";")[1].split(","))
    matrix = np.array([[focal_x, 0, 2736 + x], [0, focal_y, 1824 + y], [0, 0, 1]])
    points = np.c_[np.random.default_rng(0).uniform(-1, 1, (50, 2)) * (0.85, 0.55), np.ones(50)]
    pixels = cv2.projectPoints(points, (0, 0, 0), (0, 0, 0), matrix, np.array(distortion))[0]
    pixels, rays = pixels[:, 0] / 8, points[:, [2, 0, 1]]
    assert pixels_to_rays(pose.lens, size, pixels) == approx(rays, abs=2e-3)


@pytest.mark.parametrize(
    "tags", [{"DewarpFlag": 1}, {"DewarpData": "1,2"}, {"DewarpData": DEWARP.replace("367", "9")}]
)
def test_dewarp_data_is_ignored_if_already_applied_or_implausible(save_photo, tags):
    lens = photo_pose(save_photo(make_xmp(**CALIBRATION | tags), "DJI FC6310R", (60, 40))).lens
    assert lens.k1 == 0 and lens.focal_diagonals == approx(24 / 43.27, rel=0.01)


@pytest.mark.parametrize(
    ("camera", "zoom", "focal_px"),
    [("Autel XT709", 1, 1083), ("Autel XT709", 2, None), ("Skydio VT300-Z_40IR", 1, 1133)],
)
def test_thermal_lens_without_a_35mm_equivalent(save_photo, camera, zoom, focal_px):
    lens = photo_pose(save_photo(b"", camera, (640, 512), equivalent_mm=0, zoom=zoom)).lens
    assert (lens and round(lens.focal_px(640, 512))) == focal_px


@pytest.mark.parametrize(
    ("tags", "options", "reason"),
    [
        ({"ProjectionType": "equirectangular"}, {}, "panorama"),
        ({}, {"size": (128, 48)}, "panorama"),
        ({"ModelType": "fisheye"}, {}, "fisheye"),
        ({"GimbalReverse": 1}, {}, "upside down"),
        ({"HasCrop": "True"}, {}, "cropped"),
        ({}, {"width": 4000, "height": 2250}, "cropped"),
        ({}, {"orientation": 2}, "mirrored"),
        ({"GpsStatus": "Invalid"}, {}, "no position"),
    ],
)
def test_unsupported_photos_give_no_position_even_with_settings(save_photo, tags, options, reason):
    result = locate(save_photo(make_xmp(**GIMBAL, **tags), **options), gimbal_pitch_deg=-90)
    assert isinstance(result, NoPosition) and reason in result.reason


@pytest.mark.parametrize(
    ("orientation", "pixel"), [(3, (10, 32)), (6, (32, 50)), (8, (8, 10))], ids=str
)
def test_exif_rotation_does_not_change_a_position(save_photo, orientation, pixel):
    xmp = make_xmp(**GIMBAL, **CALIBRATION)
    original = locate(save_photo(xmp, size=(60, 40)), 50, 8)
    rotated = locate(save_photo(xmp, size=(60, 40), orientation=orientation), *pixel)
    assert compute_distance_m(original, rotated) < 0.01


def test_invalid_tag_values_are_ignored(save_photo):
    xmp = make_xmp(GpsLatitude=0, GpsLongitude=0, RelativeAltitude="nan", CameraPitch="1/0")
    pose = photo_pose(save_photo(xmp))
    assert (pose.latitude, pose.height_m, pose.pitch_deg) == (POSITION[0], None, None)


def test_image_without_tags_has_no_pose_and_text_is_refused(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "plain.png")
    assert photo_pose(tmp_path / "plain.png") is None
    (tmp_path / "text.jpg").write_text("not an image")
    with pytest.raises(InputError, match="not a readable picture"):
        photo_pose(tmp_path / "text.jpg")


def test_corrupt_metadata_gives_a_valid_pose_or_an_input_error(save_photo):
    path = save_photo(make_xmp(**GIMBAL, **CALIBRATION))
    original, rng, located_count = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(400):
        corrupt = bytearray(original)
        corrupt[rng.integers(20, 700)] = rng.integers(256)
        path.write_bytes(corrupt)
        try:
            pose = photo_pose(path)
        except InputError:
            continue
        if pose and pose.latitude is not None:
            assert abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180
            located_count += 1
    assert located_count > 200
