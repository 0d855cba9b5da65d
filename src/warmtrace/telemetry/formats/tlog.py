"""A ground station's log: MAVLink packets, each prefixed with its arrival time in microseconds."""

import re
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.telemetry.formats.limits import MAX_BINARY_LOG_MB, check_file_size
from warmtrace.telemetry.formats.mavlink import MessageDecoder, dialect
from warmtrace.telemetry.series import Telemetry

# The first bytes of any time from 2005 to 2041, the other six, and a packet's marker.
_RECORD = re.compile(rb"\x00[\x04-\x07].{6}[\xfd\xfe].{7}", re.DOTALL)
_DAY_S = 86400


def read_tlog(path: Path) -> Telemetry:
    check_file_size(path, MAX_BINARY_LOG_MB)
    data = path.read_bytes()
    decoder, parser = MessageDecoder(), dialect.MAVLink(None)
    first_s, offset = None, 0
    # Most packets are irrelevant, and skipping them is much faster than decoding them.
    while match := _RECORD.search(data, offset):
        start = match.start() + 8
        if data[start] == 0xFE:
            size, message_id = data[start + 1] + 8, data[start + 5]
        else:
            size = data[start + 1] + 12 + 13 * (data[start + 2] & 1)  # 13 if it is signed
            message_id = int.from_bytes(data[start + 7 : start + 10], "little")
        offset = start + size
        if not decoder.is_supported(message_id):
            continue
        try:
            message = parser.decode(bytearray(data[start:offset]))
        except dialect.MAVError:
            offset = start
            continue
        arrival_s = int.from_bytes(data[start - 8 : start]) / 1e6
        first_s = first_s or arrival_s
        if 0 <= arrival_s - first_s < _DAY_S:
            decoder.handle_message(arrival_s - first_s, message)
    if first_s is None:
        raise InputError(f"{path}: no MAVLink position or attitude in it")
    telemetry = decoder.telemetry
    if not telemetry.clock.times_s:  # fall back on the ground station's clock
        for time_s in telemetry.position.times_s:
            telemetry.add_clock(time_s, first_s + time_s)
    telemetry.infer_home()
    return telemetry
