"""Frame pairs from a caller's own arrays, times and poses."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.pose import Pose
from warmtrace.core.settings.footage import PaletteName
from warmtrace.core.types import Array
from warmtrace.footage.thermal.conversion import ThermalConverter

# Detecting timestamps in milliseconds: even at 100 fps their steps are 10 or more.
_MAX_TIME_S = 1e11  # Unix time is about 2e9 in seconds and 2e12 in milliseconds
_LONG_STEP_S, _MAX_LONG_STEP_COUNT, _CHECKED_PAIR_COUNT = 10.0, 2, 30


class PairBuilder:
    """Validates, copies and numbers the images of one recording."""

    def __init__(self, palette: PaletteName) -> None:
        self._convert_thermal = ThermalConverter(palette)
        self._frame_counts: dict[Camera, int] = {"thermal": 0, "visible": 0}
        self._time_s = -math.inf
        self._pair_count = self._long_step_count = 0

    def build_pair(
        self, time_s: float, thermal: Array | None, visible: Array | None, pose: Pose | None
    ) -> FramePair:
        """Raise InputError for an invalid argument; frame numbers then do not advance."""
        if thermal is None and visible is None:
            raise InputError("give a thermal image, a visible image or both")
        self._check_time(time_s)
        if pose is not None:
            pose.validate()
        visible_frame = None
        if visible is not None:
            has_thermal = thermal is not None or self._frame_counts["thermal"] > 0
            # With two cameras, `pose.lens` describes the thermal one.
            visible_pose = replace(pose, lens=None) if pose and has_thermal else pose
            visible_frame = self._build_visible_frame(time_s, visible, visible_pose)
        thermal_frame = (
            None if thermal is None else self._build_thermal_frame(time_s, thermal, pose)
        )
        pair = FramePair(float(time_s), thermal_frame, visible_frame)
        self._frame_counts |= {camera: frame.number for camera, frame in pair.frames.items()}
        self._time_s = time_s
        self._pair_count += 1
        return pair

    def _check_time(self, time_s: float) -> None:
        if not (math.isfinite(time_s) and time_s >= self._time_s):
            raise InputError(f"time_s must not decrease, got {time_s} after {self._time_s}")
        if abs(time_s) > _MAX_TIME_S:
            raise InputError(f"time_s must be in seconds, got {time_s}")
        if 0 < self._pair_count < _CHECKED_PAIR_COUNT and time_s - self._time_s >= _LONG_STEP_S:
            self._long_step_count += 1
            if self._long_step_count > _MAX_LONG_STEP_COUNT:
                raise InputError(
                    f"time_s must be in seconds, got {time_s} after {self._time_s}: frames "
                    f"{_LONG_STEP_S:g} s or more apart cannot be tracked"
                )

    def _build_thermal_frame(self, time_s: float, array: Array, pose: Pose | None) -> Frame:
        image = _copy_image(array, "thermal")
        raw = None if image.dtype == np.uint8 else image
        number = self._frame_counts["thermal"] + 1
        return Frame(time_s, number, self._convert_thermal(image), pose=pose, raw=raw)

    def _build_visible_frame(self, time_s: float, array: Array, pose: Pose | None) -> Frame:
        image, number = _copy_image(array, "visible"), self._frame_counts["visible"] + 1
        if image.dtype != np.uint8:
            raise InputError(f"the visible image must be uint8, got {image.dtype}")
        if image.ndim == 3:
            return Frame.from_bgr(time_s, number, image, pose)
        return Frame(time_s, number, image, pose=pose)


def _copy_image(array: Array, camera: Camera) -> Array:
    image = np.array(array, order="C")
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise InputError(f"the {camera} image must be gray or BGR, got shape {image.shape}")
    return image
