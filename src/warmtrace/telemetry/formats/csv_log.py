"""Flight logs as CSV: Airdata's, decoded DJI flight records, and our own plain format."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.telemetry.channel import Channel
from warmtrace.telemetry.formats import csv_dialects as dialects
from warmtrace.telemetry.formats.csv_dialects import Header
from warmtrace.telemetry.formats.limits import read_limited_text
from warmtrace.telemetry.gimbal import is_placeholder
from warmtrace.telemetry.lenses import MAX_FOV_DEG
from warmtrace.telemetry.series import (
    MSL_ALTITUDE_STD_M,
    Telemetry,
    compute_rounding_std_m,
    is_valid_fix,
)

type Row = dict[str, float]  # in meters, degrees and seconds

_MAX_PREAMBLE_LINES = 50
_MIN_UNIX_TIME_S = 1e8
_MIN_YEAR = 2000  # decoders write 1970 until the log's first clock record
_MAX_MAGNITUDES = {
    "latitude": 90,
    "longitude": 180,
    "pitch": 360,
    "thermal": MAX_FOV_DEG,
    "visible": MAX_FOV_DEG,
}
_NULL_VALUES = frozenset(["", "nan", "na", "n/a", "#n/a", "null", "none", "-"])
_RECORDING_VALUES = frozenset(["1", "1.0", "true", "recording"])
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_TWELVE_HOUR_CLOCK = re.compile(
    r"(?:(\d\d?)/(\d\d?)/(\d{4})|(\d{4})-(\d\d)-(\d\d)) +(\d\d?):(\d\d):(\d\d(?:\.\d+)?) ?([AP])M"
)


def read_csv_log(path: Path) -> Telemetry:
    text = read_limited_text(path, record_marker="\n", advice="save it as 'CSV UTF-8'")
    telemetry = Telemetry(is_utc=True)
    try:
        rows = sorted(_iter_rows(text, telemetry, path.name), key=lambda row: row["time"])
    except (csv.Error, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    if not rows:
        raise InputError(f"{path}: it has no rows with a time")
    is_unix_time = rows[0]["time"] > _MIN_UNIX_TIME_S
    telemetry.is_log |= is_unix_time
    first_s = rows[0]["time"] if telemetry.is_log else 0.0
    # A clock in whole seconds is rounded down, so the largest offset is the most accurate.
    offsets_s = [row["clock"] - row["time"] for row in rows if "clock" in row]
    clock_offset_s = max(offsets_s, default=0.0 if is_unix_time else math.nan)
    for row in rows:
        telemetry.add_clock(row["time"] - first_s, row["time"] + clock_offset_s)
        _add_row(telemetry, row["time"] - first_s, row)
    telemetry.rounding_std_m = _estimate_rounding_std_m(telemetry.position)
    telemetry.position.drop_repeats()
    telemetry.infer_home()
    return telemetry


def _estimate_rounding_std_m(position: Channel) -> float:
    if len(set(position.samples)) <= 2:
        return 0.0
    for decimals in range(4, 7):
        if all(round(value, decimals) == value for sample in position.samples for value in sample):
            return compute_rounding_std_m(decimals)
    return compute_rounding_std_m(7)


def _add_row(telemetry: Telemetry, time_s: float, row: Row) -> None:
    get, nan = row.get, math.nan
    telemetry.add_position(time_s, get("latitude", nan), get("longitude", nan))
    if is_valid_fix(get("latitude", 1), get("longitude", 1)):
        telemetry.altitude.add_sample(time_s, get("altitude", nan))
    telemetry.height.add_sample(time_s, get("height", nan))
    if "pitch" in row or "yaw" in row:
        telemetry.camera.add_sample(time_s, get("yaw", nan), get("pitch", nan), get("roll", 0))
    if "heading" in row:
        telemetry.airframe.add_sample(time_s, row["heading"], nan, nan)
    if get("range", 0) > 0:
        telemetry.laser_range.add_sample(time_s, row["range"])
    for camera in ("thermal", "visible"):
        if get(camera, 0) > 0:
            telemetry.fov_deg.setdefault(camera, Channel()).add_sample(time_s, row[camera])
    if "recording" in row:
        telemetry.add_recording_state(time_s, bool(row["recording"]))


def _iter_rows(text: str, telemetry: Telemetry, name: str) -> Iterator[Row]:
    """Yield the rows that have a time, and set the dialect's properties on `telemetry`."""
    lines = (match[0] for match in _LINE.finditer(text))  # a StringIO would quadruple the memory
    header_line, header = _find_header(lines)
    is_plain, has_time = header.dialect is dialects.PLAIN, "time" in header.columns
    telemetry.is_log = not (is_plain and has_time)
    telemetry.has_yaw_drift = not is_plain
    telemetry.altitude_error_m = MSL_ALTITUDE_STD_M if is_plain else None
    has_clock = "clock" in header.columns
    # A DJI record's flight time stops on the ground, so its clock is the time base.
    is_timed_by_clock = not has_time or (has_clock and header.dialect is dialects.DJI)
    unterminated_line = 0 if text.endswith("\n") else text.count("\n") + 1
    has_yielded = False
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    for cells in reader:
        line = header_line + reader.line_num
        if not any(map(str.strip, cells)) or cells[0].startswith("#") or cells == header.cells:
            continue
        if len(cells) < len(header.cells) and line == unterminated_line:
            telemetry.warnings.append(f"{name}: the last row is cut off, and was left out")
            break
        if is_plain and any(cells[len(header.cells) :]):
            raise InputError(f"line {line} has more values than the header has names")
        cells += [""] * (len(header.cells) - len(cells))
        row = _parse_values(cells, header, line)
        clock_text = _get_clock_text(cells, header) if has_clock else ""
        if clock := _parse_clock(clock_text):
            is_local = is_plain or header.columns["clock"].unit == "local"
            telemetry.is_utc = clock.tzinfo is not None or not is_local
            if clock.year >= _MIN_YEAR:
                row["clock"] = clock.replace(tzinfo=clock.tzinfo or UTC).timestamp()
        elif clock_text:
            advice = f"line {line}: write the time as in 2025-03-31 14:05:09.5, not {clock_text!r}"
            if not has_time or (is_timed_by_clock and has_yielded):
                raise InputError(advice)
            telemetry.warnings.append(f"{name}: its clock times were left out: {advice}")
            has_clock = is_timed_by_clock = False
        if is_timed_by_clock:
            row["time"] = row.get("clock", math.nan)
        if math.isfinite(row.get("time", math.nan)):
            has_yielded = True
            yield row


def _find_header(lines: Iterator[str]) -> tuple[int, Header]:
    """Return the header and its line number. Titles and notes may precede it."""
    for number, line in zip(range(1, _MAX_PREAMBLE_LINES + 1), lines, strict=False):
        delimiter = max(",;\t|", key=line.count)
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if header := dialects.parse_header(cells, delimiter):
            return number, header
    raise InputError(
        "not an Airdata or DJI log, and no header row like "
        "time_s,latitude,longitude,height_m,yaw_deg,pitch_deg"
    )


def _parse_values(cells: list[str], header: Header, line: int) -> Row:
    row: Row = {}
    for key, (index, _, scale) in header.columns.items():
        cell = cells[index].strip()
        if key == "recording":
            row[key] = cell.lower() in _RECORDING_VALUES
        elif key not in dialects.TEXT_COLUMNS and cell.lower() not in _NULL_VALUES:
            text = cell.replace("\N{MINUS SIGN}", "-")
            try:
                row[key] = (
                    float(text if header.delimiter == "," else text.replace(",", ".")) * scale
                )
            except ValueError:
                location = f"line {line}: {header.cells[index]}"
                raise InputError(f"{location} is {cell!r}, not a plain number") from None
            if not abs(row[key]) <= _MAX_MAGNITUDES.get(key, 1e10):
                location = f"line {line}: {header.cells[index]}"
                hint = ": are latitude and longitude swapped?" if key == "latitude" else ""
                raise InputError(f"{location} is {cell}, which is out of range{hint}")
    if header.dialect is not dialects.PLAIN and is_placeholder(row.get("yaw"), row.get("pitch")):
        del row["yaw"], row["pitch"]
    return row


def _get_clock_text(cells: list[str], header: Header) -> str:
    words = cells[header.columns["clock"].cell_index].split()  # also at non-breaking spaces
    if words and "date" in header.columns:
        words.insert(0, cells[header.columns["date"].cell_index].strip())
    return " ".join(words)


def _parse_clock(text: str) -> datetime | None:
    """Dates must be year-first, as 01/02/2024 is ambiguous; but with AM or PM it is American."""
    with suppress(ValueError):
        if not (match := _TWELVE_HOUR_CLOCK.fullmatch(text.upper())):
            return datetime.fromisoformat(text.replace("/", "-"))
        month, day, year = map(int, match.group(1, 2, 3) if match[1] else match.group(5, 6, 4))
        hour, seconds = int(match[7]) % 12 + 12 * (match[10] == "P"), float(match[9])
        microseconds = round(seconds % 1 * 1e6)
        return datetime(year, month, day, hour, int(match[8]), int(seconds), microseconds)
    return None
