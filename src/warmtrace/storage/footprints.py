"""The `footprints` table: the drone's position and the ground in view, per sampled frame."""

import json
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.storage.database import Database

_DEGREE_DECIMALS = 7  # about 1 cm


class Flaw(StrEnum):
    """Why ground in view was seen poorly. The values are stored, and shown to users."""

    NO_DETAIL = "low in contrast"
    UNKNOWN_HEIGHT = "height unknown"
    TOO_COARSE = "too coarse"
    OBLIQUE = "oblique"
    OCCLUDED = "partly hidden"
    LOW_POD = "people hard to detect"


class Footprint(NamedTuple):
    camera: Camera
    time_s: float
    latitude: float  # of the drone
    longitude: float
    outline: Array | None  # (n, 2) longitude, latitude
    max_distance_m: float  # from the nadir point; ground beyond it does not count as searched
    flaw: str  # the reason for that limit: a `Flaw`, or in format 1 also "blurred"
    probes: Array | None  # (n, 3) longitude, latitude, 1 if detected; None if POD is not measured


def encode_degrees(points: Array | None) -> str | None:
    return None if points is None else json.dumps(points.round(_DEGREE_DECIMALS).tolist())


def write_footprints(db: Database, run_id: int, footprints: Iterable[Footprint]) -> None:
    """Insert the footprints, replacing any of the same frame."""
    for camera, time_s, latitude, longitude, outline, max_distance_m, flaw, probes in footprints:
        key = run_id, camera, time_s, latitude, longitude
        db.execute(
            """DELETE FROM footprints
               WHERE (run, camera, time_s, latitude, longitude) = (?, ?, ?, ?, ?)""",
            key,
        )
        db.execute(
            """INSERT INTO footprints (run, camera, time_s, latitude, longitude, outline,
               well_within_m, flaw, probes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (*key, encode_degrees(outline), max_distance_m, flaw, encode_degrees(probes)),
        )


def read_footprints(db: Database) -> dict[int, list[Footprint]]:
    """Return the footprints of the current runs by run id, in recording and time order."""
    query = """SELECT run, camera, time_s, latitude, longitude, outline, well_within_m, flaw, probes
               FROM footprints JOIN current_runs ON current_runs.id = run
               ORDER BY recording, time_s, camera"""
    by_run: dict[int, list[Footprint]] = {}
    for row in db.execute(query):
        run_id, camera, time_s, latitude, longitude, outline, max_distance_m, flaw, probes = row
        outline, probes = _decode_rows(outline, 2), _decode_rows(probes, 3)
        by_run.setdefault(run_id, []).append(
            Footprint(camera, time_s, latitude, longitude, outline, max_distance_m, flaw, probes)
        )
    return by_run


def _decode_rows(text: str | None, column_count: int) -> Array | None:
    return None if text is None else np.reshape(json.loads(text), (-1, column_count))
