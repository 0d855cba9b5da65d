"""CalTopo's dialect of GeoJSON."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from warmtrace.export import person_format
from warmtrace.export.map_layers import (
    LAYER_COLORS,
    MapShape,
    iterate_map_shapes,
    list_person_lines,
)
from warmtrace.export.selection import Manifest, Marker
from warmtrace.results.search import Search

_LINE_WIDTH_PX = 2
_AREA_STYLE = {"stroke-width": 1, "stroke-opacity": 0.3, "fill-opacity": 0.25}


class _FeatureCollection:
    """Ids derive from the search and a key, so a marker has the same id in every export."""

    def __init__(self, search_uid: str) -> None:
        self._namespace = uuid.UUID(search_uid)
        self.features: dict[str, dict[str, Any]] = {}

    def add_feature(self, key: str, geometry: object, properties: dict[str, object]) -> str:
        feature_id = str(uuid.uuid5(self._namespace, key))
        self.features[feature_id] = {
            "type": "Feature",
            "id": feature_id,
            "geometry": geometry,
            "properties": properties,
        }
        return feature_id

    def add_folder(self, key: str, title: str) -> str:
        return self.add_feature(key, None, {"class": "Folder", "title": title})


def encode_caltopo(search: Search, manifest: Manifest) -> bytes:
    collection = _FeatureCollection(search.uid)
    for marker in manifest.markers:
        _add_marker(collection, marker)
    # CalTopo shows no text of the collection itself, but it lists an empty folder.
    for warning in manifest.position_warnings:
        collection.add_folder(warning, warning)
    for shape in iterate_map_shapes(search):
        _add_shape(collection, shape)
    features = list(collection.features.values())
    document = {"type": "FeatureCollection", "description": manifest.text, "features": features}
    return json.dumps(document).encode()


def _add_marker(collection: _FeatureCollection, marker: Marker) -> None:
    person = marker.person
    folder_id = collection.add_folder(person.status, f"People: {person.status}")
    color = person_format.STATUS_COLORS[person.status].upper()
    collection.add_feature(
        str(person.id),
        {"type": "Point", "coordinates": [marker.longitude, marker.latitude, 0, 0]},
        {
            "class": "Marker",
            "title": marker.title,
            "description": "\n".join(person_format.format_description(person)),
            "marker-symbol": "point",
            "marker-color": color,
            "folderId": folder_id,
            "error_m": marker.error_m,
        },
    )
    style = {"stroke": f"#{color}", "stroke-width": _LINE_WIDTH_PX}
    for title, points in list_person_lines(person):
        properties = {"class": "Shape", "title": title, "folderId": folder_id, **style}
        collection.add_feature(title, {"type": "LineString", "coordinates": points}, properties)


def _add_shape(collection: _FeatureCollection, shape: MapShape) -> None:
    import shapely

    color = f"#{LAYER_COLORS[shape.style].upper()}"
    properties: dict[str, object] = {
        "class": "Shape",
        "title": shape.title,
        "description": shape.description,
        "folderId": collection.add_folder(shape.layer, shape.layer),
        "stroke": color,
        "stroke-width": _LINE_WIDTH_PX,
    }
    geometries = [shape.geometry]
    if shape.geometry["type"] != "LineString":
        properties |= {"fill": color, **_AREA_STYLE}
        area = shapely.make_valid(shapely.geometry.shape(shape.geometry), method="structure")
        polygons = map(shapely.orient_polygons, _split_at_holes(area))
        geometries = [shapely.geometry.mapping(polygon) for polygon in polygons]
    for geometry in geometries:
        collection.add_feature(f"{shape.layer} {geometry}", geometry, properties)


def _split_at_holes(area: Any) -> Iterator[Any]:
    """Yield polygons without holes that tile the shapely geometry `area`.

    A CalTopo shape is one ring, and a dropped hole would show unsearched ground as searched.
    """
    import shapely

    for part in shapely.get_parts(area):
        if part.geom_type != "Polygon" or part.is_empty:
            continue
        if not part.interiors:
            yield part
            continue
        west, south, east, north = part.bounds
        cuts = sorted((ring.bounds[0] + ring.bounds[2]) / 2 for ring in part.interiors)
        cut = cuts[len(cuts) // 2]
        for left, right in ((west, cut), (cut, east)):
            yield from _split_at_holes(part & shapely.box(left, south, right, north))
