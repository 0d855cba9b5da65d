"""Routes for the map's layers, tiles and grid."""

from dataclasses import asdict
from typing import Annotated

from flask import Blueprint, Response, abort
from pydantic import Field

from warmtrace.export.map.grid import build_degree_grid, build_mgrs_grid
from warmtrace.export.map.window import Bounds, MapWindow
from warmtrace.review.map_service import TileLayer
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import (
    CACHE_HEADERS,
    RequestModel,
    get_database,
    get_search,
    parse_query,
)

blueprint = Blueprint("maps", __name__)

_MAX_ZOOM = 24
_MIN_GRID_SPACING_PX = 100
_MIN_SPAN_DEG = 1e-7
_MAX_ASPECT_RATIO = 100

type _Latitude = Annotated[float, Field(ge=-90, le=90)]
type _Longitude = Annotated[float, Field(ge=-3600, le=3600)]  # the map repeats east and west


class _GridQuery(RequestModel):
    south: _Latitude
    west: _Longitude
    north: _Latitude
    east: _Longitude
    width: Annotated[int, Field(ge=1, le=10_000)]
    format: str


@blueprint.get("/map")
def get_map_layers() -> Json:
    return get_search().map.get_layers(get_database())


@blueprint.get(
    f"/tiles/<any(basemap, terrain, thermal, visible):layer>/<int(max={_MAX_ZOOM}):zoom>"
    "/<int:column>/<int:row>"
)
def get_tile(layer: TileLayer, zoom: int, column: int, row: int) -> Response:
    if max(column, row) >= 2**zoom:
        abort(404)
    window = MapWindow.from_tile(zoom, column, row)
    data = get_search().map.render_tile(get_database(), layer, window)
    return Response(data, 200 if data else 204, CACHE_HEADERS, mimetype="image/png")


@blueprint.get("/grid")
def get_grid() -> Json:
    query = parse_query(_GridQuery)
    bounds = Bounds(query.south, query.west, query.north, query.east)
    width_deg, height_deg = bounds.east - bounds.west, bounds.north - bounds.south
    if not (width_deg > _MIN_SPAN_DEG and 0 < height_deg < _MAX_ASPECT_RATIO * width_deg):
        abort(400, f"the bounds are empty or too narrow: {bounds}")
    column_count = max(query.width / _MIN_GRID_SPACING_PX, 1)
    grid = build_mgrs_grid(bounds, column_count) if query.format == "MGRS" else None
    use_minutes = query.format == "Degrees, minutes"
    return asdict(grid or build_degree_grid(bounds, column_count, use_minutes))
