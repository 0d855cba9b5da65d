"""PX4's on-board log, a .ulg file."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from pyulog import ULog

from warmtrace.core.errors import InputError
from warmtrace.core.rotation import quaternion_to_euler
from warmtrace.telemetry.formats.limits import MAX_BINARY_LOG_MB, check_file_size
from warmtrace.telemetry.gimbal import get_yaw_frame
from warmtrace.telemetry.series import MSL_ALTITUDE_STD_M, Telemetry, is_valid_fix

_TOPICS = [
    "vehicle_global_position",
    "vehicle_gps_position",
    "vehicle_attitude",
    "vehicle_land_detected",
    "home_position",
    "gimbal_device_attitude_status",  # not in the default logging profile
]
_QUATERNION = ["q[0]", "q[1]", "q[2]", "q[3]"]
_SERVO_OUTPUT = 0  # MNT_MODE_OUT
_FIX_3D = 3
_MIN_ATTITUDE_INTERVAL_S = 0.03  # it can be logged at 200 Hz


def read_ulog(path: Path) -> Telemetry:
    check_file_size(path, MAX_BINARY_LOG_MB)
    try:
        # On corrupt input, pyulog prints diagnostics and raises arbitrary exceptions.
        with redirect_stdout(io.StringIO()), path.open("rb") as file:
            log = ULog(file, _TOPICS)
    except Exception as error:
        raise InputError(f"{path}: not a readable PX4 log: {error}") from error
    topics = [topic for topic in log.data_list if topic.multi_id == 0 and "timestamp" in topic.data]
    has_servo_mount = log.initial_parameters.get("MNT_MODE_OUT", _SERVO_OUTPUT) == _SERVO_OUTPUT
    telemetry = _build_telemetry({topic.name: topic.data for topic in topics}, has_servo_mount)
    if not telemetry.position.times_s and not telemetry.airframe.times_s:
        raise InputError(f"{path}: no position or attitude in this PX4 log")
    if log.file_corruption:
        telemetry.warnings.append(f"{path.name}: damaged, and read only in part")
    return telemetry


def _build_telemetry(topics: dict[str, Any], has_servo_mount: bool) -> Telemetry:
    telemetry = Telemetry(is_utc=True, altitude_error_m=MSL_ALTITUDE_STD_M, is_log=True)
    first_us = int(topics.get("vehicle_attitude", {}).get("timestamp", [0])[0])

    def iter_rows(topic: str, *fields: str) -> Iterator[tuple[Any, ...]]:
        """Yield nothing if the log lacks the topic or one of the fields."""
        data = topics.get(topic, {})
        if all(field in data for field in fields):
            times_s = (data["timestamp"].astype(float) - first_us) / 1e6
            yield from zip(times_s.tolist(), *(data[f].tolist() for f in fields), strict=True)

    gps = "vehicle_gps_position"
    new_format = iter_rows(gps, "latitude_deg", "longitude_deg", "altitude_msl_m", "fix_type")
    old_format = iter_rows(gps, "lat", "lon", "alt", "fix_type")
    fixes = (
        list(iter_rows("vehicle_global_position", "lat", "lon", "alt"))
        or [row[:4] for row in new_format if row[4] >= _FIX_3D]
        or [
            (t, lat / 1e7, lon / 1e7, alt / 1e3)
            for t, lat, lon, alt, fix in old_format
            if fix >= _FIX_3D
        ]
    )
    homes = list(iter_rows("home_position", "lat", "lon", "alt"))
    if not homes and next(iter_rows("vehicle_land_detected", "landed"), (0, False))[1]:
        homes = fixes[:1]
    home = next((home for home in homes if is_valid_fix(*home[1:3])), None)
    telemetry.home = (home[1], home[2]) if home else None
    for time_s, latitude, longitude, altitude in fixes:
        telemetry.add_position(time_s, latitude, longitude)
        telemetry.altitude.add_sample(time_s, altitude)
        if home:
            telemetry.height.add_sample(time_s, altitude - home[3])

    for time_s, utc_us in iter_rows(gps, "time_utc_usec"):
        telemetry.add_clock(time_s, utc_us / 1e6)
    last_s = -1.0
    for time_s, *quaternion in iter_rows("vehicle_attitude", *_QUATERNION):
        if time_s > last_s + _MIN_ATTITUDE_INTERVAL_S and (
            angles := quaternion_to_euler(*quaternion)
        ):
            telemetry.airframe.add_sample(time_s, *angles)
            last_s = time_s
    for time_s, flags, *quaternion in iter_rows(_TOPICS[-1], "device_flags", *_QUATERNION):
        if angles := quaternion_to_euler(*quaternion):
            telemetry.add_gimbal(time_s, angles, get_yaw_frame(flags, has_servo_mount))
    return telemetry
