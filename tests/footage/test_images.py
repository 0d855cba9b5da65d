import struct
import subprocess
import sys
from contextlib import suppress

import av
import cv2
import numpy as np
import pytest
import tifffile
from footage.synthetic import (
    compute_correlation,
    insert_flir_counts,
    insert_jpeg_segments,
    make_color_texture,
    make_texture,
    truncate_file,
    write_bytes,
    write_image,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.core.settings.footage import FootageSettings
from warmtrace.footage.discovery.recordings import discover_recordings, open_source
from warmtrace.footage.images.decoder import read_image
from warmtrace.footage.images.metadata import read_image_metadata
from warmtrace.footage.thermal.conversion import convert_to_gray
from warmtrace.footage.thermal.digital_zoom import estimate_digital_zoom
from warmtrace.footage.thermal.radiometric import read_raw_counts
from warmtrace.telemetry.photo import photo_pose

_APP3 = 0xE3


def zoom_image(image, zoom):
    center = (np.array(image.shape[::-1]) - 1) / 2
    return cv2.warpAffine(image, cv2.getRotationMatrix2D(center, 0, zoom), image.shape[::-1])


def write_heic(path, bgr):
    """Wrap one H.265 frame in the minimal boxes of ISO/IEC 23008-12."""
    with av.open(str(path), "w", format="mp4") as container:
        options = {"x265-params": "log-level=none:pools=none", "crf": "10"}
        stream = container.add_stream("libx265", options=options)
        stream.codec_context.height, stream.codec_context.width = bgr.shape[:2]
        frame = av.VideoFrame.from_ndarray(bgr, "bgr24")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(str(path)) as container:
        configuration = container.streams.video[0].codec_context.extradata
        payload = bytes(next(container.demux()))

    def make_box(kind, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)

    def make_header(payload_offset):
        size = make_box(b"ispe", struct.pack(">4xII", *bgr.shape[1::-1]))
        return make_box(b"ftyp", b"heic\0\0\0\0mif1heic") + make_box(
            b"meta",
            bytes(4),
            make_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            make_box(b"pitm", struct.pack(">4xH", 1)),
            make_box(
                b"iloc", struct.pack(">4xBxHHHHII", 68, 1, 1, 0, 1, payload_offset, len(payload))
            ),
            make_box(b"iinf", b"\0\0\0\0\0\1", make_box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
            make_box(
                b"iprp",
                make_box(b"ipco", make_box(b"hvcC", configuration), size),
                make_box(b"ipma", struct.pack(">4xIHBBB", 1, 1, 2, 0x81, 2)),
            ),
        )

    return write_bytes(path, make_header(len(make_header(0)) + 8) + make_box(b"mdat", payload))


def write_dng(path, bgr):
    """Write an RGGB mosaic in a sub-IFD of a thumbnail, as cameras do."""
    rows, columns = np.indices(bgr.shape[:2])
    mosaic = bgr[rows, columns, 2 - rows % 2 - columns % 2].astype(np.uint16) * 256
    version = (50706, "B", 4, (1, 4, 0, 0))
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(bgr[::8, ::8], subfiletype=1, subifds=1, extratags=[version], metadata=None)
        tiff.write(mosaic, photometric="cfa", extratags=pattern, metadata=None)
    return path


@pytest.mark.parametrize(("name", "write_file"), [("a.HEIC", write_heic), ("a.DNG", write_dng)])
def test_heic_and_dng_are_decoded_at_full_size(tmp_path, name, write_file):
    bgr = make_color_texture()
    path = write_file(tmp_path / name, bgr)
    (recording,) = discover_recordings([tmp_path], None, None, None).recordings
    (frame,) = recording.visible.read_frames()
    assert frame.size == read_image_metadata(path).size == (192, 128)
    blue_excess, expected = (
        image[..., 0] - image[..., 2].astype(int) for image in (frame.color, bgr)
    )
    assert compute_correlation(frame.color[..., 1], bgr[..., 1]) > 0.9
    assert compute_correlation(blue_excess, expected) > 0.8
    with pytest.raises(InputError, match=f"{name}: .*cut off"):
        read_image(truncate_file(path, 0.6), "visible")


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"bigtiff": True, "byteorder": ">"}]
)
def test_every_tiff_page_is_a_frame_except_thumbnails(tmp_path, options):
    pages = [make_texture(seed=seed).astype(np.uint16) + 7000 for seed in range(3)]
    compression = options.get("compression")
    file_options = {key: value for key, value in options.items() if key != "compression"}
    with tifffile.TiffWriter(path := tmp_path / "a.tif", **file_options) as tiff:
        for page in pages:
            tiff.write(page, compression=compression, metadata=None)
            tiff.write(page[::4, ::4], subfiletype=1, metadata=None)
    write_image(tmp_path / "a.jpg")  # a preview of the first page must not hide the others
    (recording,) = discover_recordings([tmp_path], None, None, None).recordings
    assert recording.frame_count == 4
    frames = list(open_source(path, "thermal").read_frames())
    assert [frame.number for frame in frames] == [1, 2, 3]
    assert all(np.array_equal(frame.raw, page) for frame, page in zip(frames, pages, strict=True))


@pytest.mark.parametrize("fraction", [0.5, 2 / 3 - 0.001, 0.7])
def test_a_truncated_multipage_tiff_yields_its_whole_pages_then_raises(tmp_path, fraction):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for seed in range(3):
            tiff.write(make_texture(seed=seed), metadata=None)
    frames = []
    with pytest.raises(InputError, match=r"a\.tif: .*cut off"):
        frames.extend(open_source(truncate_file(path, fraction), "thermal").read_frames())
    assert len(frames) == int(3 * fraction)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_raw_counts_are_oriented_and_resized_as_the_jpeg(tmp_path, orientation):
    heat = make_texture((80, 64))
    inverted = 255 - cv2.resize(heat, (160, 128))
    path = write_image(tmp_path / "a.jpg", inverted, Orientation=orientation)
    insert_flir_counts(path, heat.astype(np.uint16) * 3 + 9000, as_png=orientation % 2)
    displayed = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert compute_correlation(read_image(path, "thermal").grey, displayed) < -0.98
    assert np.array_equal(read_image(path, "visible").grey, displayed)


@pytest.mark.parametrize("zoom", [1, 1.2, 2, 4, 8])
def test_all_raw_counts_are_read_and_the_zoom_is_measured(tmp_path, zoom):
    heat = make_texture((640, 512))
    jpeg_image = 255 - zoom_image(heat, zoom)
    path = write_image(tmp_path / "a.jpg", jpeg_image)
    insert_jpeg_segments(path, _APP3, (heat.astype("<u2") + 18000).tobytes())
    assert compute_correlation(read_image(path, "thermal").grey, heat) > 0.98
    assert estimate_digital_zoom(heat, jpeg_image).factor == pytest.approx(zoom, rel=0.02)


def test_unrelated_images_have_no_zoom():
    assert estimate_digital_zoom(make_texture((640, 512)), make_texture((640, 512), 1)) is None


def test_black_hot_is_read_from_the_tags_unless_the_setting_overrides_it(tmp_path):
    path = write_image(tmp_path / "a.jpg", 255 - make_texture(), ImageDescription="BlackHot")
    white_hot = Settings(footage=FootageSettings(palette="white-hot"))
    assert compute_correlation(read_image(path, "thermal").grey, make_texture()) > 0.99
    assert compute_correlation(read_image(path, "thermal", white_hot).grey, make_texture()) < -0.99


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i2", "f4", "f8"])
def test_tiffs_of_any_dtype(tmp_path, dtype):
    tifffile.imwrite(path := tmp_path / "é.tif", (make_texture() + 7000.0).astype(dtype))
    assert compute_correlation(read_image(path, "thermal").grey, make_texture()) > 0.99


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "I;16"])
def test_pngs_of_any_mode(tmp_path, mode):
    Image.fromarray(make_texture()).convert(mode).save(path := tmp_path / "a.png")
    for camera in ("thermal", "visible"):
        frame = read_image(path, camera)
        assert compute_correlation(frame.grey, make_texture()) > 0.99
        assert frame.color.shape == (128, 160, 3) and frame.color.dtype == np.uint8


@pytest.mark.parametrize("side", [10_001, 60_000])
@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp"])
def test_oversized_images_are_refused_from_their_header(tmp_path, suffix, side):
    path = write_image(tmp_path / f"a.{suffix}")
    data = bytearray(path.read_bytes())
    offset = {"jpg": data.find(b"\xff\xc0") + 5, "png": 16, "bmp": 18}[suffix]
    struct.pack_into({"jpg": ">HH", "png": ">II", "bmp": "<II"}[suffix], data, offset, side, side)
    with pytest.raises(InputError, match="over the limit of 100 megapixels"):
        read_image(write_bytes(path, data), "visible")


def test_a_plain_image_imports_no_heavy_library(tmp_path):
    script = (
        "import sys; from warmtrace.footage.discovery.recordings import discover_recordings as d;"
        "list(d([], sys.argv[1], None, None).recordings[0].thermal.read_frames());"
        "print(*sorted({'av', 'PIL', 'tifffile', 'scipy', 'rawpy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, write_image(tmp_path / "a.jpg")]
    assert subprocess.check_output(command).strip() == b""


def test_bad_images_are_reported_after_the_rest_are_read(tmp_path, capfd):
    for name in ("a.jpg", "b.jpg", "c.png", "e.jpg"):
        write_image(tmp_path / name)
    for name in ("b.jpg", "c.png"):
        write_bytes(tmp_path / name, (tmp_path / name).read_bytes()[:2500])
    write_bytes(tmp_path / "d.jpg", b"")
    write_bytes(tmp_path / "._a.jpg")
    frames = []
    with pytest.raises(InputError, match=r"b\.jpg: .*cut off.*c\.png: .*cut off.*d\.jpg: .*empty"):
        frames.extend(open_source(tmp_path, "thermal").read_frames())
    assert [(f.number, f.file_name) for f in frames] == [(1, "a.jpg"), (2, "b.jpg"), (5, "e.jpg")]
    assert np.array_equal(frames[1].grey[:16], frames[0].grey[:16])
    assert capfd.readouterr().err == ""


def test_photos_are_timed_by_their_tags_or_names(tmp_path):
    for seed, (name, time) in enumerate([("b", "10:00:07"), ("c", "10:00:02"), ("d", "10:00:02")]):
        write_image(tmp_path / f"tags/{name}.jpg", make_texture(seed=seed), time)
    write_image(tmp_path / "names/20250601_235958.png")
    write_image(tmp_path / "names/2025-06-02T00-00-01.500.png")
    frames = list(open_source(tmp_path / "tags", "thermal").read_frames())
    assert [(frame.file_name[0], frame.time_s) for frame in frames] == [
        ("c", 0),
        ("d", 0.5),
        ("b", 5),
    ]
    assert all(frame.is_still for frame in frames)
    assert [f.time_s for f in open_source(tmp_path / "names", "thermal").read_frames()] == [0, 3.5]


def test_similar_numbered_images_are_video_frames_and_dissimilar_ones_are_photos(tmp_path):
    for index in range(1, 12):
        write_image(tmp_path / f"frames/f{index}.jpg", np.roll(make_texture(), 2 * index, 1))
        write_image(tmp_path / f"photos/f{index}.jpg", make_texture(seed=index))
    (sequence,) = discover_recordings([], tmp_path / "frames", None, None).recordings
    frames = list(sequence.thermal.read_frames())
    assert [frame.file_name for frame in frames] == [f"f{index}.jpg" for index in range(1, 12)]
    assert not frames[0].is_still and frames[10].time_s == 1
    assert any("footage.fps" in text for text in sequence.warnings)
    assert open_source(tmp_path / "photos", "thermal").has_stills
    timed = open_source(tmp_path / "photos", "thermal", Settings(footage=FootageSettings(fps=5)))
    assert not timed.has_stills and next(timed.read_frames(2)).number == 11


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.sampled_from(["a.jpg", "a.tif"]),
    st.lists(st.tuples(st.integers(2, 350), st.integers(0, 255)), max_size=6),
    st.integers(0, 2000),
)
def test_a_corrupted_file_gives_an_image_or_an_input_error(tmp_path, name, changes, cut_bytes):
    path = tmp_path / name
    if name == "a.jpg":
        write_image(path, make_texture((16, 16)), "10:00:00", Orientation=6)
        insert_flir_counts(path, make_texture((8, 8)).astype(np.uint16))
    else:
        tifffile.imwrite(path, np.stack([make_texture((16, 16))] * 2), photometric="minisblack")
    data = bytearray(path.read_bytes())
    for offset, value in changes:
        data[offset] = value
    with suppress(InputError):
        assert read_image(write_bytes(path, data[: 2000 - cut_bytes]), "thermal").grey.dtype == "u1"


@pytest.mark.parametrize(
    ("name", "size", "min_count", "max_count"),
    [
        ("dji_rjpeg/H20T_oblique.jpg", (640, 512), 18116, 20518),
        ("dji_rjpeg/M2EA_people_cooler_than_road.JPG", (640, 512), 19248, 20176),
        ("dji_rjpeg/M3T_IR.JPG", (640, 512), 18276, 20420),
        ("dji_rjpeg/M4T_IR.JPG", (1280, 1024), 17444, 20256),
        ("dji_rjpeg/M4T_blackhot.JPG", (640, 512), 17640, 18848),
        ("flir_rjpeg/DJI_XT2.jpg", (640, 512), 3233, 6859),
        ("flir_rjpeg/FLIR_E40.jpg", (320, 240), 17059, 18266),
    ],
)
def test_real_radiometric_images_are_read_from_their_counts(data, name, size, min_count, max_count):
    path = data / "formats" / name
    counts = read_raw_counts(path.read_bytes(), read_image_metadata(path))
    assert (counts.min(), counts.max()) == (min_count, max_count)
    frame = read_image(path, "thermal")
    expected = cv2.resize(convert_to_gray(counts), size, interpolation=cv2.INTER_CUBIC)
    assert np.array_equal(frame.grey, expected) and frame.pose == photo_pose(path)
    assert (frame.temperatures_c is not None) == name.startswith("flir")


def test_a_real_zoomed_image_shows_all_its_counts_through_a_wider_lens(data):
    path = data / "formats" / "dji_rjpeg" / "H20N_zoom8_lrf.JPG"
    frame = read_image(path, "thermal")
    assert frame.grey[475:495, 488:498].mean() > 2 * np.median(
        frame.grey
    )  # a person who is outside the JPEG
    # Two people's heads are 116 px apart in the counts, and 138 px apart in the JPEG.
    zoom = photo_pose(path).lens.focal_diagonals / frame.pose.lens.focal_diagonals
    assert zoom == pytest.approx(138 / 116, rel=0.02)
    # The JPEG shows the right part of the counts, so its axis is 52 px right of their center.
    assert frame.pose.lens.offset_x * np.hypot(640, 512) == pytest.approx(52, abs=8)


def test_real_16_bit_people_are_not_clipped(data):
    path = data / "clips" / "aos-canopy" / "thermal" / "20191108_104945.tiff"
    counts, gray = tifffile.imread(path), read_image(path, "thermal").grey
    hottest = gray[counts > np.percentile(counts, 99.8)]
    assert hottest.min() > np.median(gray) + 50 and len(np.unique(hottest)) > 30
