"""The figures in docs/positions.md, and the command."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer
from pytest import approx

from warmtrace.locate.terrain import Terrain


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.positions")


def test_exact_telemetry_over_hills(benchmark):
    _, median_m, *_ = benchmark.summarize_results(
        benchmark.simulate_flights(1, noise=0, seed=1)["5 m terrain"]
    )
    assert median_m < 0.1


def test_error_m_covers_truth_with_noise_and_bias(benchmark):
    for ground, results in benchmark.simulate_flights(16, noise=1).items():
        *_, inside, combined = benchmark.summarize_results(results)
        assert 0.9 <= inside <= 0.99 and 0.9 <= combined <= 0.99, ground


@pytest.mark.parametrize("name", ["H20N_zoom8_lrf.JPG", "M4T_IR.JPG"])
def test_laser_targets(benchmark, data, name):
    assert benchmark.measure_laser_miss_m(data / "formats/dji_rjpeg" / name) < 0.3


def test_klv_frame_centers(benchmark, data):
    fractions = benchmark.measure_frame_center_misses(data / "formats/klv/Truck.klv")
    assert len(fractions) == 711 and (np.median(fractions, axis=0) < 0.003).all()


@pytest.mark.parametrize(
    ("name", "cell_m"), [("dem/146_matched_dem.tif", 1), ("teal_pair/teal2_dem.tiff", 27)]
)
def test_real_terrain_files(data, name, cell_m):
    terrain = Terrain.open(data / "formats" / name)
    with rasterio.open(data / "formats" / name) as file:
        to_degrees = Transformer.from_crs(file.crs, 4326, always_xy=True)
        for row, column in [(170, 170), (255, 256), (100, 200)]:
            longitude, latitude = to_degrees.transform(*file.xy(row, column))
            result = terrain.sample_elevations(latitude, longitude, np.zeros(2))
            assert result == approx(file.read(1)[row, column], abs=0.01)
    assert terrain.get_cell_size_m(latitude, longitude) == approx(cell_m, rel=0.02)


def test_locate_command_with_terrain(cli, data):
    directory = data / "formats/teal_pair"
    photo, terrain = directory / "teal2_img_ir_00015.jpg", directory / "teal2_dem.tiff"
    result = json.loads(cli("locate", photo, 320, 256, "--terrain", terrain, "--json").stdout)
    # 20 m over the terrain, on a heading of 319 degrees and 54 degrees down.
    assert (result["latitude"], result["longitude"]) == approx((40.710435, -111.894454), abs=5e-6)
    assert 5 < result["error_m"] < 30


def test_locate_command_reports_missing_pitch_and_accepts_setting(cli, tmp_path):
    photo, config = tmp_path / "a.jpg", tmp_path / "a.toml"
    tags = 'GpsLatitude="46.5" GpsLongitude="8.25" RelativeAltitude="80" FlightYawDegree="0"'
    Image.new("L", (64, 48)).save(photo, xmp=f"<m><Description {tags}/></m>".encode())
    refused = cli("locate", photo, 32, 24, "--json")
    assert refused.returncode == 1 and json.loads(refused.stdout)["latitude"] is None
    assert "gimbal_pitch_deg" in refused.stderr and "46.500000, 8.250000" in refused.stderr
    assert "outside" in cli("locate", photo, 65, 24).stderr
    config.write_text("[flight]\ngimbal_pitch_deg = -45\n")
    assert cli("locate", photo, 32, 24, "--config", config).stdout.startswith("46.500720, 8.250000")
