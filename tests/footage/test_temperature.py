import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from pytest import approx

from warmtrace.footage.images.metadata import read_image_metadata
from warmtrace.footage.thermal.temperature import read_temperatures

R1, R2, B, F, OFFSET = 17096.453, 0.04658206, 1428.0, 1.0, -267


def read_file_temperatures(path):
    pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return read_temperatures(path.read_bytes(), read_image_metadata(path), pixels)


def compute_signal(celsius):
    return R1 / (R2 * (np.exp(B / (celsius + 273.15)) - F))


def write_flir_jpeg(path, temperatures_c, emissivity=1.0, planck_r1=R1):
    """The scene reflects 0 °C, and is seen through no air."""
    signal = emissivity * compute_signal(temperatures_c) + (1 - emissivity) * compute_signal(0)
    height, width = signal.shape
    raw = (
        struct.pack("<3H26x", 2, width, height) + np.round(signal - OFFSET).astype("<u2").tobytes()
    )
    camera = bytearray(b"\2\0".ljust(0x400, b"\0"))
    struct.pack_into("<6f", camera, 0x20, emissivity, 0, 273.15, 293.15, 293.15, 1)
    struct.pack_into("<3f", camera, 0x58, planck_r1, B, F)
    struct.pack_into("<5f", camera, 0x70, 0.006569, 0.01262, -0.002276, -0.00667, 1.9)
    struct.pack_into("<if", camera, 0x308, OFFSET, R2)
    block = struct.pack(">4s16x3I", b"FFF\0", 100, 32, 2)
    block += struct.pack(">H10xII12x", 1, 96, len(raw))
    block += struct.pack(">H10xII12x", 0x20, 96 + len(raw), len(camera))
    payload = b"FLIR\0\1\0\0" + block + raw + camera
    Image.new("L", (width, height)).save(jpeg := io.BytesIO(), "JPEG")
    segment = b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload
    path.write_bytes(jpeg.getvalue()[:2] + segment + jpeg.getvalue()[2:])
    return path


@pytest.mark.parametrize("emissivity", [1.0, 0.9])
def test_flir_counts_round_trip(tmp_path, emissivity):
    expected = np.random.default_rng(0).uniform(-20, 60, (16, 20))
    path = write_flir_jpeg(tmp_path / "a.jpg", expected, emissivity)
    assert read_file_temperatures(path) == approx(expected, abs=0.05)


@pytest.mark.parametrize("calibration", [{"emissivity": 0}, {"planck_r1": 0}, {"planck_r1": 1}])
def test_invalid_flir_calibration_gives_no_temperature(tmp_path, calibration):
    path = write_flir_jpeg(tmp_path / "a.jpg", np.full((16, 20), 20.0), **calibration)
    assert read_file_temperatures(path) is None


@pytest.mark.parametrize(
    ("gain", "expected_c"), [("0.04", 26.85), ("0", None), ("0.4", None), (None, None)]
)
def test_tiff_needs_a_stated_and_plausible_gain(tmp_path, gain, expected_c):
    element = f"<FLIR:TlinearGain>{gain}</FLIR:TlinearGain>" if gain else ""
    xmp = f"<rdf:RDF><rdf:Description>{element}</rdf:Description></rdf:RDF>".encode()
    counts = np.full((16, 20), 7500, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", counts, extratags=[(700, "B", len(xmp), xmp, True)])
    actual = read_file_temperatures(tmp_path / "a.tif")
    assert (actual if actual is None else actual[0, 0]) == approx(expected_c, abs=1e-3)


def test_real_files(data):
    # The camera wrote its own minimum and maximum in whole kelvin.
    kelvin = read_file_temperatures(data / "formats/flir_rjpeg/FLIR_E40.jpg") + 273.15
    assert (int(kelvin.min()), int(kelvin.max())) == (291, 297)
    celsius = read_file_temperatures(data / "formats/tiff16/DJI_0554.tiff")
    assert (celsius.min(), celsius.max()) == approx((27.3, 36.6), abs=0.1)
    assert read_file_temperatures(data / "formats/dji_rjpeg/M3T_IR.JPG") is None
