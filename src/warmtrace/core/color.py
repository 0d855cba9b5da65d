"""Search colors: a name or a hex value, as a range of hues."""

import colorsys
import re
from dataclasses import dataclass
from typing import Self

from warmtrace.core.errors import InputError

# First and last hue in degrees. Neighbors overlap, as witnesses and lighting both shift a hue.
# Green starts above the hue of sunlit vegetation, which is 60 to 100 degrees.
_HUE_RANGES_DEG = {
    "red": (335, 368),
    "orange": (12, 38),
    "yellow": (44, 66),
    "green": (116, 165),
    "turquoise": (160, 198),
    "blue": (182, 250),
    "purple": (258, 305),
    "pink": (305, 360),
}
COLOR_NAMES = tuple(_HUE_RANGES_DEG)
_SYNONYMS = {"cyan": "turquoise", "teal": "turquoise", "violet": "purple", "magenta": "pink"}
_HEX_HALF_WIDTH_DEG = 14
_MIN_HEX_SATURATION = 0.2
_MIN_HEX_VALUE = 0.15


@dataclass(frozen=True)
class SearchColor:
    name: str  # one of `COLOR_NAMES`, or "#rrggbb"
    hue_deg: float
    half_width_deg: float

    @classmethod
    def parse(cls, text: str) -> Self:
        name = text.strip().lower()
        name = _SYNONYMS.get(name, name)
        if name in _HUE_RANGES_DEG:
            first_deg, last_deg = _HUE_RANGES_DEG[name]
            return cls(name, (first_deg + last_deg) / 2, (last_deg - first_deg) / 2)
        if not (match := re.fullmatch(r"#?([0-9a-f]{6}|[0-9a-f]{3})", name)):
            raise InputError(
                f"color must be one of {', '.join(COLOR_NAMES)} or a hex value such as ff6600, "
                f"got {text!r}"
            )
        digits = match[1] if len(match[1]) == 6 else "".join(2 * digit for digit in match[1])
        hue, saturation, value = colorsys.rgb_to_hsv(*(v / 255 for v in bytes.fromhex(digits)))
        if saturation < _MIN_HEX_SATURATION or value < _MIN_HEX_VALUE:
            raise InputError(f"color {text!r} is too close to white, grey or black to search for")
        return cls(f"#{digits}", 360 * hue, _HEX_HALF_WIDTH_DEG)
