"""The subtitles that DJI and Autel drones write beside or inside a video."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.telemetry.formats.limits import read_limited_text
from warmtrace.telemetry.gimbal import is_placeholder
from warmtrace.telemetry.lenses import make_zoomed_lens
from warmtrace.telemetry.series import EPOCH, Telemetry, compute_rounding_std_m, is_valid_fix

_NUMBER = r"[-+]?\d{1,9}(?:\.\d{1,20})?"
# Blank lines and lone numbers occur inside cues, so only a timing line can start one.
_TIMING = re.compile(r"(\d\d?):(\d\d):(\d\d)[,.](\d{1,3}) *-->")
# A number at the very end of the file may be cut short, so something must follow it.
_PAIR = re.compile(rf"(?<![a-z_])([a-z_]{{2,12}}) ?: *({_NUMBER})(?=[\],\sm<])")
_CLOCK = re.compile(r"(20\d\d)[-./](\d\d?)[-./](\d\d?) +(\d\d?):(\d\d):(\d\d)(?:[.,](\d{3}))?")
_ITEM = rf" *(?:([nsew]): *)?({_NUMBER})[^,()\d]{{0,3}}"
_GROUP = re.compile(rf"(gps|rtk|home|[fg]\.pry) *\({_ITEM},{_ITEM}(?:,{_ITEM})?\)")
_LETTER = re.compile(rf", ([dh]) ({_NUMBER}) ?(m|ft)\b")
_LATITUDE_FIRST = re.compile(r"gps *\([-\d., ]{5,60}m\)")
_AT_HOME_M = 10
_CLOCK_INTERVAL_S = 0.5  # the clock only drifts, so most cues can be skipped


def read_srt(path: Path) -> Telemetry:
    text = read_limited_text(path, "-->", advice="save it as UTF-8, or use the drone's own file")
    parts = _TIMING.split(text)
    cues = []
    for i in range(1, len(parts), 5):
        hours, minutes, seconds, fraction, body = parts[i : i + 5]
        time_s = int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
        cues.append((time_s, body))
    if not cues:
        raise InputError(f"{path}: no subtitle cues in it")
    # A truncated last cue can end in the middle of a number.
    is_truncated = len(cues) > 1 and _is_truncated(cues[-1][1], cues[-2][1])
    telemetry = read_cues(cues[:-1] if is_truncated else cues, str(path))
    if is_truncated:
        telemetry.warnings.append(f"{path.name}: the last subtitle is cut off, and was left out")
    return telemetry


def _is_truncated(last: str, previous: str) -> bool:
    separators = ":,)]>"
    return sum(map(last.count, separators)) < sum(map(previous.count, separators))


def read_cues(cues: Iterable[tuple[float, str]], name: str) -> Telemetry:
    """Read (time, text) pairs in any dialect."""
    telemetry = Telemetry(has_35mm_lens=True)
    decimals = 0
    for time_s, text in sorted(cues, key=lambda cue: cue[0]):
        text = text.lower()
        fields = dict(_PAIR.findall(text))
        if "(" in text:
            fields.update(_parse_legacy_fields(text))
            telemetry.has_yaw_drift |= "f.pry" in text  # the Phantom 4 RTK, which cannot pan
        latitude = fields.get("latitude")
        longitude = fields.get("longitude") or fields.get("longtitude")
        if latitude and longitude:
            if abs(float(latitude)) > 90 or abs(float(longitude)) > 180:
                raise InputError(
                    f"{name}: at {time_s:g} s, latitude {latitude} and longitude {longitude} "
                    "are not on Earth: are they swapped?"
                )
            telemetry.add_position(time_s, float(latitude), float(longitude))
            decimals = max(decimals, len(latitude.partition(".")[2]))
        _add_fields(telemetry, time_s, fields)
        _infer_home(telemetry, fields)
        _add_clock(telemetry, time_s, text)
    if not any(channel.times_s for channel in telemetry.channels):
        raise InputError(f"{name}: these subtitles hold no drone telemetry")
    telemetry.rounding_std_m = compute_rounding_std_m(max(decimals, 4))
    telemetry.position.drop_repeats()
    telemetry.infer_home()
    return telemetry


def _parse_legacy_fields(text: str) -> dict[str, str]:
    """Parse the dialects with parentheses, under the newer dialects' field names."""
    fields = {}
    for name, hemisphere, first, second_hemisphere, second, _, third in _GROUP.findall(text):
        if name.endswith("pry"):
            body = "gb_" if name[0] == "g" else "drone_"
            if third:
                fields.update({body + "pitch": first, body + "roll": second, body + "yaw": third})
            continue
        if hemisphere:  # Autel names the hemispheres, and its third value is an altitude
            first = "-" * (hemisphere in "sw") + first.lstrip("+-")
            second = "-" * (second_hemisphere in ("s", "w")) + second.lstrip("+-")
            if name != "home" and third:
                fields["altitude"] = third
        is_latitude_first = hemisphere in "ns" if hemisphere else _LATITUDE_FIRST.search(text)
        prefix = "home_" if name == "home" else ""
        position = (first, second) if is_latitude_first else (second, first)
        fields[prefix + "latitude"], fields[prefix + "longitude"] = position
    for letter, value, unit in _LETTER.findall(text):
        meters = float(value) * (0.3048 if unit == "ft" else 1)
        fields["rel_alt" if letter == "h" else "from_home"] = str(meters)
    return fields


def _add_fields(telemetry: Telemetry, time_s: float, fields: dict[str, str]) -> None:
    get = fields.get
    if height := get("rel_alt") or get("barometer") or get("hb"):
        telemetry.height.add_sample(time_s, float(height))
    if altitude := get("abs_alt") or get("altitude"):
        telemetry.altitude.add_sample(time_s, float(altitude))
    if pitch := get("gb_pitch"):
        yaw, roll = get("gb_yaw", math.nan), get("gb_roll", 0)
        if not is_placeholder(float(yaw), float(pitch)):
            telemetry.camera.add_sample(time_s, float(yaw), float(pitch), float(roll))
    if heading := get("drone_yaw") or get("yaw"):
        airframe_pitch, airframe_roll = (
            get(f"drone_{axis}") or get(axis, math.nan) for axis in ("pitch", "roll")
        )
        telemetry.airframe.add_sample(
            time_s, float(heading), float(airframe_pitch), float(airframe_roll)
        )
    if (focal := get("focal_len")) and float(focal) > 0:
        # Whole numbers are scaled up: 240 is 24 mm, and a zoom of 17871 is 1.79.
        focal_mm = float(focal) / (1 if "." in focal or float(focal) < 100 else 10)
        zoom = float(get("dzoom_ratio") or get("dzoom", 1))
        lens = make_zoomed_lens(focal_mm, zoom / 10000 if zoom >= 1000 else zoom)
        telemetry.lens.add_sample(time_s, lens.focal_diagonals, lens.focal_error)


def _infer_home(telemetry: Telemetry, fields: dict[str, str]) -> None:
    if telemetry.home is None:
        if "home_latitude" in fields:
            home = float(fields["home_latitude"]), float(fields["home_longitude"])
            telemetry.home = home if is_valid_fix(*home) else None
        elif 0 < float(fields.get("from_home", 0)) < _AT_HOME_M and telemetry.position.samples:
            latitude, longitude = telemetry.position.samples[-1]
            telemetry.home = latitude, longitude


def _add_clock(telemetry: Telemetry, time_s: float, text: str) -> None:
    times_s = telemetry.clock.times_s
    if times_s and time_s < times_s[-1] + _CLOCK_INTERVAL_S:
        return
    if match := _CLOCK.search(text):
        year, month, day, hour, minute, second, milliseconds = map(int, match.groups("0"))
        try:
            clock = datetime(year, month, day, hour, minute, second, milliseconds * 1000)
        except ValueError:
            return
        telemetry.add_clock(time_s, (clock - EPOCH).total_seconds())
