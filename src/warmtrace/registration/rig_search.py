"""Searching for a rig during a run, with exponential backoff."""

import math
from collections import deque

from warmtrace.core.rig import Rig
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.spatial.estimator import ALL_SEARCHES, estimate_rig

_MIN_Z_SCORE = 8.5  # above a single search's threshold, since a flight has many attempts
_INITIAL_DELAY_S = 2.5
_BACKOFF_FACTOR = 3
_MAX_VIDEO_DELAY_S = 30.0
_MAX_PHOTO_DELAY_S = 4.0  # a photo counts as one second
_MAX_DELAY_AFTER_CAMERA_FAILURE_S = 5.0
_MAX_JOINT_PAIR_COUNT = 3
# Every attempt covers the most probable search space. The extras take turns: each entry is the
# further spaces, and how many recent pairs are fitted jointly.
_ATTEMPT_CYCLE = (
    (ALL_SEARCHES[1:2], 1),
    (ALL_SEARCHES[2:3], 1),
    ((), _MAX_JOINT_PAIR_COUNT),
    (ALL_SEARCHES[3:], 1),
)


class RigSearch:
    """A new instance is due at once."""

    def __init__(self) -> None:
        self._next_attempt_s = -math.inf
        self._delay_s = _INITIAL_DELAY_S
        self._failure_count = 0
        self._recent_pairs: deque[ImagePair] = deque(maxlen=_MAX_JOINT_PAIR_COUNT)

    def is_due(self, time_s: float) -> bool:
        return time_s >= self._next_attempt_s

    def shorten_delay(self, time_s: float) -> None:
        """While a camera has failed, so that the search resumes soon after it recovers."""
        self._delay_s = min(self._delay_s, _MAX_DELAY_AFTER_CAMERA_FAILURE_S)
        self._next_attempt_s = min(self._next_attempt_s, time_s + self._delay_s)

    def attempt_fit(
        self, time_s: float, pair: ImagePair, guesses: list[Rig], is_photo: bool
    ) -> Rig | None:
        self._recent_pairs.appendleft(pair)
        extra_searches, pair_count = _ATTEMPT_CYCLE[self._failure_count % len(_ATTEMPT_CYCLE)]
        is_first_photo = is_photo and not self._failure_count
        searches = ALL_SEARCHES if is_first_photo else (ALL_SEARCHES[0], *extra_searches)
        fit = estimate_rig(list(self._recent_pairs)[:pair_count], guesses, searches)
        if fit and fit.is_reliable and fit.z_score >= _MIN_Z_SCORE:
            return fit.rig
        self._failure_count += 1
        self._next_attempt_s = time_s + self._delay_s
        max_delay_s = _MAX_PHOTO_DELAY_S if is_photo else _MAX_VIDEO_DELAY_S
        self._delay_s = min(_BACKOFF_FACTOR * self._delay_s, max_delay_s)
        return None
