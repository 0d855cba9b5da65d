"""The interface of a method, and the camera that each method requires."""

from typing import Protocol, runtime_checkable

from warmtrace.core.detections import Detections, Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.core.settings import MethodName

# None: either camera is enough. Declared here so that inputs can be checked without importing a
# method, which may load numba.
REQUIRED_CAMERA: dict[MethodName, Camera | None] = {
    "fused": None,
    "kummerle": "thermal",
    "heattrack": None,
}


def format_missing_camera_error(method: MethodName) -> str:
    return f"method {method} needs {REQUIRED_CAMERA[method]} footage; without it, use method fused"


class Method(Protocol):
    """One instance processes one recording."""

    def detect(self, pair: FramePair) -> dict[Camera, Detections]:
        """Detect each person in `pair` once, in thermal pixels where possible."""

    def update(self, pair: FramePair) -> list[Track]:
        """Advance to `pair`, and return the tracks in view."""


@runtime_checkable
class DeferredScoring(Protocol):
    """A method that may still have scores to report after the last pair."""

    def finish(self) -> list[Track]:
        """Complete the pending work, and return the changed tracks, without boxes."""
