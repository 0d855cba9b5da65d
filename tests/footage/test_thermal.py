import cv2
import numpy as np
import pytest
from footage.synthetic import compute_correlation, make_texture

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.images.decoder import read_image
from warmtrace.footage.thermal.conversion import ThermalConverter, convert_to_gray
from warmtrace.footage.thermal.palette import is_thermal_image
from warmtrace.footage.video.writer import VideoWriter
from warmtrace.lab.simulate.palettes import PALETTES, apply_palette

FALSE_COLOR_PALETTES = [name for name in PALETTES if not name.endswith("-hot")]


def compress_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 90))[1], 1)


@pytest.mark.parametrize("palette", FALSE_COLOR_PALETTES)
def test_palettes_are_inverted_without_being_named(palette):
    heat = make_texture((320, 256))
    assert (
        compute_correlation(convert_to_gray(compress_jpeg(apply_palette(heat, palette))), heat)
        > 0.96
    )


@pytest.mark.parametrize("palette", FALSE_COLOR_PALETTES)
@pytest.mark.parametrize("ground_levels", [20, 120])
def test_one_tiny_hot_person_stays_the_hottest_in_any_palette(palette, ground_levels):
    heat = (make_texture((640, 512)) * (ground_levels / 255) + 30).astype(np.uint8)
    heat[200:210, 300:305] = 255
    gray = convert_to_gray(
        compress_jpeg(apply_palette(cv2.GaussianBlur(heat, (0, 0), 0.7), palette))
    )
    assert gray[202:208, 301:304].mean() > np.percentile(gray, 99.5) + 25


def test_palette_changes_within_a_video_are_followed(tmp_path):
    heat = make_texture((320, 256))
    with VideoWriter(tmp_path / "a.mp4", 10) as writer:
        for index, palette in enumerate(
            np.repeat(["white-hot", "rainbow", "ironbow", "arctic"], 3)
        ):
            writer.write_frame(apply_palette(heat, palette), index / 10)
    for frame in open_source(tmp_path / "a.mp4", "thermal").read_frames():
        assert compute_correlation(frame.grey, heat) > 0.95, frame.number


def test_polarity_is_inverted_only_by_the_setting():
    dark_people = make_texture()
    dark_people[::20, ::20] = 0
    assert np.array_equal(convert_to_gray(dark_people), dark_people)
    assert np.array_equal(convert_to_gray(apply_palette(dark_people, "white-hot")), dark_people)
    assert np.array_equal(
        convert_to_gray(apply_palette(dark_people, "black-hot"), "black-hot"), dark_people
    )


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_gain_keeps_small_warm_objects_beside_a_fire(dtype):
    counts = (make_texture((640, 512)) / 4 + 8000).astype(dtype)
    counts[10:14, 10:14], counts[400, 400] = 60000, 0
    counts[200:206, 300:303], counts[200:202, 300:303] = 8100, 8160
    gray = convert_to_gray(counts).astype(int)
    assert gray[204, 301] > gray[50:150].max() + 20
    assert gray[200, 301] > gray[204, 301] + 8
    assert np.ptp(gray[50:150]) > 90


def test_gain_ignores_borders_and_missing_values():
    celsius = make_texture() / 50 - 5.0
    celsius[:, :30], celsius[60, 60] = -273.0, np.nan
    assert np.ptp(convert_to_gray(celsius)[:, 30:]) > 150
    assert not convert_to_gray(np.full((8, 8), 7000, np.uint16)).any()
    assert not convert_to_gray(np.full((1, 1), np.nan)).any()


def test_gain_is_stable_over_consecutive_frames():
    counts = make_texture().astype(np.uint16) + 8000
    warmer = counts.copy()
    warmer[:8, :40] = 8330
    converter = ThermalConverter()
    before = converter(counts)[20:].astype(int)
    assert (
        np.abs(converter(warmer)[20:] - before).mean()
        < np.abs(convert_to_gray(warmer)[20:] - before).mean()
    )
    assert np.ptp(converter(counts + 5000)) > 200  # after a flat-field correction


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((4, 4, 2)), np.zeros((0, 4)), [["a"]]])
def test_other_arrays_are_refused(array):
    with pytest.raises(InputError, match="thermal image"):
        convert_to_gray(array)


def test_real_images_are_classified_by_content(data):
    for directory in sorted((data / "pairs").glob("*/*/")):
        for path in sorted(directory.iterdir())[:3]:
            image = cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_2)
            assert is_thermal_image(image) == (directory.name == "thermal"), path


@pytest.mark.parametrize(
    "name", ["H20T_oblique.jpg", "M3T_IR.JPG", "M2EA_people_cooler_than_road.JPG"]
)
def test_real_palettes_correlate_with_their_raw_counts(data, name):
    path = data / "formats" / "dji_rjpeg" / name
    assert (
        compute_correlation(
            convert_to_gray(cv2.imread(str(path))), read_image(path, "thermal").grey
        )
        > 0.9
    )
