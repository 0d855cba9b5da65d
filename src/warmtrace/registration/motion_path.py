"""A camera's cumulative motion over a frame sequence, for comparison with the other camera's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from warmtrace.core.homography import transform_points
from warmtrace.core.types import Array
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.motion.interpolation import get_similarity_factor
from warmtrace.motion.optical_flow import WORKING_SIDE_PX, FlowEstimator

MAX_FRAME_REPEAT_S = 0.15  # a 9 Hz sensor in a 30 fps video repeats each image for this long
_MAX_FLOW_FAILURES = 3
_TIME_TOLERANCE_S = 2e-3

# Re-encoding leaves repeated frames unequal, so differences are relative to the sequence's own.
_TYPICAL_DIFFERENCE_QUANTILE = 0.8
_REPEATED_DIFFERENCE_RATIO = 0.4
_FROZEN_DIFFERENCE_RATIO = 0.1
_JUMP_RATIO = 1.3  # of the first difference after a freeze to the following ones
_JUMP_WINDOW = 4  # frames


@dataclass(frozen=True, eq=False)
class MotionPath:
    """Cumulative sums of complex-valued steps."""

    times_s: Array
    translations: Array  # of the image center, in input pixels
    log_factors: Array  # log scale + i * rotation in radians
    gap_counts: Array  # steps that could not be measured

    def get_motion(self, start_s: Array, end_s: Array) -> tuple[Array, Array, Array]:
        """The translation and log factor over each interval, and whether they are valid."""
        translation, log_factor, gap_count = (
            np.interp(end_s, self.times_s, sums) - np.interp(start_s, self.times_s, sums)
            for sums in (self.translations, self.log_factors, self.gap_counts)
        )
        is_covered = np.minimum(start_s, end_s) >= self.times_s[0] - _TIME_TOLERANCE_S
        is_covered &= np.maximum(start_s, end_s) <= self.times_s[-1] + _TIME_TOLERANCE_S
        return translation, log_factor, is_covered & (gap_count == 0)


def measure_motion_path(times_s: Array, images: Sequence[ImagePyramid]) -> MotionPath:
    levels = [image.get_level_within(WORKING_SIDE_PX) for image in images]
    level_size = np.array(levels[0].shape[::-1])
    center, to_input = level_size / 2, images[0].size / level_size
    differences = [0.0, *(cv2.norm(a, b, cv2.NORM_L1) for a, b in pairwise(levels))]
    typical_difference = np.quantile(differences, _TYPICAL_DIFFERENCE_QUANTILE)
    frozen_difference = _FROZEN_DIFFERENCE_RATIO * typical_difference

    flow = FlowEstimator()
    flow.set_reference(levels[0])
    step_times_s, steps, was_frozen = [times_s[0]], [(0j, 0j, 0j)], False
    for index in range(1, len(levels)):
        if (
            differences[index] < _REPEATED_DIFFERENCE_RATIO * typical_difference
            and times_s[index] - step_times_s[-1] < MAX_FRAME_REPEAT_S
        ):
            continue
        if differences[index] < frozen_difference and _is_followed_by_jump(
            differences[index:], frozen_difference
        ):
            was_frozen = True
            continue
        motion = flow.estimate_motion(levels[index])
        if motion is not None:
            translation = complex(*(transform_points(motion, center) - center) * to_input)
            steps.append((translation, np.log(get_similarity_factor(motion)), complex(was_frozen)))
        elif flow.failure_count >= _MAX_FLOW_FAILURES:
            flow = FlowEstimator()
            flow.set_reference(levels[index])
            steps.append((0j, 0j, 1 + 0j))
        else:
            continue
        step_times_s.append(times_s[index])
        was_frozen = False
    return MotionPath(np.array(step_times_s), *np.cumsum(steps, axis=0).T)


def _is_followed_by_jump(differences: list[float], frozen_difference: float) -> bool:
    """A frozen image catches up in one frame, whereas a camera at rest accelerates gradually."""
    resumed = [value for value in differences if value >= frozen_difference][:_JUMP_WINDOW]
    return len(resumed) > 1 and resumed[0] > _JUMP_RATIO * max(resumed[1:])
