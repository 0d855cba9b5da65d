"""Readers of search segments: GeoJSON (as CalTopo exports it), KML, KMZ and GPX."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import ElementTree

from warmtrace.core.errors import InputError
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.results.formatting import sanitize_text
from warmtrace.storage.segments import Segment

_MAX_FILE_BYTES = 50_000_000
_MAX_CLOSING_DISTANCE_M = 10.0  # between the ends of a line that outlines an area
_MIN_RING_POINTS = 3

type _Ring = list[list[float]]  # longitude, latitude
type _Item = tuple[str, list[list[_Ring]], list[_Ring]]  # name, polygons, lines


def read_segment_file(path: str | Path) -> list[Segment]:
    """Return the file's polygons and closed lines. Markers and open lines are skipped."""
    path = Path(path)
    parser = _PARSERS.get(path.suffix.lower())
    if parser is None:
        raise InputError(f"{path}: segments must be a {', '.join(_PARSERS)} file")
    try:
        shapes = [
            (name, _build_shape(polygons, lines)) for name, polygons, lines in parser(_load(path))
        ]
    except OSError as error:
        raise InputError(f"{path}: cannot read the segments: {error.strerror}") from error
    except _FORMAT_ERRORS as error:
        raise InputError(f"{path}: not a valid {path.suffix} file of segments: {error}") from error
    shapes = [(name, shape) for name, shape in shapes if shape.area > 0]
    if not shapes:
        raise InputError(f"{path}: has no polygons or closed lines to use as segments")
    return [
        Segment(
            sanitize_text(" ".join(name.split())) or f"Segment {number}",
            shapely.geometry.mapping(shape),
        )
        for number, (name, shape) in enumerate(shapes, 1)
    ]


def _load(path: Path) -> bytes:
    if path.suffix.lower() == ".kmz":
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.lower().endswith(".kml")]
            if not members:
                raise ValueError("the archive has no KML file")
            with archive.open(members[0]) as member:
                content = member.read(_MAX_FILE_BYTES + 1)
    else:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {_MAX_FILE_BYTES // 1_000_000} MB")
    return content


def _parse_geojson(content: bytes) -> Iterator[_Item]:
    root = json.loads(content)
    for feature in root.get("features", [root]):
        properties = feature.get("properties") or {}
        if properties.get("class") in ("AppTrack", "LiveTrack"):  # a team's walk may be a loop
            continue
        name = next((properties[k] for k in ("title", "name", "Name") if properties.get(k)), "")
        geometry = feature.get("geometry", feature) or {}
        polygons: list[list[_Ring]] = []
        lines: list[_Ring] = []
        for part in geometry.get("geometries", [geometry]):
            kind, coordinates = part.get("type", ""), part.get("coordinates")
            members = coordinates if kind.startswith("Multi") else [coordinates]
            if kind.endswith("Polygon"):
                polygons += members
            elif kind.endswith("LineString"):
                lines += members
        yield str(name), polygons, lines


def _parse_kml(content: bytes) -> Iterator[_Item]:
    def read_rings(parent: Element, path: str) -> list[_Ring]:
        texts = (element.text or "" for element in parent.iterfind(f"{path}//{{*}}coordinates"))
        # Some writers put a space after each comma.
        points = (",".join(part.strip() for part in text.split(",")).split() for text in texts)
        return [[list(map(float, point.split(",")[:2])) for point in ring] for ring in points]

    for placemark in ElementTree.fromstring(content).iterfind(".//{*}Placemark"):
        polygons = [
            read_rings(polygon, "{*}outerBoundaryIs") + read_rings(polygon, "{*}innerBoundaryIs")
            for polygon in placemark.iterfind(".//{*}Polygon")
        ]
        lines = read_rings(placemark, ".//{*}LineString") + read_rings(placemark, "{*}LinearRing")
        yield placemark.findtext("{*}name", ""), polygons, lines


def _parse_gpx(content: bytes) -> Iterator[_Item]:
    def read_points(parent: Element, tag: str) -> _Ring:
        return [[float(p.attrib["lon"]), float(p.attrib["lat"])] for p in parent.iterfind(tag)]

    root = ElementTree.fromstring(content)
    for track in root.iterfind("{*}trk"):
        lines = [read_points(segment, "{*}trkpt") for segment in track.iterfind("{*}trkseg")]
        yield track.findtext("{*}name", ""), [], lines
    for route in root.iterfind("{*}rte"):
        yield route.findtext("{*}name", ""), [], [read_points(route, "{*}rtept")]


def _build_shape(polygons: list[list[_Ring]], lines: list[_Ring]) -> Any:
    parts = []
    for rings in polygons + [[line] for line in lines if _is_closed(line)]:
        if rings and len(rings[0]) >= _MIN_RING_POINTS:
            shell, *holes = map(_validate_ring, rings)
            polygon = shapely.Polygon(shell, holes)
            parts.append(shapely.make_valid(polygon, method="structure", keep_collapsed=False))
    return shapely.union_all(parts)


def _is_closed(line: _Ring) -> bool:
    if len(line) <= _MIN_RING_POINTS:
        return False
    offset_m = degrees_to_meters(line[0][1], line[0][0], line[-1][1], line[-1][0])
    return math.hypot(*offset_m) <= _MAX_CLOSING_DISTANCE_M


def _validate_ring(ring: _Ring) -> Any:
    points = np.array([point[:2] for point in ring], float)
    is_valid = (abs(points) <= (180, 90)).all(axis=1)
    if not is_valid.all():
        point = points[~is_valid][0].tolist()
        raise ValueError(f"coordinates must be WGS 84 longitude and latitude, got {point}")
    return points


_PARSERS = {
    ".json": _parse_geojson,
    ".geojson": _parse_geojson,
    ".kml": _parse_kml,
    ".kmz": _parse_kml,
    ".gpx": _parse_gpx,
}
_FORMAT_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    RecursionError,
    ParseError,
    zipfile.BadZipFile,
    zlib.error,
)
