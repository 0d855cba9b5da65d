"""The report's map: one raster background and the parts of an SVG, in the background's pixels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.types import Array, ImageArray
from warmtrace.export.map.basemap import render_basemap
from warmtrace.export.map.features import Feature, MapFeatures, compute_bounds
from warmtrace.export.map.grid import GridLine, build_degree_grid, build_mgrs_grid
from warmtrace.export.map.mosaic import is_georeferenced, render_mosaic
from warmtrace.export.map.relief import render_relief
from warmtrace.export.map.sources import read_map_files
from warmtrace.export.map.window import Bounds, MapWindow, round_up_to_step
from warmtrace.locate.geodesy import meters_to_degrees
from warmtrace.results.people import Person
from warmtrace.storage.database import Database
from warmtrace.storage.images import list_images
from warmtrace.storage.jpeg import encode_jpeg

_WIDTH_PX = 1200
_MIN_HEIGHT_PX, _MAX_HEIGHT_PX = 560, 1000
_MARGIN_FRACTION = 0.1
_MIN_RADIUS_M, _MAX_RADIUS_M = 20, 100  # kept in view around a person
_GRID_COLUMN_COUNT = 9
_PAPER_BGR = (223, 230, 233)
_FOOTAGE_OPACITY = 0.75


@dataclass(frozen=True)
class Marker:
    person: Person
    x: float
    y: float
    radius: float
    path: str


@dataclass(frozen=True)
class Tick:
    """A grid line, and where it crosses the edge of the map that holds its label."""

    path: str
    x: float
    y: float
    label: str
    is_vertical: bool


class StaticMap:
    """A map of `features.coverage`, `features.flights` and `people`, who all have positions."""

    def __init__(self, db: Database, features: MapFeatures, people: Sequence[Person]) -> None:
        self.features = features
        self.window = window = _fit_window(features, people)
        self.background = _render_background(db, window)
        self.markers = [self._build_marker(person) for person in people]
        self.scale_bar_m = round_up_to_step(window.width * window.meters_per_pixel / 12)
        self.degree_ticks = [
            self._build_tick(line, window.width, window.height)
            for line in build_degree_grid(window.bounds, _GRID_COLUMN_COUNT).lines
        ]
        grid = build_mgrs_grid(window.bounds, _GRID_COLUMN_COUNT)
        self.mgrs_caption = grid.caption if grid else ""
        self.mgrs_ticks = [self._build_tick(line, 0, 0) for line in grid.lines] if grid else []

    def format_feature_path(self, feature: Feature) -> str:
        import shapely

        shape = shapely.geometry.shape(feature["geometry"])
        parts = shapely.get_parts(shape)
        lines = shapely.get_rings(parts) if shape.area else parts
        return "".join(self._format_path(shapely.get_coordinates(line)[:, ::-1]) for line in lines)

    def to_pixels(self, position: Sequence[Any]) -> list[float]:
        return self.window.to_pixels(*position).round(1).tolist()

    def _format_path(self, positions: Array) -> str:
        points = self.window.to_pixels(*positions.T).tolist()
        return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points)

    def _build_marker(self, person: Person) -> Marker:
        assert person.position is not None
        x, y = self.to_pixels((person.latitude, person.longitude))
        radius = round(person.position.error_m / self.window.meters_per_pixel, 1)
        path = self._format_path(np.array(person.location.path)) if person.location.path else ""
        return Marker(person, x, y, radius, path)

    def _build_tick(self, line: GridLine, edge_x: float, edge_y: float) -> Tick:
        start, end = (np.array(self.to_pixels(point)) for point in line.points)
        axis, edge = (1, edge_y) if line.is_vertical else (0, edge_x)
        crossing = start + (end - start) * (edge - start[axis]) / (end[axis] - start[axis])
        x, y = crossing.round(1).tolist()
        return Tick(self._format_path(np.array(line.points)), x, y, line.label, line.is_vertical)


def _fit_window(features: MapFeatures, people: Sequence[Person]) -> MapWindow:
    circles = [
        (person.position.latitude, person.position.longitude, person.position.error_m)
        for person in people
        if person.position
    ]
    if bounds := compute_bounds([*features.coverage, *features.flights, *features.segments]):
        circles += [(bounds.south, bounds.west, 0), (bounds.north, bounds.east, 0)]
    corners = []
    for latitude, longitude, error_m in circles:
        radius_m = min(max(error_m, _MIN_RADIUS_M), _MAX_RADIUS_M)
        corners += [
            meters_to_degrees(latitude, longitude, r, r)[::-1] for r in (-radius_m, radius_m)
        ]
    south, west, north, east = Bounds.from_points(np.array(corners))
    margin_y, margin_x = _MARGIN_FRACTION * (north - south), _MARGIN_FRACTION * (east - west)
    bounds = Bounds(south - margin_y, west - margin_x, north + margin_y, east + margin_x)
    aspect = (north - south) / ((east - west) * math.cos(math.radians(south)))
    height = min(max(round(_WIDTH_PX * aspect), _MIN_HEIGHT_PX), _MAX_HEIGHT_PX)
    return MapWindow.from_bounds(bounds, _WIDTH_PX, height)


def _render_background(db: Database, window: MapWindow) -> bytes:
    """Return a JPEG. A map file that has been moved or damaged must not prevent the report."""
    canvas = np.full((window.height, window.width, 3), _PAPER_BGR, np.uint8)
    with suppress(InputError):
        for path in read_map_files(db, "basemap"):
            canvas = _composite(canvas, render_basemap(path, window))
    images = [image for image in list_images(db) if is_georeferenced(image)]
    for camera in ("visible", "thermal"):
        mosaic = render_mosaic(
            db, [image for image in images if image.key.camera == camera], window
        )
        canvas = _composite(canvas, mosaic, _FOOTAGE_OPACITY)
    if paths := read_map_files(db, "terrain"):
        from warmtrace.locate.terrain import Terrain

        with suppress(InputError):
            canvas = _composite(canvas, render_relief(Terrain.open(paths), window))
    return encode_jpeg(canvas)


def _composite(canvas: ImageArray, layer: ImageArray | None, opacity: float = 1.0) -> ImageArray:
    """Return the BGRA `layer` over the BGR `canvas`."""
    if layer is None:
        return canvas
    alpha = layer[..., 3] * np.float32(opacity / 255)
    return cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR), canvas, alpha, 1 - alpha)
