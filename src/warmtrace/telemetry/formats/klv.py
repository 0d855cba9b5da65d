"""MISB ST 0601, the KLV metadata of military and public-safety video."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rotation import compose_euler
from warmtrace.telemetry.formats.limits import MAX_TEXT_MB, check_file_size
from warmtrace.telemetry.lenses import MAX_FOV_DEG
from warmtrace.telemetry.series import MSL_ALTITUDE_STD_M, Telemetry

UNIVERSAL_KEY = bytes.fromhex("060e2b34020b01010e01030101000000")
_MAX_PACKET_BYTES = 65536
_VALUE_LIFETIME_S = 30  # senders may leave out what has not changed for this long
_DEFAULT_ASPECT, _DEFAULT_ASPECT_ERROR = 4 / 3, 0.05  # without a vertical field of view

# Tag: name, bytes, lowest and highest value. Those that are symmetric about zero are signed.
_TAGS = {
    2: ("time_s", 8, 0, (2**64 - 1) / 1e6),
    5: ("heading", 2, 0, 360),
    6: ("pitch", 2, -20, 20),
    7: ("roll", 2, -50, 50),
    13: ("latitude", 4, -90, 90),
    14: ("longitude", 4, -180, 180),
    15: ("altitude", 2, -900, 19000),
    16: ("horizontal_fov", 2, 0, 180),
    17: ("vertical_fov", 2, 0, 180),
    18: ("azimuth", 4, 0, 360),
    19: ("elevation", 4, -180, 180),
    20: ("sensor_roll", 4, 0, 360),
    21: ("range", 4, 0, 5e6),
    23: ("centre_latitude", 4, -90, 90),
    24: ("centre_longitude", 4, -180, 180),
    25: ("centre_altitude", 2, -900, 19000),
    75: ("ellipsoid_height", 2, -900, 19000),
    78: ("centre_ellipsoid_height", 2, -900, 19000),
    90: ("full_pitch", 4, -90, 90),
    91: ("full_roll", 4, -90, 90),
}


class KlvDecoder:
    """An incremental decoder, for chunks of any size."""

    def __init__(self) -> None:
        self.corrupt_packet_count = 0
        self._pending = b""
        self._latest: dict[str, tuple[float, float]] = {}  # value, and when it was sent

    def feed(self, data: bytes) -> Pose | None:
        """Return the pose of the last packet that these bytes complete."""
        packets = list(self.iter_packets(data))
        if not packets:
            return None
        telemetry = Telemetry(is_utc=True)
        _add_packet(telemetry, 0.0, packets[-1])
        return telemetry.at(0.0)

    def iter_packets(self, data: bytes) -> Iterator[dict[str, float]]:
        """Yield each valid packet's values by name, with unexpired values from earlier ones."""
        data, offset = self._pending + data, 0
        while (start := data.find(UNIVERSAL_KEY, offset)) >= 0:
            length, body = _parse_ber_length(data, start + len(UNIVERSAL_KEY))
            end = body + length
            if (
                end > len(data)
                and length <= _MAX_PACKET_BYTES
                and data.find(UNIVERSAL_KEY, body) < 0
            ):
                break  # the packet is incomplete
            if (
                length <= _MAX_PACKET_BYTES
                and end <= len(data)
                and _has_valid_checksum(data[start:end])
            ):
                yield self._merge_values(dict(_iter_items(data[body:end])))
                offset = end
            else:
                self.corrupt_packet_count += 1
                offset = start + len(UNIVERSAL_KEY)
        self._pending = data[
            start if start >= 0 else max(offset, len(data) - len(UNIVERSAL_KEY) + 1) :
        ]

    def _merge_values(self, values: dict[str, float]) -> dict[str, float]:
        now_s = values.get("time_s", 0.0)
        self._latest.update((name, (value, now_s)) for name, value in values.items())
        return {
            name: value
            for name, (value, sent_s) in self._latest.items()
            if abs(now_s - sent_s) <= _VALUE_LIFETIME_S
        }


def read_klv(path: Path) -> Telemetry:
    check_file_size(path, MAX_TEXT_MB)
    return read_packets([(None, path.read_bytes())], str(path))


def read_packets(chunks: Iterable[tuple[float | None, bytes]], name: str) -> Telemetry:
    """Read a video's data packets. One with no presentation time uses its own timestamp."""
    telemetry, decoder = Telemetry(is_utc=True), KlvDecoder()
    zero_s = None
    for presentation_s, data in chunks:
        for index, values in enumerate(decoder.iter_packets(data)):
            sent_s = values.get("time_s", 0.0)
            if zero_s is None or (presentation_s is not None and index == 0):
                zero_s = sent_s - (presentation_s or 0.0)
            _add_packet(telemetry, sent_s - zero_s, values)
    if zero_s is None:
        cause = (
            "fail their checksum"
            if decoder.corrupt_packet_count
            else "are absent: it holds other data"
        )
        raise InputError(f"{name}: MISB ST 0601 packets {cause}")
    if decoder.corrupt_packet_count:
        telemetry.warnings.append(
            f"{name}: {decoder.corrupt_packet_count} damaged KLV packets were left out"
        )
    return telemetry


def _add_packet(telemetry: Telemetry, time_s: float, values: dict[str, float]) -> None:
    def get(*names: str, default: float = math.nan) -> float:
        return next((values[n] for n in names if math.isfinite(values.get(n, math.nan))), default)

    telemetry.add_clock(time_s, get("time_s"))
    telemetry.add_position(time_s, get("latitude"), get("longitude"))
    # One stream keeps to one datum, as altitudes are interpolated.
    if telemetry.altitude_datum is None and math.isfinite(get("altitude", "ellipsoid_height")):
        telemetry.altitude_datum = "sea_level" if math.isfinite(get("altitude")) else "ellipsoid"
        telemetry.altitude_error_m = MSL_ALTITUDE_STD_M
    is_ellipsoidal = telemetry.altitude_datum == "ellipsoid"
    telemetry.altitude.add_sample(time_s, get("ellipsoid_height" if is_ellipsoidal else "altitude"))
    above_ground_m = get("altitude") - get("centre_altitude")
    if math.isnan(above_ground_m):
        above_ground_m = get("ellipsoid_height") - get("centre_ellipsoid_height")
    telemetry.above_ground.add_sample(time_s, above_ground_m)
    if get("range") > 0:
        telemetry.laser_range.add_sample(time_s, get("range"))

    # The sensor's angles are relative to the platform, so they need its full attitude.
    platform = get("heading"), get("full_pitch", "pitch"), get("full_roll", "roll")
    sensor = get("azimuth"), get("elevation"), get("sensor_roll", default=0)
    if math.isfinite(sum(platform)):
        telemetry.airframe.add_sample(time_s, *platform)
        if math.isfinite(sum(sensor)):
            telemetry.camera.add_sample(time_s, *compose_euler(platform, sensor))

    horizontal_deg, vertical_deg = get("horizontal_fov"), get("vertical_fov")
    if 0 < horizontal_deg < MAX_FOV_DEG:
        width = math.tan(math.radians(horizontal_deg) / 2)
        height = (
            math.tan(math.radians(vertical_deg) / 2)
            if 0 < vertical_deg < MAX_FOV_DEG
            else width / _DEFAULT_ASPECT
        )
        lens = Lens.from_fov(horizontal_deg, width, height)
        telemetry.lens.add_sample(
            time_s,
            lens.focal_diagonals,
            lens.focal_error if vertical_deg > 0 else _DEFAULT_ASPECT_ERROR,
        )


def _parse_ber_length(data: bytes, offset: int) -> tuple[int, int]:
    """Return a BER length, and the offset of the value that follows it."""
    first = data[offset] if offset < len(data) else 0
    if first < 128:
        return first, offset + 1
    end = offset + 1 + first - 128
    return int.from_bytes(data[offset + 1 : end]), end


def _has_valid_checksum(packet: bytes) -> bool:
    total = (sum(packet[:-2:2]) << 8) + sum(packet[1:-2:2])
    return packet[-4:-2] == b"\x01\x02" and total & 0xFFFF == int.from_bytes(packet[-2:])


def _iter_items(body: bytes) -> Iterator[tuple[str, float]]:
    """Yield names and values. A value that the sender marks as unknown or out of range is NaN."""
    offset = 0
    while offset < len(body):
        tag, has_more = 0, True
        while has_more and offset < len(body):  # seven bits to a byte
            tag, has_more, offset = (
                (tag << 7 | body[offset] & 127) & 0xFFFFFF,
                body[offset] > 127,
                offset + 1,
            )
        length, offset = _parse_ber_length(body, offset)
        raw, offset = body[offset : offset + length], offset + length
        if tag not in _TAGS:
            continue
        name, size, low, high = _TAGS[tag]
        if len(raw) != size:
            yield name, math.nan
        elif low == -high:
            count, max_count = int.from_bytes(raw, signed=True), 2 ** (8 * size - 1) - 1
            yield name, count * high / max_count if count >= -max_count else math.nan
        else:
            yield name, low + int.from_bytes(raw) * (high - low) / (2 ** (8 * size) - 1)
