"""Explicit stored keys for dataclass fields, so that renaming a field cannot change a file."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class Converter(NamedTuple):
    """Converts a field that is not a JSON scalar. Neither function is called with None."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


TUPLE = Converter(list, tuple)


class JsonMapping[T: DataclassInstance]:
    """Maps instances of `cls` to and from JSON objects.

    `field_names` maps each stored key to a field, and must cover every field. `converters` is keyed
    by stored key. On decoding, a missing key gets the field's default, and an unknown key, written
    by a later release, is ignored.
    """

    def __init__(
        self,
        cls: type[T],
        field_names: Mapping[str, str],
        converters: Mapping[str, Converter] | None = None,
    ) -> None:
        if mismatched := {field.name for field in fields(cls)} ^ set(field_names.values()):
            raise TypeError(
                f"the stored keys of {cls.__name__} do not match its fields: {sorted(mismatched)}"
            )
        self._cls = cls
        self._items = [
            (key, name, (converters or {}).get(key)) for key, name in field_names.items()
        ]
        self.converter = Converter(self.to_dict, self.from_dict)  # for nesting in another mapping

    def to_dict(self, instance: T) -> dict[str, Any]:
        values = {}
        for key, name, converter in self._items:
            value = getattr(instance, name)
            values[key] = converter.encode(value) if converter and value is not None else value
        return values

    def from_dict(self, values: Mapping[str, Any]) -> T:
        arguments = {}
        for key, name, converter in self._items:
            if key in values:
                value = values[key]
                arguments[name] = (
                    converter.decode(value) if converter and value is not None else value
                )
        return self._cls(**arguments)
