"""The columns of each CSV log format, and their units."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from warmtrace.core.errors import InputError

# From our name for a column to the file's names, without case, unit or punctuation.
type Dialect = dict[str, str]

PLAIN: Dialect = {
    "time": "time",
    "clock": "clock",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng",
    "height": "height",
    "altitude": "altitude",
    "yaw": "yaw",
    "pitch": "pitch",
    "roll": "roll",
    "heading": "heading",
    "range": "range",
    "thermal": "thermalfov",
    "visible": "visiblefov",
}
AIRDATA: Dialect = {
    "time": "time",
    "clock": "datetime",
    "latitude": "latitude",
    "longitude": "longitude",
    "height": "heightabovetakeoff",
    "altitude": "altitudeabovesealevel",
    "yaw": "gimbalheading",
    "pitch": "gimbalpitch",
    "roll": "gimbalroll",
    "heading": "compassheading",
    "recording": "isvideo",
}
# A decoded flight record: TXTlogToCSV, Flight Reader, Phantom Help and dji-log-parser.
DJI: Dialect = {
    "time": "osdflytime",
    "date": "customdate",
    "clock": "customupdatetime customdatetime",
    "latitude": "osdlatitude",
    "longitude": "osdlongitude",
    "height": "osdheight",
    "yaw": "gimbalyaw",
    "pitch": "gimbalpitch",
    "roll": "gimbalroll",
    "heading": "osdyaw",
    "recording": "customisvideo cameraisvideo",
}
TEXT_COLUMNS = ("date", "clock", "recording")

_UNIT_SCALES = {
    **dict.fromkeys(["", "m", "meters", "metres", "s", "seconds"], 1.0),
    **dict.fromkeys(["deg", "degrees", "°", "360"], 1.0),
    **dict.fromkeys(["ft", "feet"], 0.3048),
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["rad", "radians"], math.degrees(1)),
}
_COLUMN_NAME = re.compile(r"(.*?)(?:[(\[](.*)[)\]]|[ _-](m|ft|s|ms|deg|rad))?", re.DOTALL)


class Column(NamedTuple):
    cell_index: int
    unit: str
    scale: float  # to meters, degrees or seconds


@dataclass(frozen=True)
class Header:
    cells: list[str]
    delimiter: str
    dialect: Dialect
    columns: dict[str, Column]


def parse_header(cells: list[str], delimiter: str) -> Header | None:
    """Return None if `cells` is not the header row of a known dialect."""
    names = [_split_unit(cell) for cell in cells]
    bare_names = {name for name, _ in names}
    if "osdlatitude" in bare_names:
        dialect = DJI
    elif "heightabovetakeoff" in bare_names:
        dialect = AIRDATA
    # Other logs use `pitch` and `altitude` for other things, so they must not pass as ours.
    elif bare_names & {"latitude", "lat"} and "datetime" not in bare_names:
        dialect = PLAIN
    else:
        return None
    columns: dict[str, Column] = {}
    for index, (name, unit) in enumerate(names):
        for key in (key for key, aliases in dialect.items() if name in aliases.split()):
            if key in columns and dialect is PLAIN:
                raise InputError(f"two columns give the {key}: remove one")
            if unit not in _UNIT_SCALES and key not in TEXT_COLUMNS and key not in columns:
                raise InputError(f"column {cells[index]} has an unknown unit")
            # Flight Reader writes the flight time as text, and again as a number with a unit.
            if key not in columns or (key == "time" and not columns[key].unit):
                columns[key] = Column(index, unit, _UNIT_SCALES.get(unit, 1.0))
    if "longitude" not in columns:
        raise InputError("there is no longitude column")
    if "time" not in columns and "clock" not in columns:
        raise InputError("there is no time_s column")
    return Header(cells, delimiter, dialect, columns)


def _split_unit(cell: str) -> tuple[str, str]:
    match = _COLUMN_NAME.fullmatch(cell.strip().lower())
    assert match
    return re.sub(r"[^a-z]", "", match[1]), (match[2] or match[3] or "").strip()
