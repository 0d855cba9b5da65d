"""A caller's own detector: its input, and the validation of its output."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.types import Array

type DetectorFunction = Callable[[Array], Detections | tuple[ArrayLike, ArrayLike]]
type CustomDetector = DetectorFunction | Mapping[str, DetectorFunction]
type FrameDetector = Callable[[Frame], Detections]

_INPUTS: dict[str, tuple[Camera, Callable[[Frame], Array]]] = {
    "thermal": ("thermal", lambda frame: frame.grey),
    "thermal_raw": ("thermal", lambda frame: frame.grey if frame.raw is None else frame.raw),
    "visible": ("visible", lambda frame: frame.color),
}


def wrap_custom_detector(detector: CustomDetector | None) -> dict[Camera, FrameDetector]:
    """Return a validating detector for each camera that `detector` serves."""
    if detector is None:
        return {}
    if not isinstance(detector, Mapping):
        detector = {"thermal": detector, "visible": detector}
    wrapped: dict[Camera, FrameDetector] = {}
    for key, function in detector.items():
        if key not in _INPUTS:
            raise InputError(f"detector keys must be among {list(_INPUTS)}, got {key!r}")
        if not callable(function):
            raise InputError(f"detector must be a function, got {function!r}")
        camera, get_image = _INPUTS[key]
        if camera in wrapped:
            raise InputError("detector has both 'thermal' and 'thermal_raw'; give only one")
        wrapped[camera] = _wrap_function(function, get_image)
    return wrapped


def _wrap_function(
    function: DetectorFunction, get_image: Callable[[Frame], Array]
) -> FrameDetector:
    # A copy, because the tracker and the recorder read the frame after the function has.
    return lambda frame: _validate_output(function(get_image(frame).copy()))


def _validate_output(output: Detections | tuple[ArrayLike, ArrayLike]) -> Detections:
    try:
        boxes, scores = (output.boxes, output.scores) if isinstance(output, Detections) else output
        boxes, scores = np.asarray(boxes, float), np.asarray(scores, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"detector must return (boxes, scores), got {type(output).__name__}: {error}"
        ) from error
    if boxes.size != 4 * len(scores):
        raise InputError(f"detector returned boxes of shape {boxes.shape} and {len(scores)} scores")
    is_valid = (scores >= 0) & (scores <= 1)
    if not is_valid.all():
        raise InputError(f"detector scores must be from 0 to 1, got {scores[~is_valid][0]}")
    boxes = boxes.reshape(-1, 4)
    is_valid = np.isfinite(boxes).all(1) & (boxes[:, 2:] >= boxes[:, :2]).all(1)
    if not is_valid.all():
        raise InputError(
            f"detector boxes must be left, top, right, bottom, got {boxes[~is_valid][0].tolist()}"
        )
    return Detections(boxes, scores)[(scores > 0) & (boxes[:, 2:] > boxes[:, :2]).all(1)]
