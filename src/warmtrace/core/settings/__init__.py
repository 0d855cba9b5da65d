"""Every setting that affects a search's result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, get_args

from warmtrace.core.errors import InputError
from warmtrace.core.settings.base import SettingsSection
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.core.settings.footage import FootageSettings
from warmtrace.core.settings.fused import FusedSettings
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.settings.subject import SubjectSettings

MethodName = Literal["fused", "kummerle", "heattrack"]


@dataclass(frozen=True)
class Settings(SettingsSection):
    method: MethodName = "fused"
    footage: FootageSettings = field(default_factory=FootageSettings)
    flight: FlightSettings = field(default_factory=FlightSettings)
    fused: FusedSettings = field(default_factory=FusedSettings)
    kummerle: KummerleSettings = field(default_factory=KummerleSettings)
    heattrack: HeatTrackSettings = field(default_factory=HeatTrackSettings)
    subject: SubjectSettings = field(default_factory=SubjectSettings)

    def __post_init__(self) -> None:
        if self.method not in get_args(MethodName):
            raise InputError(f"no method {self.method!r}: use {', '.join(get_args(MethodName))}")

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file. An unknown key is an error."""
        import tomllib

        from pydantic import TypeAdapter, ValidationError

        try:
            table = tomllib.loads(Path(path).read_text("utf-8-sig"))
            return TypeAdapter(cls).validate_python(table)
        except ValidationError as error:
            first_error = error.errors()[0]
            cause = (
                "no such setting"
                if first_error["type"].startswith("unexpected")
                else first_error["msg"]
            )
            raise InputError(
                f"{path}: {'.'.join(map(str, first_error['loc']))}: {cause}"
            ) from error
        except (OSError, ValueError, InputError) as error:
            raise InputError(f"{path}: not usable as TOML settings: {error}") from error
