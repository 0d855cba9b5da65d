"""Find and track people in thermal and visible drone footage, and say where they are."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warmtrace.core.detections import Detections as Detections
    from warmtrace.core.detections import Track as Track
    from warmtrace.core.errors import InputError as InputError
    from warmtrace.core.pose import Lens as Lens
    from warmtrace.core.pose import Pose as Pose
    from warmtrace.core.rig import Rig as Rig
    from warmtrace.core.settings import Settings as Settings
    from warmtrace.pipeline import Pipeline as Pipeline
    from warmtrace.search.detect_images import detect_people as detect_people
    from warmtrace.search.progress import Progress as Progress
    from warmtrace.search.run import track as track
    from warmtrace.search.session import SearchSession as SearchSession

# Imported on first use, so that `warmtrace --help` does not load OpenCV.
_MODULES = {
    "Detections": "core.detections",
    "InputError": "core.errors",
    "Lens": "core.pose",
    "Pipeline": "pipeline",
    "Pose": "core.pose",
    "Progress": "search.progress",
    "Rig": "core.rig",
    "SearchSession": "search.session",
    "Settings": "core.settings",
    "Track": "core.detections",
    "detect_people": "search.detect_images",
    "track": "search.run",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'warmtrace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"warmtrace.{_MODULES[name]}"), name)
