"""GeoJSON and CSV, which also list entries that are rejected or have no position."""

import csv
import io
import json
from typing import Any

from warmtrace.export.person_format import build_properties
from warmtrace.export.selection import Manifest
from warmtrace.results.people import Person
from warmtrace.storage.positions import Location
from warmtrace.storage.tracks import TrackRecord

_FORMULA_PREFIXES = ("=", "+", "-", "@")
# Supplies the CSV's header when there are no entries.
_BLANK_TRACK = TrackRecord(0, 0, "", (0, 0), 0, (), [[0, 0]], None, None, Location(), 0)
_BLANK_PERSON = Person(0, (_BLANK_TRACK,), Location())


def encode_geojson(manifest: Manifest) -> bytes:
    """Return a FeatureCollection with one feature per line."""
    header = f'"type": "FeatureCollection", "description": {json.dumps(manifest.text)}'
    features = ",\n".join(json.dumps(_build_feature(person)) for person in manifest.people)
    return f'{{{header}, "features": [\n{features}\n]}}\n'.encode()


def encode_csv(manifest: Manifest) -> bytes:
    """Return UTF-8 with a byte-order mark, without which Excel assumes the system's code page."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(build_properties(_BLANK_PERSON))
    for person in manifest.people:
        writer.writerow(map(_format_cell, build_properties(person).values()))
    return buffer.getvalue().encode("utf-8-sig")


def _build_feature(person: Person) -> dict[str, Any]:
    properties = build_properties(person)
    point = {"type": "Point", "coordinates": [properties["longitude"], properties["latitude"]]}
    properties["path"] = [vertex[::-1] for vertex in person.location.path] or None
    return {"type": "Feature", "geometry": person.position and point, "properties": properties}


def _format_cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"  # otherwise a spreadsheet evaluates it
    return value
