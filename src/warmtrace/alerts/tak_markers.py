"""Keeping a TAK server's markers in step with the entries."""

import time
from collections.abc import Callable, Iterable
from datetime import timedelta

from warmtrace.export.cot import encode_event
from warmtrace.export.selection import Marker, build_marker
from warmtrace.results.people import Person

_REPEAT_INTERVAL_S = 30.0  # datagrams get lost
_MOVEMENT_DECIMALS = 5  # of a degree: a move of about 1 m is sent


class MarkerPublisher:
    def __init__(self, search_uid: str, send_marker: Callable[[int, bytes], None]) -> None:
        self._search_uid = search_uid
        self._send_marker = send_marker
        self._sent: dict[int, tuple[Marker, float]] = {}  # with the monotonic time, by person id

    def publish_people(self, people: Iterable[Person]) -> None:
        """Send the new, changed and overdue markers of `people`, and expire all other markers."""
        markers = {person.id: marker for person in people if (marker := build_marker(person))}
        for person_id in self._sent.keys() - markers.keys():
            marker, _ = self._sent.pop(person_id)
            self._send_marker(person_id, encode_event(self._search_uid, marker, timedelta(0)))
        now_s = time.monotonic()
        for person_id, marker in markers.items():
            if person_id in self._sent:
                previous, sent_s = self._sent[person_id]
                is_unchanged = _get_signature(previous) == _get_signature(marker)
                if is_unchanged and now_s - sent_s <= _REPEAT_INTERVAL_S:
                    continue
            self._sent[person_id] = marker, now_s
            self._send_marker(person_id, encode_event(self._search_uid, marker))


def _get_signature(marker: Marker) -> tuple[str, float, float]:
    return (
        marker.title,
        round(marker.latitude, _MOVEMENT_DECIMALS),
        round(marker.longitude, _MOVEMENT_DECIMALS),
    )
