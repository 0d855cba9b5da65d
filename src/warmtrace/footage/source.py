"""The interface between footage readers and the rest of the package."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from warmtrace.core.frame import Camera, Frame
from warmtrace.core.pose import Pose


class Source(Protocol):
    """One camera's frames in a recording: a video (possibly split), images or a stream."""

    label: str  # the path or redacted URL
    is_live: bool
    has_stills: bool
    frame_count: int | None  # as the container declares it
    duration_s: float | None

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        """Yield the frames from `start_s` in order, with poses. May be called repeatedly.

        With damaged input it yields every decodable frame, and then raises one InputError.
        """

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        """Return a frame near each time (in a video, the preceding key frame), if it decodes."""

    def compute_fingerprint(self) -> str:
        """Return a digest of the content that does not depend on file names."""


@dataclass(frozen=True)
class Recording:
    name: str  # the first file's stem; not unique
    thermal: Source | None = None
    visible: Source | None = None
    warnings: tuple[str, ...] = ()  # missing inputs, each with its remedy
    first_pose: Pose | None = None
    has_named_cameras: bool = False  # the user, not a heuristic, said which camera is which

    @property
    def sources(self) -> dict[Camera, Source]:
        """The sources that are present, thermal first."""
        both: dict[Camera, Source | None] = {"thermal": self.thermal, "visible": self.visible}
        return {camera: source for camera, source in both.items() if source is not None}

    @property
    def frame_count(self) -> int | None:
        """The larger of the cameras' frame counts, or None if unknown."""
        counts = (source.frame_count for source in self.sources.values())
        return max(filter(None, counts), default=None)

    @property
    def path(self) -> Path:
        """The file or directory that the recording's errors are reported for."""
        return Path(next(iter(self.sources.values())).label)

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources.values())

    @property
    def has_stills(self) -> bool:
        return all(source.has_stills for source in self.sources.values())
