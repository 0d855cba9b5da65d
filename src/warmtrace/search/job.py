"""One recording and how to search it: everything that a worker needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from warmtrace.core.frame import Camera
from warmtrace.core.rig import Rig
from warmtrace.core.settings import Settings
from warmtrace.detection.custom import CustomDetector
from warmtrace.footage.source import Recording
from warmtrace.storage.media import RunMedia


@dataclass(frozen=True)
class SearchJob:
    recording: Recording
    key: str  # identifies the recording in the database
    output_directory: Path
    settings: Settings
    rig: Rig | None = None
    terrain: tuple[Path, ...] = ()
    write_video: bool = False
    thread_count: int = 1
    device: str = "cpu"
    detector: CustomDetector | None = None
    media: tuple[RunMedia, ...] = ()
    # If `recording` is the new part of a photo flight: the whole flight, for calibration, and the
    # footage ids of the earlier photos that are included only so that tracks continue from them.
    whole_recording: Recording | None = None
    context_frames: Mapping[tuple[Camera, int], str] = field(default_factory=dict)
