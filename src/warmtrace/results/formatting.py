"""Display formats of times, coordinates and user-supplied text."""

import re
from datetime import datetime
from functools import lru_cache

CANOPY_WARNING = (
    "Ground that was seen is not known to be empty: canopy, shelter, water and snow hide people."
)
# XML forbids control characters. Surrogates come from file names that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Closer south of the equator, the northing rounds up to 10,000 km, which is not a valid reference.
_MAX_SOUTHERN_LATITUDE = -1e-5


def sanitize_text(text: str) -> str:
    """Replace the characters that XML or UTF-8 cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", text)


def format_media_time(seconds: float) -> str:
    """Return minutes and seconds, as a video player shows them."""
    minutes, tenths = divmod(round(max(seconds, 0) * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def format_decimal_degrees(latitude: float, longitude: float) -> str:
    return f"{latitude:.6f}, {longitude:.6f}"


def format_degrees_minutes(latitude: float, longitude: float) -> str:
    def format_angle(value: float, hemispheres: str) -> str:
        degrees, milliminutes = divmod(round(abs(value) * 60_000), 60_000)
        return f"{degrees}° {milliminutes / 1000:06.3f}' {hemispheres[value < 0]}"

    return f"{format_angle(latitude, 'NS')}, {format_angle(longitude, 'EW')}"


@lru_cache(maxsize=4096)
def format_mgrs(latitude: float, longitude: float) -> str:
    """Return the MGRS reference to one meter, in the groups that are read over a radio."""
    import mgrs

    if latitude < 0:
        latitude = min(latitude, _MAX_SOUTHERN_LATITUDE)
    text = mgrs.MGRS().toMGRS(latitude, longitude)
    return f"{text[:-12]} {text[-12:-10]} {text[-10:-5]} {text[-5:]}"


def format_clock_time(iso_time: str) -> str:
    time = datetime.fromisoformat(iso_time)
    return f"{time:%Y-%m-%d %H:%M:%S} {time.tzname() or 'by the drone clock'}"
