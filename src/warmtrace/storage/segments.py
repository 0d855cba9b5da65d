"""The search's segments, stored as one JSON value."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from warmtrace.storage.database import Database
from warmtrace.storage.meta import get_meta, set_meta


class Segment(NamedTuple):
    name: str
    geometry: dict[str, Any]  # a valid GeoJSON Polygon or MultiPolygon


def write_segments(db: Database, segments: Iterable[Segment]) -> None:
    """Replace all stored segments."""
    items = [{"name": name, "geometry": geometry} for name, geometry in segments]
    set_meta(db, "segments", json.dumps(items))


def read_segments(db: Database) -> list[Segment]:
    items = json.loads(get_meta(db, "segments") or "[]")
    return [Segment(item["name"], item["geometry"]) for item in items]
