"""Deciding which changes to the entries of a live run are announced or retracted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from warmtrace.results.people import Person
from warmtrace.results.thresholds import LOW_SCORE

_MIN_POSSIBLE_DURATION_S = 2.0  # a possible person is announced after this long in view


class Alert(NamedTuple):
    person: Person
    retraction_reason: str | None = None  # None announces the person


@dataclass
class AnnouncementLog:
    """Announces an entry once, again when it becomes likely or is reopened, and retracts it."""

    run_id: int
    announced: dict[int, Person] = field(default_factory=dict)  # as last announced, by id
    # Retracted for a low score. These need a higher one to return, so that they cannot flap.
    _faded_ids: set[int] = field(default_factory=set)

    def update_people(
        self, people: Iterable[Person], removed: dict[int, int | None]
    ) -> list[Alert]:
        """Return the alerts for changed `people` and for the ids in `removed`.

        `removed` maps an id to the id that it was merged into, or to None if it was withdrawn.
        """
        alerts = []
        for person_id, merged_into in removed.items():
            if person := self.announced.pop(person_id, None):
                reason = f"the same as person {merged_into}" if merged_into else "not a person"
                alerts.append(Alert(person, reason))
        for person in people:
            if person.verdict == "rejected" or person.is_weak:
                if self.announced.pop(person.id, None):
                    alerts.append(self._retract_person(person))
            elif self._is_due(person):
                self.announced[person.id] = person
                alerts.append(Alert(person))
        return alerts

    def _retract_person(self, person: Person) -> Alert:
        if person.is_weak:
            self._faded_ids.add(person.id)
            return Alert(person, "its score fell")
        return Alert(person, f"rejected by {person.verdict_by or 'a reviewer'}")

    def _is_due(self, person: Person) -> bool:
        tracks = [track for track in person.tracks if track.run_id == self.run_id]
        if not tracks:
            return False
        previous = self.announced.get(person.id)
        if person.is_reopened and not (previous and previous.is_reopened):
            return True
        if person.tier == "likely":
            return previous is None or previous.tier != "likely"
        if previous or (person.id in self._faded_ids and person.score < LOW_SCORE):
            return False
        return any(track.last_s - track.first_s >= _MIN_POSSIBLE_DURATION_S for track in tracks)
