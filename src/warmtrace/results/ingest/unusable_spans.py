"""The times at which a camera showed no ground, and the warning that lists them."""

from dataclasses import dataclass

from warmtrace.core.frame import Camera, Frame
from warmtrace.results.formatting import format_media_time

_MIN_VIDEO_SPAN_S = 0.9  # a shorter one is a shutter or a flash, unless it is all there is
_MAX_LISTED_SPANS = 8


@dataclass
class _Span:
    start_s: float
    end_s: float
    first_file_name: str  # empty for video
    last_file_name: str

    def to_text(self) -> str:
        if not self.first_file_name:
            return f"from {format_media_time(self.start_s)} to {format_media_time(self.end_s)}"
        if self.first_file_name == self.last_file_name:
            return f"in {self.first_file_name}"
        return f"from {self.first_file_name} to {self.last_file_name}"


class UnusableSpans:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._spans: list[_Span] = []
        self._is_open = self._has_usable_frame = False

    def add_sample(self, frame: Frame, is_usable: bool) -> None:
        file_name = frame.file_name if frame.is_still else ""
        if self._is_open and not (is_usable and frame.is_still):
            self._spans[-1].end_s, self._spans[-1].last_file_name = frame.time_s, file_name
        elif not is_usable:
            self._spans.append(_Span(frame.time_s, frame.time_s, file_name, file_name))
        self._is_open = not is_usable
        self._has_usable_frame |= is_usable

    def get_warning(self) -> str | None:
        min_span_s = _MIN_VIDEO_SPAN_S if self._has_usable_frame else 0
        texts = [
            span.to_text()
            for span in self._spans
            if span.first_file_name or span.end_s - span.start_s >= min_span_s
        ]
        if not texts:
            return None
        if len(texts) > _MAX_LISTED_SPANS:
            texts[_MAX_LISTED_SPANS:] = [f"and {len(texts) - _MAX_LISTED_SPANS} more times"]
        return (
            f"the {self._camera} camera showed no detail (darkness, fog, glare or plain water) "
            f"{', '.join(texts)}: that ground does not count as searched by it"
        )
