"""KMZ: markers with their images, error circles, paths and coverage."""

import html
import io
import zipfile
from collections.abc import Iterable, Sequence
from functools import cache
from xml.etree.ElementTree import Element, SubElement, tostring

from warmtrace.export import person_format
from warmtrace.export.map_layers import (
    LAYER_COLORS,
    MapShape,
    iterate_map_shapes,
    list_person_lines,
)
from warmtrace.export.selection import Manifest, Marker
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.people import Person
from warmtrace.results.person_images import MAX_CONTEXT_COUNT, render_context, render_crop
from warmtrace.results.search import Search
from warmtrace.storage.database import Database

_STYLE_ALPHAS = {"IconStyle": "ff", "LineStyle": "ff", "PolyStyle": "50"}
_BALLOON_IMAGE_HEIGHT_PX = 240


def encode_kmz(search: Search, db: Database, manifest: Manifest) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    name = f"warmtrace: {sanitize_text(search.directory.resolve().name)}"
    document = _add_feature(root, "Document", name, manifest.text)
    for style_id, rgb in (person_format.STATUS_COLORS | LAYER_COLORS).items():
        style, bgr = SubElement(document, "Style", id=style_id), rgb[4:] + rgb[2:4] + rgb[:2]
        for tag, alpha in _STYLE_ALPHAS.items():
            SubElement(SubElement(style, tag), "color").text = alpha + bgr

    @cache
    def get_folder(title: str) -> Element:
        return _add_feature(document, "Folder", title)

    images: dict[str, bytes] = {}
    for rank, marker in enumerate(manifest.markers):
        marker_images = _render_images(db, marker.person, rank < MAX_CONTEXT_COUNT)
        _add_marker(get_folder(f"People: {marker.person.status}"), marker, marker_images)
        images |= marker_images
    for shape in iterate_map_shapes(search):
        _add_shape(get_folder(shape.layer), shape)

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        kml = tostring(root, "utf-8", xml_declaration=True)
        archive.writestr("doc.kml", kml, zipfile.ZIP_DEFLATED)
        for path, data in images.items():
            archive.writestr(path, data)
    return buffer.getvalue()


def _render_images(db: Database, person: Person, include_context: bool) -> dict[str, bytes]:
    images = {
        f"files/{person.id}-{view.camera}.jpg": render_crop(db, view) for view in person.views
    }
    if person.views and include_context:
        images[f"files/{person.id}-context.jpg"] = render_context(db, person.views[0])
    return images


def _add_marker(folder: Element, marker: Marker, image_paths: Iterable[str]) -> None:
    person = marker.person
    # A description is HTML inside XML, so its text is escaped twice.
    lines = list(map(html.escape, person_format.format_description(person)))
    lines.append(
        " ".join(f'<img src="{path}" height="{_BALLOON_IMAGE_HEIGHT_PX}">' for path in image_paths)
    )
    placemark = _add_placemark(folder, marker.title, person.status, "<br>".join(lines))
    if marker.error_m is not None:
        data = SubElement(SubElement(placemark, "ExtendedData"), "Data", name="error_m")
        SubElement(data, "value").text = str(marker.error_m)
    _add_geometry(placemark, "Point", [(marker.longitude, marker.latitude)])
    for title, points in list_person_lines(person):
        _add_geometry(_add_placemark(folder, title, person.status), "LineString", points)


def _add_shape(folder: Element, shape: MapShape) -> None:
    placemark = _add_placemark(folder, shape.title, shape.style, html.escape(shape.description))
    geometry_type, coordinates = shape.geometry["type"], shape.geometry["coordinates"]
    if geometry_type == "LineString":
        _add_geometry(placemark, "LineString", coordinates)
        return
    parts = SubElement(placemark, "MultiGeometry")
    for rings in coordinates if geometry_type == "MultiPolygon" else [coordinates]:
        polygon = SubElement(parts, "Polygon")
        for index, ring in enumerate(rings):
            boundary = SubElement(polygon, "innerBoundaryIs" if index else "outerBoundaryIs")
            _add_geometry(boundary, "LinearRing", ring)


def _add_feature(parent: Element, tag: str, name: str, description: str = "") -> Element:
    feature = SubElement(parent, tag)
    SubElement(feature, "name").text = name
    if description:
        SubElement(feature, "description").text = description
    return feature


def _add_placemark(folder: Element, name: str, style_id: str, description: str = "") -> Element:
    placemark = _add_feature(folder, "Placemark", name, description)
    SubElement(placemark, "styleUrl").text = f"#{style_id}"
    return placemark


def _add_geometry(parent: Element, tag: str, points: Iterable[Sequence[float]]) -> None:
    geometry = SubElement(parent, tag)
    if tag == "LineString":
        SubElement(geometry, "tessellate").text = "1"
    SubElement(geometry, "coordinates").text = " ".join(f"{x:.7f},{y:.7f}" for x, y in points)
