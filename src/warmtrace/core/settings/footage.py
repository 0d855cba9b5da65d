"""Settings for decoding footage."""

from dataclasses import dataclass
from typing import Literal, get_args

from warmtrace.core.errors import InputError
from warmtrace.core.settings.base import SettingsSection

PaletteName = Literal["auto", "white-hot", "black-hot"]
Layout = Literal["auto", "single", "thermal-left", "thermal-right"]


@dataclass(frozen=True)
class FootageSettings(SettingsSection):
    palette: PaletteName = "auto"  # if not "auto", luma is the intensity and color is ignored
    fps: float | None = None  # a directory's images are consecutive video frames at this rate
    layout: Layout = "auto"  # whether a video shows two cameras side by side

    def __post_init__(self) -> None:
        self.require_range("fps", 0.01, 1000)
        for name, choices in (("palette", get_args(PaletteName)), ("layout", get_args(Layout))):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {list(choices)}, got {value!r}")
