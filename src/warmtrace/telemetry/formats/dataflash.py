"""ArduPilot's on-board log, a .BIN file."""

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from pymavlink.DFReader import DFReader_binary

from warmtrace.core.errors import InputError
from warmtrace.telemetry.formats.limits import MAX_BINARY_LOG_MB, check_file_size
from warmtrace.telemetry.series import MSL_ALTITUDE_STD_M, Telemetry, is_valid_fix

_MAGIC = b"\xa3\x95"
_HOME_ORIGIN = 1  # the other type of origin is the navigation filter's
_GPS_EPOCH_S = 315_964_800 - 18  # 1980-01-06, minus the leap seconds since
_WEEK_S = 604_800


def read_dataflash(path: Path) -> Telemetry:
    check_file_size(path, MAX_BINARY_LOG_MB)
    with path.open("rb") as file:
        if file.read(2) != _MAGIC:
            raise InputError(f"{path}: neither an ArduPilot log nor MISB ST 0601 KLV")
    telemetry = Telemetry(is_utc=True, altitude_error_m=MSL_ALTITUDE_STD_M, is_log=True)
    first_s = None
    try:
        # On corrupt input, pymavlink prints diagnostics and raises arbitrary exceptions.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            for record_type, record in _iter_records(path):
                first_s = record["TimeUS"] / 1e6 if first_s is None else first_s
                _add_record(telemetry, record["TimeUS"] / 1e6 - first_s, record_type, record)
    except Exception as error:
        telemetry.warnings.append(f"{path.name}: damaged, and read only in part ({error!r})")
    if not telemetry.position.times_s and not telemetry.airframe.times_s:
        raise InputError(f"{path}: no position or attitude can be read from this ArduPilot log")
    telemetry.infer_home()
    return telemetry


def _iter_records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    log = DFReader_binary(str(path))
    try:
        while message := log.recv_match(type=["POS", "ATT", "MNT", "GPS", "ORGN"]):
            yield message.get_type(), message.to_dict()
    finally:
        log.close()


def _add_record(
    telemetry: Telemetry, time_s: float, record_type: str, record: dict[str, Any]
) -> None:
    if record_type == "POS" and is_valid_fix(record["Lat"], record["Lng"]):
        telemetry.add_position(time_s, record["Lat"], record["Lng"])
        telemetry.altitude.add_sample(time_s, record["Alt"])
        telemetry.height.add_sample(time_s, record.get("RelHomeAlt", math.nan))
    elif record_type == "ATT":
        telemetry.airframe.add_sample(time_s, record["Yaw"], record["Pitch"], record["Roll"])
    elif record_type == "MNT" and record.get("I", 0) == 0:
        is_relative = not math.isfinite(record["YawE"])
        yaw = record["YawB" if is_relative else "YawE"]
        telemetry.add_gimbal(
            time_s, (yaw, record["Pitch"], record["Roll"]), "vehicle" if is_relative else "earth"
        )
    elif record_type == "GPS" and record.get("GWk"):
        telemetry.add_clock(time_s, _GPS_EPOCH_S + record["GWk"] * _WEEK_S + record["GMS"] / 1000)
    elif (
        record_type == "ORGN"
        and record["Type"] == _HOME_ORIGIN
        and is_valid_fix(record["Lat"], record["Lng"])
    ):
        telemetry.homes_by_altitude[round(record["Alt"], 1)] = record["Lat"], record["Lng"]
