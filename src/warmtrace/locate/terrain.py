"""Ground elevations from one or more terrain files, and ray casting against them."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.geoid import get_geoid_height_m
from warmtrace.core.types import Array
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.locate.terrain_tile import NotElevationError, TerrainTile

type TerrainSource = str | Path | Iterable[str | Path]

MAX_RANGE_M = 10_000.0
MAX_TILE_COUNT = 1000

_SUFFIXES = (".tif", ".tiff", ".hgt")
# Error, count and mask layers that come beside Copernicus, ASTER and ALOS tiles.
_AUXILIARY_NAME = re.compile(r"_(hem|edm|flm|wbm|num|msk|stk)$", re.IGNORECASE)
_ANCHOR_DECIMALS = 3  # a map projection is linearized once for each 100 m or so
_BOUNDS_MARGIN_DEG = 0.002

# Ray casting.
_SAMPLE_INDICES = np.arange(97.0)  # along each ray, in one batch
_STEP_RANGE_M = 0.5, 2.0  # horizontally, in the first batch
_MIN_HORIZONTAL_FRACTION = 0.3
_STEP_GROWTH = 1.3  # for each batch: far away, angular errors exceed what a longer step can miss


def list_terrain_files(source: TerrainSource) -> tuple[Path, ...]:
    """Expand files and directories to absolute file paths, sorted and without duplicates."""
    paths: set[Path] = set()
    for name in [source] if isinstance(source, str | Path) else source:
        path = Path(name).absolute()
        if path.is_dir():
            tiles = [child for child in path.iterdir() if _is_tile_name(child)]
            if not tiles:
                raise InputError(f"{path}: no .tif or .hgt terrain file directly in this directory")
            paths.update(tiles)
        elif path.is_file():
            paths.add(path)
        else:
            raise InputError(f"{path}: no such terrain file or directory")
    if len(paths) > MAX_TILE_COUNT:
        raise InputError(
            f"{len(paths)} terrain files, but the limit is {MAX_TILE_COUNT}: "
            "give only those of the search area"
        )
    return tuple(sorted(paths))


def _is_tile_name(path: Path) -> bool:
    is_ignored = path.name.startswith(".") or _AUXILIARY_NAME.search(path.stem)
    return path.suffix.lower() in _SUFFIXES and not is_ignored


class Terrain:
    """Where tiles overlap, the finest one that has data is used.

    Points are given in meters north and east of a nearby latitude and longitude. Elevations are
    ellipsoidal heights if all tiles declare that, and otherwise above sea level.
    """

    def __init__(self, tiles: Sequence[TerrainTile]) -> None:
        self._tiles = sorted(tiles, key=lambda tile: tile.fit_local_grid(*tile.center_deg)[2])
        self._centers_deg = np.array([tile.center_deg for tile in self._tiles])
        self._half_extents_deg = np.array([tile.half_extent_deg for tile in self._tiles])
        self._find_cell_size_m = lru_cache(maxsize=64)(self._compute_cell_size_m)
        self.is_ellipsoidal = all(tile.is_ellipsoidal for tile in tiles)

    @classmethod
    def open(cls, path: TerrainSource) -> Self:
        """Open a GeoTIFF or SRTM file, a directory of them, or a sequence of either."""
        tiles, rejected = [], []
        for file_path in list_terrain_files(path):
            try:
                tiles.append(TerrainTile(file_path))
            except NotElevationError as error:  # downloads come with a hillshade or a preview
                rejected.append(error)
        if not tiles:
            raise rejected[0] if rejected else InputError("no terrain file was given")
        return cls(tiles)

    def get_cell_size_m(self, latitude: float, longitude: float) -> float:
        """Return the grid spacing of the tile there, else of one within range, else NaN."""
        return self._find_cell_size_m(*_round_to_anchor(latitude, longitude))

    def sample_elevations(self, latitude: float, longitude: float, north_east: Array) -> Array:
        """Return elevations in meters at (..., 2) offsets; NaN where there is no data."""
        anchor = _round_to_anchor(latitude, longitude)
        east_m, north_m = degrees_to_meters(*anchor, latitude, longitude)
        offsets = north_east.reshape(-1, 2) + np.array([north_m, east_m])
        elevations = np.full(len(offsets), np.nan)
        tiles = self._tiles
        if len(tiles) > 1:
            tiles = self._find_tiles(*anchor, np.fmax.reduce(abs(offsets), axis=None, initial=0))
        for tile in tiles:
            origin, jacobian, _ = tile.fit_local_grid(*anchor)
            is_missing = np.isnan(elevations)
            values = tile.sample_cells(offsets[is_missing] @ jacobian + origin)
            elevations[is_missing] = values - self._get_datum_shift_m(tile, *anchor)
            if not np.isnan(values).any():
                break
        return elevations.reshape(north_east.shape[:-1])

    def sample_positions(self, positions: Array) -> Array:
        """Return elevations at (n, 2) latitudes and longitudes, which may be far apart."""
        elevations = np.full(len(positions), np.nan)
        for tile in self._tiles:
            distance_deg = abs((positions - tile.center_deg + 180) % 360 - 180)
            is_inside = (distance_deg <= np.add(tile.half_extent_deg, _BOUNDS_MARGIN_DEG)).all(1)
            if (mask := is_inside & np.isnan(elevations)).any():
                values = tile.sample_cells(tile.degrees_to_cells(*positions[mask].T))
                elevations[mask] = values - self._get_datum_shift_m(tile, *positions[mask][0])
        return elevations

    def sample_grid(
        self,
        south: float,
        west: float,
        north: float,
        east: float,
        row_count: int,
        column_count: int,
    ) -> Array:
        """Return float32 elevations at even steps of degrees, edges included, from north-west."""
        longitudes, latitudes = np.meshgrid(
            np.linspace(west, east, column_count), np.linspace(north, south, row_count)
        )
        elevations = self.sample_positions(np.c_[latitudes.ravel(), longitudes.ravel()])
        return elevations.reshape(row_count, column_count).astype(np.float32)

    def get_coverage_warning(self, positions: Array) -> str | None:
        """Return a warning if there is no data at some of (n, 2) latitudes and longitudes."""
        positions = np.reshape(positions, (-1, 2))
        uncovered = positions[np.isnan(self.sample_positions(positions))]
        if not len(uncovered):
            return None
        percent = math.ceil(100 * len(uncovered) / len(positions))
        return (
            f"the terrain does not cover {'the' if percent == 100 else f'{percent}% of the'} "
            f"flight, as at {uncovered[0, 0]:.4f}, {uncovered[0, 1]:.4f}: "
            "add the tile for that area with another --terrain"
        )

    def cast_rays(self, latitude: float, longitude: float, origins: Array, rays: Array) -> Array:
        """Return the distance along each of (n, 3) unit rays to the ground; NaN if it misses.

        Origins and rays are north, east, down; down is zero at an elevation of zero.
        """
        ranges_m = np.full(len(rays), np.nan)
        cell_size_m = self.get_cell_size_m(latitude, longitude)
        horizontal = np.maximum(np.hypot(rays[:, 0], rays[:, 1]), _MIN_HORIZONTAL_FRACTION)
        steps_m = np.clip(cell_size_m / 2, *_STEP_RANGE_M) / horizontal
        starts_m = np.zeros(len(rays))
        active = np.arange(len(rays) if np.isfinite(cell_size_m) else 0)
        while len(active):
            distances_m = starts_m[active, None] + steps_m[active, None] * _SAMPLE_INDICES
            points = origins[active, None] + distances_m[..., None] * rays[active, None]
            ground_m = self.sample_elevations(latitude, longitude, points[..., :2])
            clearance_m = -points[..., 2] - ground_m
            is_below = clearance_m <= 0
            is_hit = is_below.any(axis=1)
            rows = np.flatnonzero(is_hit)
            first = is_below[rows].argmax(axis=1)
            above, below = clearance_m[rows, np.maximum(first - 1, 0)], clearance_m[rows, first]
            # A ray that leaves a void already below the ground gives NaN here.
            fraction = below / np.maximum(above - below, 1e-9) * (first > 0)
            ranges_m[active[rows]] = distances_m[rows, first] + fraction * steps_m[active[rows]]
            starts_m[active] = distances_m[:, -1]
            steps_m *= _STEP_GROWTH
            active = active[~is_hit & (distances_m[:, -1] < MAX_RANGE_M)]
        return ranges_m

    def _find_tiles(self, latitude: float, longitude: float, radius_m: float) -> list[TerrainTile]:
        """Return the tiles within `radius_m` north or east of a point, finest first."""
        position = np.array([latitude, longitude])
        corner = np.array(meters_to_degrees(latitude, longitude, radius_m, radius_m))
        radius_deg = (corner - position) % 360
        distance_deg = abs((self._centers_deg - position + 180) % 360 - 180)
        is_near = (distance_deg <= self._half_extents_deg + radius_deg + _BOUNDS_MARGIN_DEG).all(1)
        return [self._tiles[index] for index in np.flatnonzero(is_near)]

    def _compute_cell_size_m(self, latitude: float, longitude: float) -> float:
        for tile in self._find_tiles(latitude, longitude, 1.0):
            origin, _, cell_size_m = tile.fit_local_grid(latitude, longitude)
            if np.isfinite(tile.sample_cells(origin[None])[0]):
                return cell_size_m
        tiles = self._find_tiles(latitude, longitude, MAX_RANGE_M)
        return tiles[-1].fit_local_grid(latitude, longitude)[2] if tiles else math.nan

    def _get_datum_shift_m(self, tile: TerrainTile, latitude: float, longitude: float) -> float:
        is_converted = tile.is_ellipsoidal and not self.is_ellipsoidal
        return get_geoid_height_m(latitude, longitude) if is_converted else 0.0


def _round_to_anchor(latitude: float, longitude: float) -> tuple[float, float]:
    return round(latitude, _ANCHOR_DECIMALS), round(longitude, _ANCHOR_DECIMALS)
