"""Deciding which label categories are people."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from warmtrace.core.errors import InputError

_PERSON_WORDS = {"person", "persons", "people", "pedestrian", "pedestrians", "human", "humans"}
# With one of these, as in "not_person" or "human head", a name is not a whole person.
_EXCLUDING_WORDS = {"no", "non", "not", "fake", "dummy", "face", "head", "hand", "shadow"}


@dataclass(frozen=True)
class Categories:
    """The number of boxes of each category, by how it is used."""

    counted: dict[str, int] = field(default_factory=dict)  # people
    ignored: dict[str, int] = field(default_factory=dict)  # ignore regions
    dropped: dict[str, int] = field(default_factory=dict)  # background

    @classmethod
    def combine(cls, parts: Iterable[Categories]) -> Categories:
        counted, ignored, dropped = Counter[str](), Counter[str](), Counter[str]()
        for part in parts:
            counted.update(part.counted)
            ignored.update(part.ignored)
            dropped.update(part.dropped)
        return cls(dict(counted), dict(ignored), dict(dropped))


def select_categories(
    path: Path,
    box_counts: Mapping[str, int],
    requested: Collection[str] = (),
    ignored: Collection[str] = (),
) -> Categories:
    """Split the categories of the label file `path`.

    People are the `requested` categories. By default they are those named as a person and not
    `ignored`, or else the file's only category.
    """
    if requested:
        requested_names = {name.casefold() for name in requested}
        people = {name for name in box_counts if name.casefold() in requested_names}
    else:
        people = {name for name in box_counts if _is_person(name) and name not in ignored}
        if len(box_counts) == 1 and not people:
            people = set(box_counts) - set(ignored)
    if not people and any(box_counts.values()):
        problem = f"is {' or '.join(requested)}" if requested else "is named as a person"
        raise InputError(
            f"{path}: no category {problem}; its categories are {', '.join(box_counts)}. "
            "Rename one to person, or give `evaluate` a --category"
        )
    used = {name: count for name, count in box_counts.items() if count}
    others = {name: count for name, count in used.items() if name not in people}
    return Categories(
        {name: count for name, count in used.items() if name in people},
        {name: count for name, count in others.items() if name in ignored},
        {name: count for name, count in others.items() if name not in ignored},
    )


def _is_person(name: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    return bool(words & _PERSON_WORDS) and not words & _EXCLUDING_WORDS
