"""A time series of one quantity."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

from warmtrace.core.rotation import wrap_degrees

Values = tuple[float, ...]

_MAX_INTERPOLATION_GAP_S = 3.0  # unless the source always samples that slowly
_MAX_HOLD_S = 1.05  # the slowest subtitles have one cue a second
_RATE_HALF_WINDOW_S = 0.25
_MAX_REPEAT_S = 0.3  # a value that is constant for longer is a real measurement
_MAX_ROLL_STEP_DEG = 30


@dataclass
class Channel:
    """Samples in time order. Sources sample each quantity at its own rate."""

    is_circular: bool = False  # in degrees, so that 359 is next to 0
    times_s: list[float] = field(default_factory=list)
    samples: list[Values] = field(default_factory=list)

    def add_sample(self, time_s: float, *values: float) -> None:
        """Append a sample, unless it is out of order or has no finite value."""
        if (not self.times_s or time_s > self.times_s[-1]) and any(map(math.isfinite, values)):
            self.times_s.append(time_s)
            self.samples.append(values)

    def interpolate(self, time_s: float) -> Values | None:
        after = bisect_right(self.times_s, time_s)
        if 0 < after < len(self.times_s) and self._is_interpolable(after):
            begin, end = self.times_s[after - 1], self.times_s[after]
            fraction = (time_s - begin) / (end - begin)
            return self._interpolate_pair(self.samples[after - 1], self.samples[after], fraction)
        nearest, distance_s = self.find_nearest(time_s)
        return self.samples[nearest] if distance_s <= _MAX_HOLD_S else None

    def find_nearest(self, time_s: float) -> tuple[int, float]:
        """Return the nearest sample's index, and its distance in seconds."""
        after = bisect_right(self.times_s, time_s)
        before_s = time_s - self.times_s[after - 1] if after else math.inf
        after_s = self.times_s[after] - time_s if after < len(self.times_s) else math.inf
        return (after - 1, before_s) if before_s <= after_s else (after, after_s)

    def compute_rates(self, time_s: float) -> Values | None:
        """Return the change per second, over a window that averages out rounding."""
        first = max(
            0,
            min(
                bisect_right(self.times_s, time_s - _RATE_HALF_WINDOW_S) - 1, len(self.times_s) - 2
            ),
        )
        last = min(
            len(self.times_s) - 1, max(bisect_right(self.times_s, time_s + _RATE_HALF_WINDOW_S), 1)
        )
        if last <= first:
            return None
        seconds = self.times_s[last] - self.times_s[first]
        return tuple(
            s / seconds for s in self._compute_deltas(self.samples[first], self.samples[last])
        )

    def drop_repeats(self) -> None:
        """Keep only the first copy of a reading that is repeated until the next one arrives."""
        kept: list[int] = []
        begin = 0
        for end in range(1, len(self.samples) + 1):
            if end == len(self.samples) or self.samples[end] != self.samples[begin]:
                is_repeat = (
                    end < len(self.samples)
                    and self.times_s[end] - self.times_s[begin] < _MAX_REPEAT_S
                )
                kept.extend([begin] if is_repeat else range(begin, end))
                begin = end
        self.times_s = [self.times_s[i] for i in kept]
        self.samples = [self.samples[i] for i in kept]

    def discard_before(self, time_s: float) -> None:
        """Discard older samples, but always keep the newest."""
        count = min(bisect_right(self.times_s, time_s), len(self.times_s) - 1)
        del self.times_s[:count], self.samples[:count]

    def _is_interpolable(self, after: int) -> bool:
        gap_s = self.times_s[after] - self.times_s[after - 1]
        if gap_s <= _MAX_INTERPOLATION_GAP_S:
            return True
        neighbors_s = self.times_s[max(0, after - 3) : after + 3]
        return gap_s <= 2 * min(later - earlier for earlier, later in pairwise(neighbors_s))

    def _compute_deltas(self, first: Values, second: Values) -> list[float]:
        deltas = [b - a for a, b in zip(first, second, strict=True)]
        return [wrap_degrees(delta) for delta in deltas] if self.is_circular else deltas

    def _interpolate_pair(self, first: Values, second: Values, fraction: float) -> Values:
        deltas = self._compute_deltas(first, second)
        # Straight down, yaw and roll can both jump with no rotation, so they cannot be blended.
        if len(deltas) == 3 and abs(deltas[2]) > _MAX_ROLL_STEP_DEG:
            return first if fraction < 0.5 else second
        return tuple(a + fraction * delta for a, delta in zip(first, deltas, strict=True))
