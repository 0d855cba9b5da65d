"""What is known about the search subject."""

from dataclasses import dataclass

from warmtrace.core.color import SearchColor
from warmtrace.core.errors import InputError
from warmtrace.core.settings.base import SettingsSection

_MAX_COLORS = 8


@dataclass(frozen=True)
class SubjectSettings(SettingsSection):
    colors: tuple[str, ...] = ()  # names or hex values of clothing and equipment
    temperature_c: tuple[float, float] | None = None  # the expected range of the peak temperature

    def __post_init__(self) -> None:
        colors = [self.colors] if isinstance(self.colors, str) else self.colors
        names = tuple(dict.fromkeys(SearchColor.parse(color).name for color in colors))
        object.__setattr__(self, "colors", names)
        if len(names) > _MAX_COLORS:
            raise InputError(f"at most {_MAX_COLORS} colors can be searched, got {len(names)}")
        window = self.temperature_c
        if window is not None and not (len(window) == 2 and -100 <= window[0] < window[1] <= 200):
            raise InputError(
                "temperature_c must be a minimum and a higher maximum from -100 to 200 °C, "
                f"got {list(window)}"
            )
