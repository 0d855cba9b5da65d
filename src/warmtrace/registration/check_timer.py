"""Deciding which frame pairs the rig is checked on."""

import math
from enum import Enum, auto

from warmtrace.core.frame import Frame
from warmtrace.imaging.frame_quality import is_same_image
from warmtrace.registration.motion_path import MAX_FRAME_REPEAT_S

CHECK_INTERVAL_S = 0.5


class Check(Enum):
    NONE = auto()
    FULL = auto()
    CAMERAS_ONLY = auto()  # a frozen image is out of date, and would look like a change of rig


class CheckTimer:
    def __init__(self) -> None:
        self.time_s = 0.0  # each photo counts as one second, whenever it was taken
        self._next_check_s = -math.inf
        self._previous_frames: tuple[Frame, ...] = ()
        self._checked_frames: tuple[Frame, ...] = ()

    def advance(self, time_s: float, thermal: Frame, visible: Frame) -> Check:
        self.time_s = self.time_s + 1 if thermal.is_still else time_s
        frames = () if thermal.is_still else (thermal, visible)  # photos are too large to keep
        previous_frames, self._previous_frames = self._previous_frames, frames
        if self.time_s < self._next_check_s:
            return Check.NONE
        has_frozen = any(
            map(_has_frozen, self._checked_frames, previous_frames, frames, strict=False)
        )
        if has_frozen and self.time_s < self._next_check_s + MAX_FRAME_REPEAT_S:
            return Check.NONE  # a slow sensor's next image is about to arrive
        self._next_check_s, self._checked_frames = self.time_s + CHECK_INTERVAL_S, frames
        return Check.CAMERAS_ONLY if has_frozen else Check.FULL

    def request_check(self, delay_s: float) -> None:
        """Have the next check within `delay_s` of the last pair."""
        self._next_check_s = min(self._next_check_s, self.time_s + delay_s)


def _has_frozen(checked: Frame, previous: Frame, current: Frame) -> bool:
    """Whether an image that changed since the last check now repeats."""
    return is_same_image(previous.grey, current.grey) and not is_same_image(
        checked.grey, current.grey
    )
