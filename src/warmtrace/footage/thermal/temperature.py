"""Temperatures from files that state their own calibration.

DJI's counts need its closed SDK, and a TIFF with no stated scale could be in any unit, so
neither gives a temperature.
"""

import math
import struct

import numpy as np

from warmtrace.core.types import Array
from warmtrace.footage.images.metadata import ImageMetadata
from warmtrace.footage.thermal.radiometric import FlirRecord, read_flir_record, read_raw_counts
from warmtrace.telemetry.formats.xmp import parse_xmp

_ZERO_CELSIUS_K = 273.15
_PLAUSIBLE_MEDIAN_C = -60, 150
_FLIR_CAMERA_RECORD = 0x20
# The logarithm of saturated water vapor density in g/m³, as a polynomial in °C.
_VAPOR_POLYNOMIAL = 6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587


def read_temperatures(data: bytes, metadata: ImageMetadata, pixels: Array) -> Array | None:
    """Return float32 °C in the displayed orientation, for a file's bytes and decoded pixels.

    The array has the size of the raw counts. It is None if the file has no usable calibration.
    """
    temperatures_k = None
    if metadata.flir_raw:
        temperatures_k = _read_flir_kelvin(data, metadata)
    elif pixels.dtype == np.uint16 and pixels.ndim == 2:
        temperatures_k = _read_linear_kelvin(data, pixels)
    if temperatures_k is None:
        return None
    temperatures_c = (temperatures_k - _ZERO_CELSIUS_K).astype(np.float32)
    min_c, max_c = _PLAUSIBLE_MEDIAN_C
    is_plausible = (temperatures_c > min_c) & (temperatures_c < max_c)
    return temperatures_c if is_plausible.mean() > 0.5 else None


def _read_linear_kelvin(data: bytes, counts: Array) -> Array | None:
    """FLIR's `TlinearGain` is in kelvin per count, and 0 if the counts are not linear."""
    start = data.find(b"<rdf:RDF")
    end = data.find(b"</rdf:RDF", start)
    try:
        gain = float(parse_xmp(data[start:end])["tlineargain"]) if 0 <= start < end else 0
    except KeyError, ValueError:
        return None
    return counts * np.float32(gain) if gain > 0 else None


def _read_flir_kelvin(data: bytes, metadata: ImageMetadata) -> Array | None:
    counts = read_raw_counts(data, metadata)
    if counts is None:
        return None
    try:
        record = read_flir_record(data, metadata, _FLIR_CAMERA_RECORD)
        with np.errstate(all="ignore"):
            return _convert_flir_counts(np.arange(counts.max() + 1.0), record)[counts]
    except ValueError, ArithmeticError, struct.error:
        return None


def _convert_flir_counts(counts: Array, record: FlirRecord) -> Array:
    """Apply FLIR's measurement formula, with the object parameters that the camera stored.

    The offsets are those of ExifTool's FLIR CameraInfo table.
    """

    def unpack(layout: str, offset: int) -> tuple[float, ...]:
        return struct.unpack_from(record.byte_order + layout, record.content, offset)

    emissivity, distance_m, reflected_k, air_k, window_k, window_transmission = unpack("6f", 0x20)
    (humidity,) = unpack("f", 0x3C)
    planck_r1, planck_b, planck_f = unpack("3f", 0x58)
    alpha_1, alpha_2, beta_1, beta_2, weight = unpack("5f", 0x70)
    planck_o, planck_r2 = unpack("if", 0x308)

    def compute_signal(kelvin: float) -> float:
        return planck_r1 / (planck_r2 * (math.exp(planck_b / kelvin) - planck_f))

    humidity /= 100 if humidity > 2 else 1  # some cameras store a percentage
    vapor = humidity * math.exp(np.polyval(_VAPOR_POLYNOMIAL, air_k - _ZERO_CELSIUS_K))
    air_transmission = sum(
        fraction * math.exp(-math.sqrt(distance_m) * (alpha + beta * math.sqrt(vapor)))
        for fraction, alpha, beta in ((weight, alpha_1, beta_1), (1 - weight, alpha_2, beta_2))
    )
    # From the sensor outward, remove what each layer emits and undo what it absorbs.
    signal = counts + planck_o
    for transmission, kelvin in (
        (window_transmission, window_k),
        (air_transmission, air_k),
        (emissivity, reflected_k),
    ):
        if not 0 < transmission <= 1.01:
            raise ValueError(f"transmission or emissivity must be from 0 to 1, got {transmission}")
        if transmission < 1:
            signal = (signal - (1 - transmission) * compute_signal(kelvin)) / transmission
    return planck_b / np.log(
        planck_r1 / (planck_r2 * np.where(signal > 0, signal, np.nan)) + planck_f
    )
