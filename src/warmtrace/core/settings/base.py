"""The base class of every settings section."""

from typing import Any, ClassVar

from warmtrace.core.errors import InputError


class SettingsSection:
    """Settings are plain frozen dataclasses, so that pydantic loads only when a file is read."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}

    def require_range(self, name: str, low: float, high: float) -> None:
        """Raise InputError unless field `name` is None or within the range."""
        value = getattr(self, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"setting {name} is {value}, but must be from {low:g} to {high:g}")
