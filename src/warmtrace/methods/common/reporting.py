"""Helpers for the boxes and score of a `Track`."""

from warmtrace.core import boxes
from warmtrace.core.detections import Box
from warmtrace.core.frame import Frame
from warmtrace.core.types import Boxes


def scale_odds(probability: float, factor: float) -> float:
    return factor * probability / (factor * probability + 1 - probability)


def clip_to_frame(source: Boxes, frame: Frame | None) -> list[Box | None]:
    """Clip each box to `frame`. The entry is None if the box is outside it, or `frame` is None."""
    if frame is None:
        return [None] * len(source)
    return [
        (left, top, right, bottom) if left < right and top < bottom else None
        for left, top, right, bottom in boxes.clip_to_image(source, *frame.size).tolist()
    ]
