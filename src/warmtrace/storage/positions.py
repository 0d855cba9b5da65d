"""Ground positions of tracks: the `fixes` table and the stored form of a track's location."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from warmtrace.core.pose import Pose
from warmtrace.locate.position import Position
from warmtrace.storage.database import Database
from warmtrace.storage.json_mapping import TUPLE, Converter, JsonMapping
from warmtrace.storage.pose_json import POSE_CONVERTER

NO_TELEMETRY = "the footage has no telemetry"


@dataclass(frozen=True)
class View:
    """The observation behind a fix, from which it can be located again."""

    pose: Pose
    size: tuple[int, int]
    pixel: tuple[float, float]


@dataclass(frozen=True)
class Fix:
    """The position from one observation, or the reason why there is none."""

    position: Position | None
    reason: str = ""
    drone: tuple[float, float] | None = None  # latitude, longitude
    yaw_deg: float | None = None
    view: View | None = None  # None in format 1


@dataclass(frozen=True)
class Location:
    """The summary of a track's fixes."""

    position: Position | None = None  # the last one, if the track moved
    reason: str = NO_TELEMETRY  # why `position` is None
    drone: tuple[float, float] | None = None  # latitude, longitude at the last observation
    path: tuple[tuple[float, float], ...] = ()  # latitude, longitude; empty if stationary
    speed_m_s: float | None = None
    heading_deg: float | None = None


class FixRow(NamedTuple):
    track: int
    time_s: float
    fix: Fix


_POSITION = JsonMapping(
    Position,
    {
        "latitude": "latitude",
        "longitude": "longitude",
        "error_m": "error_m",
        "shared_m": "shared_m",
        "independent_m": "independent_m",
        "assumption": "assumption",
        "ground_m": "ground_m",
        "range_m": "range_m",
        "height_std_m": "height_std_m",
    },
)
_VIEW = JsonMapping(
    View,
    {"pose": "pose", "size": "size", "pixel": "pixel"},
    {"pose": POSE_CONVERTER, "size": TUPLE, "pixel": TUPLE},
)
_FIX = JsonMapping(
    Fix,
    {
        "position": "position",
        "reason": "reason",
        "drone": "drone",
        "yaw_deg": "yaw_deg",
        "view": "view",
    },
    {"position": _POSITION.converter, "drone": TUPLE, "view": _VIEW.converter},
)
_LOCATION = JsonMapping(
    Location,
    {
        "position": "position",
        "reason": "reason",
        "drone": "drone",
        "path": "path",
        "speed_m_s": "speed_m_s",
        "heading_deg": "heading_deg",
    },
    {
        "position": _POSITION.converter,
        "drone": TUPLE,
        "path": Converter(list, lambda points: tuple(map(tuple, points))),
    },
)


def encode_fix(fix: Fix) -> str:
    return json.dumps(_FIX.to_dict(fix), default=float)


def decode_fix(text: str) -> Fix:
    return _FIX.from_dict(json.loads(text))


def encode_location(location: Location) -> str:
    return json.dumps(_LOCATION.to_dict(location))


def decode_location(text: str | None) -> Location:
    return Location() if text is None else _LOCATION.from_dict(json.loads(text))


def insert_fixes(db: Database, rows: Iterable[FixRow]) -> None:
    """Of two fixes with the same track and time, the first is kept."""
    db.executemany(
        "INSERT OR IGNORE INTO fixes (track, time_s, fix) VALUES (?, ?, ?)",
        [(row.track, row.time_s, encode_fix(row.fix)) for row in rows],
    )


def read_fixes(db: Database, track: int) -> list[tuple[float, Fix]]:
    """Return the time and the fix of each observation of `track`, in time order."""
    query = "SELECT time_s, fix FROM fixes WHERE track = ? ORDER BY time_s"
    return [(time_s, decode_fix(text)) for time_s, text in db.execute(query, (track,))]
