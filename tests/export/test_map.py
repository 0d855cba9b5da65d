"""The map's projection, grids and raster layers."""

import html
import math
import re

import mgrs
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin
from rasterio.warp import transform
from results.synthetic import ORIGIN, FlightPass, begin_run, make_pair, make_recording

from warmtrace.core.errors import InputError
from warmtrace.export.map.basemap import render_basemap, validate_basemap
from warmtrace.export.map.grid import build_degree_grid, build_mgrs_grid
from warmtrace.export.map.mosaic import render_mosaic
from warmtrace.export.map.relief import render_relief
from warmtrace.export.map.sources import write_map_files
from warmtrace.export.map.window import Bounds, MapWindow
from warmtrace.export.outputs import write_outputs
from warmtrace.locate.geodesy import meters_to_degrees
from warmtrace.locate.terrain import Terrain
from warmtrace.storage.database import Database
from warmtrace.storage.images import list_images
from warmtrace.storage.segments import Segment, write_segments

UTM_32N = "EPSG:32632"
quick = settings(max_examples=40, derandomize=True, deadline=None)


def make_bounds(latitude, longitude, radius_m):
    corners = [meters_to_degrees(latitude, longitude, r, r)[::-1] for r in (-radius_m, radius_m)]
    return Bounds.from_points(np.array(corners))


def make_window(radius_m=128):
    """One meter per pixel by default, centered on `ORIGIN`."""
    return MapWindow.from_bounds(make_bounds(*ORIGIN, radius_m), 256, 256)


def write_geotiff(path, bands, cell_m=1.0, crs=UTM_32N):
    """Write (count, height, width) `bands`, centered on `ORIGIN`."""
    (x,), (y,) = transform("EPSG:4326", UTM_32N, [ORIGIN[1]], [ORIGIN[0]])
    count, height, width = bands.shape
    origin = from_origin(x - width * cell_m / 2, y + height * cell_m / 2, cell_m, cell_m)
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, origin, bands.dtype) as file:
        file.write(bands)
    return path


@quick
@given(st.floats(-80, 80), st.floats(-180, 180), st.integers(1, 20))
def test_tiles_agree_with_the_slippy_map_formula(latitude, longitude, zoom):
    column = (longitude + 180) / 360 * 2**zoom
    row = (1 - math.asinh(math.tan(math.radians(latitude))) / math.pi) / 2 * 2**zoom
    window = MapWindow.from_tile(zoom, int(column), int(row))
    x, y = window.to_pixels(latitude, longitude)
    assert (x, y) == pytest.approx((column % 1 * 256, row % 1 * 256), abs=1e-3)
    assert window.to_degrees(x, y) == pytest.approx((latitude, longitude), abs=1e-7)


@quick
@given(st.floats(-85, 85), st.floats(-180, 180), st.floats(30, 5000))
def test_grid_labels_name_the_coordinates_of_their_lines(latitude, longitude, radius_m):
    bounds = make_bounds(latitude, longitude, radius_m)
    for use_minutes in (False, True):
        lines = build_degree_grid(bounds, 8, use_minutes).lines
        assert 2 <= sum(line.is_vertical for line in lines) <= 9
        for line in lines:
            degrees, *minutes = map(float, re.findall(r"-?[\d.]+", line.label))
            value = (degrees + sum(minutes) / 60) * (-1 if line.label[-1] in "SW" else 1)
            assert (value - line.points[0][line.is_vertical] + 180) % 360 == pytest.approx(180)

    grid = build_mgrs_grid(bounds, 8)
    for line in grid.lines if grid else ():
        zone = int(mgrs.MGRS().toMGRS(latitude, longitude)[:2])
        crs = f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}"
        middle_latitude, middle_longitude = np.mean(line.points, axis=0)
        (x,), (y,) = transform("EPSG:4326", crs, [middle_longitude], [middle_latitude])
        error_m = (x if line.is_vertical else y) - int(line.label[:5])
        assert abs((error_m + 50_000) % 100_000 - 50_000) < max(1.5, radius_m / 200)


def test_mgrs_grid_is_withheld_across_a_zone_boundary():
    assert build_mgrs_grid(make_bounds(*ORIGIN, 500), 8).caption.startswith("MGRS 32T MS")
    assert build_mgrs_grid(make_bounds(46.5, 6.0, 500), 8) is None


def test_mosaic_puts_a_warm_spot_at_its_position(tmp_path):
    FlightPass({1: (10, 5)}).record_run(tmp_path)
    window = make_window(64)
    with Database(tmp_path) as db:
        mosaic = render_mosaic(db, list_images(db), window)
        assert render_mosaic(db, list_images(db), MapWindow.from_tile(18, 0, 0)) is None
    y, x = np.argwhere(mosaic[..., 0] > 215).mean(axis=0) + 0.5
    assert (x, y) == pytest.approx(window.to_pixels(*meters_to_degrees(*ORIGIN, 10, 5)), abs=1)
    assert mosaic[128, 128, 3] == 255 and mosaic[128, 20, 3] == 0


def test_relief_shades_the_far_slope_and_draws_contours_at_their_elevation(tmp_path):
    east_m = np.broadcast_to(np.arange(-995, 1000, 10, dtype=np.float32), (1, 200, 200))
    terrain = Terrain.open(write_geotiff(tmp_path / "ridge.tif", 1010 - abs(east_m) / 4, 10))
    relief = render_relief(terrain, make_window())
    is_contour = relief[128, :, 2] > 70
    shade = np.where(is_contour, np.nan, relief[128, :, 3])
    assert np.nanmedian(shade[150:]) > np.nanmedian(shade[:100]) + 15  # lit from the north-west
    contour_offsets_m = np.flatnonzero(is_contour[140:]) + 12.5  # 1000 m, 990 m and 980 m
    assert set(np.round(contour_offsets_m / 40)) >= {1, 2, 3}
    assert is_contour[[128 + 40, 128 + 80]].all() or is_contour[[127 + 40, 127 + 80]].all()
    assert not is_contour[128 + 88 : 128 + 112].any()
    assert render_relief(terrain, MapWindow.from_tile(15, 0, 9000)) is None


@pytest.mark.parametrize("kind", ["rgb", "palette", "mbtiles"])
def test_basemap_is_drawn_in_place(tmp_path, kind):
    is_east = np.broadcast_to(np.arange(200) >= 100, (1, 200, 200)).astype(np.uint8)
    colors = np.array([[200, 0, 0], [0, 0, 200]], np.uint8)  # red in the west, blue in the east
    bands = is_east if kind == "palette" else colors[is_east[0]].transpose(2, 0, 1)
    path = write_geotiff(tmp_path / "map.tif", bands)
    if kind == "palette":
        with rasterio.open(path, "r+") as file:
            file.write_colormap(1, dict(enumerate(colors.tolist())))
    if kind == "mbtiles":
        rasterio.shutil.copy(path, path := tmp_path / "map.mbtiles", driver="MBTiles")
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2, 4])
    validate_basemap(path)
    image = render_basemap(path, make_window())
    assert image[128, [122, 134]].tolist() == [[0, 0, 200, 255], [200, 0, 0, 255]]
    assert image[128, 5, 3] == 0
    assert render_basemap(path, make_window(512))[128, 140].tolist() == [200, 0, 0, 255]
    assert render_basemap(path, MapWindow.from_tile(15, 17000, 11000)) is None


def test_unusable_basemaps_are_refused_with_the_cause(tmp_path):
    (tmp_path / "text.mbtiles").write_text("not a database")
    write_geotiff(tmp_path / "heights.tif", np.zeros((1, 4, 4), np.float32))
    write_geotiff(tmp_path / "photo.tif", np.zeros((3, 4, 4), np.uint8), crs=None)
    for name, message in [
        ("absent.tif", "no such map file"),
        ("text.mbtiles", "not readable"),
        ("heights.tif", "go under terrain"),
        ("photo.tif", "where on Earth"),
    ]:
        with pytest.raises(InputError, match=message):
            validate_basemap(tmp_path / name)


def test_report_lists_segments_and_gaps_and_survives_a_missing_basemap(tmp_path):
    FlightPass({1: (0, 0)}).record_run(tmp_path)
    corners = (-20, -20), (90, -20), (90, 20), (-20, 20), (-20, -20)
    ring = [meters_to_degrees(*ORIGIN, *corner)[::-1] for corner in corners]
    with Database(tmp_path) as db, db.write_transaction():
        write_segments(db, [Segment("<b>A1", {"type": "Polygon", "coordinates": [ring]})])
        write_map_files(db, "basemap", [tmp_path / "moved.mbtiles"])
    write_outputs(tmp_path)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>A1" not in report and "<td><b>A1<td>0.44 ha<td>42%" in html.unescape(report)
    assert 'class="segment"' in report and 'class="gap"' in report and ">Gap 1<" in report


def test_report_of_an_unfinished_search_does_not_say_that_nobody_was_found(tmp_path):
    recorder = begin_run(tmp_path, make_recording(live=True))
    recorder.add_frame(make_pair(1), [])
    write_outputs(tmp_path)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "Nobody was found" not in report and "there may be more people" in report
    assert re.search(r"Written \d{4}-\d\d-\d\d \d\d:\d\d:\d\d", report)
    recorder.finish_run(True)
    write_outputs(tmp_path)
    assert "Nobody was found" in (tmp_path / "report.html").read_text("utf-8")
