"""Terrain from several files, and vertical datums."""

import numpy as np
import pytest
import rasterio
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens, Pose
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.ground import Locator
from warmtrace.locate.terrain import Terrain, list_terrain_files

GEOID_M = 48.4  # at 47 N, 8 E
TILE_DEG = 0.01
LOOKING_EAST = {"yaw_deg": 90, "pitch_deg": -45, "lens": Lens.from_35mm(40)}


def get_slope_elevation(longitude):
    return 400 + 0.2 * degrees_to_meters(47, 8, 47, longitude)[0]


def write_tile(
    path, west=7.995, elevation=get_slope_elevation, cells=30, crs=4326, dtype="float32"
):
    step = TILE_DEG / cells
    longitudes = west + (np.arange(cells) + 0.5) * step + np.zeros((cells, 1))
    values = elevation(longitudes) if callable(elevation) else np.full((cells, cells), elevation)
    transform = rasterio.Affine(step, 0, west, 0, -step, 47.005)
    with rasterio.open(path, "w", "GTiff", cells, cells, 1, crs, transform, dtype) as dataset:
        dataset.write(values.astype(dtype), 1)
    return path


def locate_center(terrain, **values):
    pose = Pose(47, 8, **LOOKING_EAST | values)
    position = Locator(terrain).locate(pose, (640, 512), (320, 256))
    return degrees_to_meters(47, 8, position.latitude, position.longitude)[0], position.error_m


@pytest.fixture
def tiles(tmp_path):
    """Two tiles of one slope, which meet 38 m east of 47 N, 8 E."""
    return [write_tile(tmp_path / f"{west}.tif", west) for west in (7.9905, 8.0005)]


def test_tiles_join_without_a_seam(tmp_path, tiles):
    write_tile(tmp_path / "hillshade.tif", elevation=200, cells=90, dtype="uint8")
    write_tile(tmp_path / "errors_HEM.tif", elevation=2, cells=90)
    offsets = np.c_[np.zeros(200), np.linspace(-600, 700, 200)]
    for source in (tmp_path, tiles, [tmp_path, str(tiles[0])]):
        terrain = Terrain.open(source)
        assert terrain.sample_elevations(47, 8, offsets) == approx(
            400 + 0.2 * offsets[:, 1], abs=0.01
        )
        east_m, _ = locate_center(terrain, altitude_m=520, altitude_error_m=1)
        assert east_m == approx(100, abs=0.05)


def test_finest_tile_wins_and_a_coarser_one_fills_its_voids(tmp_path):
    coarse = write_tile(tmp_path / "a.tif", elevation=300, cells=10)
    fine = write_tile(tmp_path / "b.tif", elevation=lambda x: np.where(x < 8.002, 400, -9999))
    terrain = Terrain.open([coarse, fine])
    assert terrain.sample_elevations(47, 8, np.array([[0, 0], [0, 300]])) == approx([400, 300])
    assert terrain.get_cell_size_m(47, 8.004) == approx(3 * terrain.get_cell_size_m(47, 8), 0.01)


def test_grid_runs_from_the_north_west_and_marks_missing_data(tiles):
    grid = Terrain.open(tiles).sample_grid(46.999, 7.995, 47.009, 8.005, 3, 5)
    assert np.isnan(grid[0]).all()
    assert grid[2] == approx(get_slope_elevation(np.linspace(7.995, 8.005, 5)), abs=0.01)


def test_coverage_warning_is_given_only_for_uncovered_positions(tiles):
    flight = np.c_[np.full(4, 47.0), [7.995, 8.0, 8.003, 8.006]]
    assert Terrain.open(tiles).get_coverage_warning(flight) is None
    assert "50% of the flight, as at 47.0000, 8.0030" in Terrain.open(
        tiles[0]
    ).get_coverage_warning(flight)
    assert "cover the flight" in Terrain.open(tiles).get_coverage_warning(flight + 1)


def test_srtm_tile(tmp_path):
    np.full((1201, 1201), 400, ">i2").tofile(tmp_path / "N47E008.hgt")
    assert Terrain.open(tmp_path).sample_elevations(47.5, 8.5, np.zeros(2)) == 400


def test_vertical_unit_of_a_compound_crs(tmp_path):
    path = write_tile(tmp_path / "a.tif", elevation=1000, crs="EPSG:4269+6360")
    assert Terrain.open(path).sample_elevations(47, 8, np.zeros(2)) == approx(304.8, abs=0.01)


@pytest.mark.parametrize(("crs", "ground_m"), [(4326, 400), (4979, 400 + GEOID_M)])
@pytest.mark.parametrize(("datum", "altitude_m"), [(None, 500), ("ellipsoid", 500 + GEOID_M)])
def test_any_pair_of_datums_gives_the_same_position(tmp_path, crs, ground_m, datum, altitude_m):
    terrain = Terrain.open(write_tile(tmp_path / "a.tif", elevation=ground_m, crs=crs))
    east_m, _ = locate_center(
        terrain, altitude_m=altitude_m, altitude_error_m=4, altitude_datum=datum
    )
    assert east_m == approx(100, abs=0.1)
    own_datum = {"altitude_m": ground_m + 100, "altitude_error_m": 1, "altitude_datum": "terrain"}
    assert locate_center(terrain, **own_datum)[0] == approx(100, abs=0.1)


def test_error_of_an_unknown_datum_covers_the_geoid(tmp_path):
    terrain = Terrain.open(write_tile(tmp_path / "a.tif", elevation=400))
    east_m, error_m = locate_center(terrain, altitude_m=500 + GEOID_M)
    assert GEOID_M - 1 < east_m - 100 < error_m


def test_tiles_with_mixed_datums_are_converted_to_sea_level(tmp_path):
    write_tile(tmp_path / "a.tif", 7.9905, 400)
    write_tile(tmp_path / "b.tif", 8.0005, 400 + GEOID_M, crs=4979)
    elevations = Terrain.open(tmp_path).sample_elevations(47, 8, np.array([[0, 0], [0, 300]]))
    assert elevations == approx([400, 400], abs=0.1)


def test_empty_and_oversized_directories_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no \.tif or \.hgt"):
        Terrain.open(tmp_path)
    for index in range(1001):
        (tmp_path / f"{index}.tif").touch()
    with pytest.raises(InputError, match="1001 terrain files, but the limit is 1000"):
        list_terrain_files(tmp_path)
