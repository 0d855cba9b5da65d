"""Which entries an export holds, and where their markers go."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from warmtrace.core.errors import InputError
from warmtrace.export import person_format
from warmtrace.results.people import Person, get_rank
from warmtrace.results.search import Search

SelectionLevel = Literal["confirmed", "likely", "all"]

_TABLE_FORMATS = ("geojson", "csv")  # these also list the rejected
_MARKER_FORMATS = ("gpx", "kmz", "caltopo", "cot")
_MAX_NAMED_COUNT = 30  # of unconfirmed entries in one sentence


@dataclass(frozen=True)
class Selection:
    level: SelectionLevel = "all"  # "likely" includes the confirmed
    include_weak: bool = False  # applies to level "all"
    person_ids: Collection[int] | None = None  # if given, exactly these entries

    def __post_init__(self) -> None:
        if self.level not in get_args(SelectionLevel):
            raise InputError(f"the selection must be confirmed, likely or all, not {self.level!r}")


class Marker(NamedTuple):
    person: Person
    latitude: float
    longitude: float
    error_m: float | None  # None if the marker is at the drone
    title: str


@dataclass(frozen=True)
class Manifest:
    """The contents of one export."""

    people: list[Person]
    omitted: list[Person]  # on the short list, but not selected
    omitted_weak_count: int
    needs_positions: bool  # whether the format can show an entry only as a marker

    @cached_property
    def markers(self) -> list[Marker]:
        return [marker for person in self.people if (marker := build_marker(person))]

    @property
    def included_ids(self) -> list[int]:
        return [person.id for person in self.people]

    @property
    def omitted_ids(self) -> list[int]:
        return [person.id for person in self.omitted]

    @property
    def at_drone_ids(self) -> list[int]:
        markers = self.markers if self.needs_positions else ()
        return [marker.person.id for marker in markers if marker.error_m is None]

    @property
    def named_only_ids(self) -> list[int]:
        """The selected entries that have no marker."""
        return [person.id for person in self._list_unmarked()]

    @property
    def position_warnings(self) -> list[str]:
        """One sentence for each kind of selected entry that has no position."""
        unmarked = self._list_unmarked()
        confirmed_ids = [person.id for person in unmarked if person.verdict == "confirmed"]
        other_ids = [person.id for person in unmarked if person.verdict != "confirmed"]
        groups = (
            ("Confirmed, marked at the drone for lack of a position", self.at_drone_ids, None),
            ("Confirmed, but with no position and so no marker", confirmed_ids, None),
            (f"{len(other_ids)} without a position, so not marked", other_ids, _MAX_NAMED_COUNT),
        )
        return [f"{lead}: {_format_ids(ids, limit)}." for lead, ids, limit in groups if ids]

    @property
    def summary(self) -> str:
        text = f"Holds {_format_counts(self.people) or 'nobody'}."
        weak = f"{self.omitted_weak_count} weak" if self.omitted_weak_count else ""
        omitted = ", ".join(filter(None, (_format_counts(self.omitted), weak)))
        return f"{text} Left out: {omitted}." if omitted else text

    @property
    def text(self) -> str:
        """Who is in the export, in plain sentences."""
        return " ".join([self.summary, *self.position_warnings])

    def _list_unmarked(self) -> list[Person]:
        marked_ids = {marker.person.id for marker in self.markers}
        return [p for p in self.people if self.needs_positions and p.id not in marked_ids]


def describe_selection(search: Search, selection: Selection, export_format: str) -> Manifest:
    return build_manifest([*search.people, *search.weak_people], selection, export_format)


def build_manifest(people: Iterable[Person], selection: Selection, export_format: str) -> Manifest:
    """Apply `selection` to `people`, which includes the weak entries."""
    selected: list[Person] = []
    omitted: list[Person] = []
    for person in sorted(people, key=get_rank):
        is_selected = _is_selected(person, selection, export_format in _TABLE_FORMATS)
        (selected if is_selected else omitted).append(person)
    if missing_ids := set(selection.person_ids or ()) - {person.id for person in selected}:
        raise InputError(f"there is no person {min(missing_ids)}")
    listed = [person for person in omitted if not person.is_weak]
    return Manifest(selected, listed, len(omitted) - len(listed), export_format in _MARKER_FORMATS)


def build_marker(person: Person) -> Marker | None:
    """Return the entry's marker. A confirmed entry without a position is marked at the drone."""
    if position := person.position:
        degrees, error_m = (
            (position.latitude, position.longitude),
            person_format.round_radius_m(position),
        )
        title = person_format.format_title(person)
    elif person.verdict == "confirmed" and person.location.drone:
        # The warning comes first, as receivers truncate names.
        degrees, error_m = person.location.drone, None
        title = f"DRONE position when it saw {person_format.format_title(person)}"
    else:
        return None
    latitude, longitude = (round(value, person_format.DEGREE_DECIMALS) for value in degrees)
    return Marker(person, latitude, longitude, error_m, title)


def _is_selected(person: Person, selection: Selection, includes_rejected: bool) -> bool:
    if selection.person_ids is not None:
        return person.id in selection.person_ids
    if person.verdict == "rejected":
        return includes_rejected and selection.level == "all"
    match selection.level:
        case "confirmed":
            return person.verdict == "confirmed"
        case "likely":
            return person.tier == "likely"
        case "all":
            return selection.include_weak or not person.is_weak


def _format_counts(people: Iterable[Person]) -> str:
    counts = Counter("weak" if person.is_weak else person.status for person in people)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def _format_ids(ids: Sequence[int], limit: int | None) -> str:
    remainder = f" and {len(ids) - limit} more" if limit and len(ids) > limit else ""
    return (
        f"{'person' if len(ids) == 1 else 'people'} {', '.join(map(str, ids[:limit]))}{remainder}"
    )
