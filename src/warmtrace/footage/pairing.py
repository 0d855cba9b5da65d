"""Pairing two cameras' frames: video by time, photos by name or capture time."""

import math
import re
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePath

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Frame, FramePair

# Video
_SAME_TIME_S = 1e-3
_TIE_MARGIN_S = 2e-3  # keeps rounding from alternating between two equally near frames
_ALWAYS_PAIRED_S = 0.04
_MAX_SKEW_FRAMES = 0.55

# Photos. Lookahead is limited because the skipped photos are held in memory.
_THERMAL_LOOKAHEAD, _VISIBLE_LOOKAHEAD = 24, 4
_MAX_SHUTTER_SKEW_S = 1.5  # capture times are in whole seconds
_MIN_CLOCK_DIFFERENCE_S = 600.0  # a larger first difference is a clock setting, not a missing photo
_TIMESTAMP_DIGITS = 14
_CAMERA_WORDS = {"t", "r", "v", "w", "z", "ir", "eo", "rgb", "vis", "thermal", "visible"}


class _Next(Enum):
    """Which queue's head goes into the next pair."""

    THERMAL = auto()
    VISIBLE = auto()
    BOTH = auto()


class _FrameQueue:
    """One camera's frames, with lookahead. A read error is stored in `error`."""

    def __init__(self, frames: Iterator[Frame] | None) -> None:
        self._frames = iter(frames or ())
        self._buffer: deque[Frame] = deque()
        self._last_time_s = -math.inf
        self.error: InputError | None = None

    def peek(self, index: int = 0) -> Frame | None:
        while len(self._buffer) <= index:
            try:
                self._buffer.append(next(self._frames))
            except StopIteration:
                return None
            except InputError as error:
                self.error, self._frames = error, iter(())
        return self._buffer[index]

    def pop(self) -> Frame:
        self._last_time_s = self._buffer[0].time_s
        return self._buffer.popleft()

    def get_period_s(self) -> float:
        """The shorter interval on either side of the head, since one may span dropped frames."""
        time_s, following = self._buffer[0].time_s, self.peek(1)
        return min(time_s - self._last_time_s, following.time_s - time_s if following else math.inf)

    def has_upcoming_key(self, key: tuple[str, ...], lookahead: int) -> bool:
        frames = (self.peek(index) for index in range(1, lookahead + 1))
        return any(frame and get_pairing_key(frame.file_name) == key for frame in frames)


def pair_frames(
    thermal: Iterator[Frame] | None, visible: Iterator[Frame] | None, time_offset_s: float = 0.0
) -> Iterator[FramePair]:
    """Every frame once, in order, with the other camera's frame where there is one.

    If a source raises InputError, the other is read to its end before the error is raised.
    """
    queues = thermal_queue, visible_queue = _FrameQueue(thermal), _FrameQueue(visible)
    offset_s = time_offset_s if thermal is not None else 0.0
    photo_matcher = _PhotoMatcher(*queues)
    time_s = -math.inf
    while True:
        thermal_frame, visible_frame = thermal_queue.peek(), visible_queue.peek()
        if thermal_frame is None and visible_frame is None:
            break
        if thermal_frame is None or visible_frame is None:
            choice = _Next.VISIBLE if thermal_frame is None else _Next.THERMAL
        elif thermal_frame.is_still and visible_frame.is_still:
            choice = photo_matcher.select_next(thermal_frame, visible_frame)
        else:
            visible_s = visible_frame.time_s - offset_s
            choice = _select_next_by_time(thermal_frame.time_s, visible_s, offset_s, *queues)
        thermal_frame = None if choice is _Next.VISIBLE else thermal_queue.pop()
        visible_frame = None if choice is _Next.THERMAL else visible_queue.pop()
        if thermal_frame is not None:
            time_s = max(time_s, thermal_frame.time_s)
        elif visible_frame is not None:
            time_s = max(time_s, visible_frame.time_s - offset_s)
        yield FramePair(time_s, thermal_frame, visible_frame)
        del thermal_frame, visible_frame  # large photos must be released before the next decode
    if errors := [str(queue.error) for queue in queues if queue.error]:
        raise InputError("; ".join(errors))


def _select_next_by_time(
    thermal_s: float, visible_s: float, offset_s: float, thermal: _FrameQueue, visible: _FrameQueue
) -> _Next:
    """Both times are on the thermal clock."""
    skew_s = abs(thermal_s - visible_s)
    if skew_s < _SAME_TIME_S:
        return _Next.BOTH
    if thermal_s < visible_s:
        earlier, following, target_s = _Next.THERMAL, thermal.peek(1), visible_s
    else:
        earlier, following, target_s = _Next.VISIBLE, visible.peek(1), thermal_s + offset_s
    if following is not None and abs(following.time_s - target_s) < skew_s - _TIE_MARGIN_S:
        return earlier
    if skew_s <= _ALWAYS_PAIRED_S:
        return _Next.BOTH
    period_s = min(thermal.get_period_s(), visible.get_period_s())
    return earlier if skew_s > _MAX_SKEW_FRAMES * period_s else _Next.BOTH


class _PhotoMatcher:
    """Pairs by name; if names do not match, by capture time; without times, in order."""

    def __init__(self, thermal: _FrameQueue, visible: _FrameQueue) -> None:
        self._thermal, self._visible = thermal, visible
        self._do_names_match: bool | None = None
        self._clock_difference_s: float | None = None

    def select_next(self, thermal: Frame, visible: Frame) -> _Next:
        if choice := self._select_by_name(thermal, visible):
            self._do_names_match = True
            return choice
        choice = self._select_by_capture_time(thermal, visible)
        if choice is _Next.BOTH:
            self._do_names_match = False
        return choice

    def _select_by_name(self, thermal: Frame, visible: Frame) -> _Next | None:
        thermal_key, visible_key = map(get_pairing_key, (thermal.file_name, visible.file_name))
        if not (thermal_key and visible_key):
            return None
        if thermal_key == visible_key:
            return _Next.BOTH
        if self._do_names_match:
            return _Next.THERMAL if thermal_key < visible_key else _Next.VISIBLE
        if self._do_names_match is None:
            if self._thermal.has_upcoming_key(visible_key, _THERMAL_LOOKAHEAD):
                return _Next.THERMAL
            if self._visible.has_upcoming_key(thermal_key, _VISIBLE_LOOKAHEAD):
                return _Next.VISIBLE
        return None

    def _select_by_capture_time(self, thermal: Frame, visible: Frame) -> _Next:
        if not (thermal.pose and thermal.pose.clock and visible.pose and visible.pose.clock):
            return _Next.BOTH
        difference_s = (
            visible.pose.clock.replace(tzinfo=None) - thermal.pose.clock.replace(tzinfo=None)
        ).total_seconds()
        if self._clock_difference_s is None:
            is_clock_setting = abs(difference_s) > _MIN_CLOCK_DIFFERENCE_S
            self._clock_difference_s = difference_s if is_clock_setting else 0.0
        skew_s = difference_s - self._clock_difference_s
        if abs(skew_s) <= _MAX_SHUTTER_SKEW_S:
            return _Next.BOTH
        return _Next.THERMAL if skew_s > 0 else _Next.VISIBLE


def get_pairing_key(file_name: str) -> tuple[str, ...]:
    """The part of a name that paired files share: its numbers, else its non-camera words."""
    stem = PurePath(file_name).stem.lower()
    numbers = re.findall(r"\d+", stem)
    # DJI gives each file its own timestamp, before the counter that the pair shares.
    numbers = [number for number in numbers if len(number) != _TIMESTAMP_DIGITS] or numbers
    if numbers:
        return tuple(number.zfill(20) for number in numbers)
    return tuple(word for word in re.findall(r"[^\W_]+", stem) if word not in _CAMERA_WORDS)
