"""One terrain file: its georeferencing, and elevations interpolated from blocks read on demand."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.types import Array
from warmtrace.locate.geodesy import meters_to_degrees

_BLOCK_CELLS = 256  # a file can be larger than memory
_CACHED_BLOCKS = 128  # of all tiles together
_FOOT_M = 0.3048
_ELEVATION_RANGE_M = -500, 9000  # a value outside it is a void that the file does not declare
_JACOBIAN_STEP_M = 10.0


class NotElevationError(InputError):
    """A GeoTIFF of something else, such as a map or a hillshade."""


class TerrainTile:
    """Holds no file open, as a directory can have more tiles than a process has descriptors."""

    def __init__(self, path: Path) -> None:
        from rasterio.warp import transform_bounds

        self.path = path
        with _open_dataset(path) as dataset:
            crs = self._crs = dataset.crs
            if not crs or not (crs.is_geographic or crs.is_projected):
                raise InputError(f"{path}: this TIFF does not say where on Earth it lies")
            if dataset.count > 2 or dataset.dtypes[0] == "uint8" or min(dataset.shape) < 2:
                raise NotElevationError(
                    f"{path}: this is a map picture, not a grid of ground heights"
                )
            self._shape = dataset.shape
            self._map_to_cell = np.reshape(tuple(~dataset.transform), (3, 3))[:2]
            unit_m = _get_elevation_unit_m(dataset)
            self._scale, self._offset = dataset.scales[0] * unit_m, dataset.offsets[0] * unit_m
            self.is_ellipsoidal = "ellipsoidal height" in crs.to_wkt(version="WKT2_2019").lower()
            west, south, east, north = transform_bounds(crs, "EPSG:4326", *dataset.bounds)
            # A truncated download should fail now, and not in the middle of a search.
            rows, columns = dataset.shape
            _read_window(dataset, rows - 1, columns - 1, 1)
        span_deg = east - west if east > west else east - west + 360
        self.center_deg = (south + north) / 2, west + span_deg / 2
        self.half_extent_deg = abs(north - south) / 2, span_deg / 2
        self.fit_local_grid = lru_cache(maxsize=64)(self._fit_local_grid)

    def degrees_to_cells(self, latitudes: Array, longitudes: Array) -> Array:
        """Return (n, 2) columns and rows; NaN where the map projection is undefined."""
        from rasterio._err import CPLE_BaseError
        from rasterio.warp import transform

        try:
            x, y = np.array(transform("EPSG:4326", self._crs, longitudes, latitudes))
        except CPLE_BaseError:
            return np.full((len(latitudes), 2), np.nan)
        points = np.array([x, y, np.ones(len(x))])
        return (self._map_to_cell @ np.where(np.isfinite(points), points, np.nan)).T

    def sample_cells(self, cells: Array) -> Array:
        """Return elevations in meters at (n, 2) columns and rows; NaN where there is no data."""
        column, row = cells[:, 0], cells[:, 1]
        rows, columns = self._shape
        is_inside = (column >= 0) & (column <= columns) & (row >= 0) & (row <= rows)
        elevations = np.full(len(cells), np.nan)
        if is_inside.any():  # each value belongs to the center of its cell
            elevations[is_inside] = self._interpolate(column[is_inside] - 0.5, row[is_inside] - 0.5)
        return elevations

    def _fit_local_grid(self, latitude: float, longitude: float) -> tuple[Array, Array, float]:
        """Return a point's column and row, their rates per meter north and east, and cell size."""
        north_m, east_m = _JACOBIAN_STEP_M * np.array([[0, 1, 0], [0, 0, 1]])
        cells = self.degrees_to_cells(*meters_to_degrees(latitude, longitude, east_m, north_m))
        jacobian = (cells[1:] - cells[0]) / _JACOBIAN_STEP_M
        determinant = jacobian[0, 0] * jacobian[1, 1] - jacobian[0, 1] * jacobian[1, 0]
        return cells[0], jacobian, float(abs(determinant) ** -0.5)

    def _interpolate(self, column: Array, row: Array) -> Array:
        """Interpolate bilinearly. The outer half cell is extrapolated, so that tiles join."""
        rows, columns = self._shape
        left = np.minimum(column.astype(np.intp), columns - 2)
        top = np.minimum(row.astype(np.intp), rows - 2)
        blocks_per_row = columns // _BLOCK_CELLS + 1
        keys = top // _BLOCK_CELLS * blocks_per_row + left // _BLOCK_CELLS
        stride = _BLOCK_CELLS + 1
        indices = top % _BLOCK_CELLS * stride + left % _BLOCK_CELLS
        indices = indices + np.array([[0], [1], [stride], [stride + 1]])
        if keys.min() == keys.max():
            corners = _read_block(self, *divmod(int(keys[0]), blocks_per_row))[indices]
        else:
            corners = np.empty(indices.shape, np.float32)
            for key in set(keys.tolist()):
                mask = keys == key
                corners[:, mask] = _read_block(self, *divmod(key, blocks_per_row))[indices[:, mask]]
        corners = corners * self._scale + self._offset
        corners[(corners < _ELEVATION_RANGE_M[0]) | (corners > _ELEVATION_RANGE_M[1])] = np.nan
        upper, lower = corners[::2] + (column - left) * (corners[1::2] - corners[::2])
        return upper + (row - top) * (lower - upper)


@contextmanager
def _open_dataset(path: Path) -> Iterator[Any]:
    import rasterio

    # The driver is named, since some of GDAL's other formats fetch from the network.
    driver = "SRTMHGT" if path.suffix.lower() == ".hgt" else "GTiff"
    try:
        # Without the option, GDAL lists the whole directory for each file that it opens.
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"),
        ):
            dataset = rasterio.open(path, driver=driver)
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path}: not a GeoTIFF or SRTM terrain file") from error
    with dataset:
        yield dataset


def _read_window(dataset: Any, top: int, left: int, size: int) -> Array:
    from rasterio.errors import RasterioError
    from rasterio.windows import Window

    try:
        values = dataset.read(1, window=Window(left, top, size, size), masked=True)
    except RasterioError as error:
        raise InputError(f"{dataset.name}: the terrain file is damaged or cut off") from error
    with np.errstate(over="ignore"):
        return values.astype(np.float32).filled(np.nan)


@lru_cache(maxsize=_CACHED_BLOCKS)
def _read_block(tile: TerrainTile, block_row: int, block_column: int) -> Array:
    """Return a flattened block with an extra row and column, so that no cell needs two blocks."""
    size = _BLOCK_CELLS + 1
    with _open_dataset(tile.path) as dataset:
        values = _read_window(dataset, block_row * _BLOCK_CELLS, block_column * _BLOCK_CELLS, size)
    return np.pad(values, [(0, size - side) for side in values.shape], mode="edge").ravel()


def _get_elevation_unit_m(dataset: Any) -> float:
    """Return the band's unit, else the map's: a grid in feet has elevations in feet."""
    unit = dataset.units[0] or (dataset.crs.linear_units if dataset.crs.is_projected else "")
    return _FOOT_M if any(word in unit.lower() for word in ("ft", "foot", "feet")) else 1.0
