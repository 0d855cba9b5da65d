"""Validating the arguments that the commands share, before any work is done."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.settings import MethodName, Settings

PathLike = str | Path


def resolve_settings(
    settings: Settings | PathLike | None,
    method: MethodName | None = None,
    colors: str | Sequence[str] = (),
    temperature_c: tuple[float, float] | None = None,
) -> Settings:
    """Read `settings` if it is a path, and override it with the other arguments."""
    if not isinstance(settings, Settings):
        settings = Settings() if settings is None else Settings.read(settings)
    subject = settings.subject
    if colors:
        subject = replace(subject, colors=(colors,) if isinstance(colors, str) else tuple(colors))
    if temperature_c:
        subject = replace(subject, temperature_c=temperature_c)
    return replace(settings, method=method or settings.method, subject=subject)


def resolve_thread_count(threads: int | None) -> int:
    if threads is None:
        return os.process_cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, got {threads}")
    return threads
