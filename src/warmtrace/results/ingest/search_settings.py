"""Which settings belong to a results directory, and which to each recording."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from typing import Any, get_args

from warmtrace.core.errors import InputError
from warmtrace.core.settings import MethodName, Settings
from warmtrace.storage.database import Database
from warmtrace.storage.meta import read_settings, write_settings
from warmtrace.storage.runs import has_searched_frames

_RECORDING_SECTIONS = ("flight", "footage", "subject")
_DEFAULTS = Settings()
# Defaults that have changed since format 1. A directory made with them accepts today's.
_FORMAT_1_DEFAULTS = {"kummerle.cold_penalty": 0.4}

type StoredSections = Mapping[str, Mapping[str, Any]]


def check_directory_settings(db: Database, settings: Settings) -> None:
    """Store `settings`, or raise InputError if the directory was searched with another method."""
    values = _serialize_settings(settings)
    with db.write_transaction():
        if has_searched_frames(db):
            # A setting that the directory's release did not have counts as its default.
            defaults = _flatten_keys(_serialize_settings(Settings(method=settings.method)))
            stored = defaults | _flatten_keys(read_settings(db))
            for name, value in _flatten_keys(values).items():
                had_old_default = (name, stored.get(name)) in _FORMAT_1_DEFAULTS.items()
                if had_old_default and value == defaults[name]:
                    continue
                if name.partition(".")[0] not in _RECORDING_SECTIONS and stored.get(name) != value:
                    raise InputError(
                        f"{db.directory}: holds a search made with {name} = {stored.get(name)!r}, "
                        f"not {value!r}; use the same settings or another folder"
                    )
        write_settings(db, values)


def serialize_recording_settings(settings: Settings) -> dict[str, dict[str, Any]]:
    return {name: asdict(getattr(settings, name)) for name in _RECORDING_SECTIONS}


def list_changed_sections(settings: Settings, stored: StoredSections) -> list[str]:
    """A section that is all defaults means "as before", so it never counts as changed."""
    previous = _restore_sections(settings, stored, _RECORDING_SECTIONS)
    return [
        name
        for name in _RECORDING_SECTIONS
        if getattr(settings, name) not in (getattr(_DEFAULTS, name), getattr(previous, name))
    ]


def inherit_settings(settings: Settings, stored: StoredSections) -> Settings:
    """Replace each section that is all defaults with its `stored` values."""
    names = [n for n in _RECORDING_SECTIONS if getattr(settings, n) == getattr(_DEFAULTS, n)]
    return _restore_sections(settings, stored, names)


def _restore_sections(settings: Settings, stored: StoredSections, names: Iterable[str]) -> Settings:
    sections = {}
    for name in names:
        default = getattr(_DEFAULTS, name)
        keys = {field.name for field in fields(default)}
        values = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in stored.get(name, {}).items()
            if key in keys
        }
        sections[name] = replace(default, **values)
    return replace(settings, **sections)


def _serialize_settings(settings: Settings) -> dict[str, Any]:
    """Return JSON values, without the sections of the methods that are not in use."""
    unused = set(get_args(MethodName)) - {settings.method}
    values = {name: value for name, value in asdict(settings).items() if name not in unused}
    return json.loads(json.dumps(values, default=str))


def _flatten_keys(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_table = isinstance(value, dict)
        flat |= _flatten_keys(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat
