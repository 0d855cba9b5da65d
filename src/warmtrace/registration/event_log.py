"""Time spans of camera and rig faults during a search, formatted as warnings."""

import math
from collections.abc import Collection

_MIN_DURATION_S = 1.4  # longer than a flat-field correction or a pan across the sun
_MAX_LISTED_SPANS = 3


class EventLog:
    def __init__(self, started_without_rig: bool) -> None:
        self._spans_s: dict[str, list[list[float]]] = {}
        self._instant_events: set[str] = set()
        # A fault that calibration already reported takes a few checks to be detected here.
        self._detection_delay_s = 2 * _MIN_DURATION_S if started_without_rig else 0.0
        self._first_s, self._last_s = math.inf, -math.inf

    def record_events(self, time_s: float, events: Collection[str]) -> None:
        """`events` are all that hold at `time_s`."""
        self._first_s, self._last_s = min(self._first_s, time_s), time_s
        for event in events:
            spans = self._spans_s.setdefault(event, [])
            if spans and time_s - spans[-1][1] <= _MIN_DURATION_S:
                spans[-1][1] = time_s
            else:
                spans.append([time_s, time_s])

    def record_instant_event(self, time_s: float, event: str) -> None:
        """Unlike other events, this is reported however briefly it lasts."""
        self._instant_events.add(event)
        self.record_events(time_s, [event])

    def format_warnings(self, include_permanent: bool) -> list[str]:
        """A permanent event is one that held from the first check to the last."""
        warnings = []
        for event, spans in self._spans_s.items():
            texts = [
                f"from {start:.0f} to {end:.0f} s"
                if end - start >= _MIN_DURATION_S
                else f"at {end:.0f} s"
                for start, end in spans
                if end - start >= _MIN_DURATION_S or event in self._instant_events
            ]
            if len(texts) > _MAX_LISTED_SPANS + 1:
                texts[_MAX_LISTED_SPANS:] = [f"and {len(texts) - _MAX_LISTED_SPANS} more times"]
            is_permanent = (
                spans[0][0] <= self._first_s + self._detection_delay_s
                and spans[0][1] >= self._last_s - _MIN_DURATION_S
                and len(spans) == 1
            )
            if texts and (include_permanent or not is_permanent):
                warnings.append(f"{event} {', '.join(texts)}")
        return warnings
