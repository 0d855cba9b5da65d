"""A recording as frame pairs, with its cameras registered in time and space."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.rig import Rig
from warmtrace.footage.pairing import pair_frames
from warmtrace.footage.prefetch import prefetch_items
from warmtrace.footage.source import Recording, Source

_VIDEO_QUEUE_SIZE = 6  # enough to keep decoding during a key frame's detection


@dataclass(frozen=True)
class PairedSource:
    recording: Recording
    rig: Rig | None = None
    time_offset_s: float = 0.0
    warnings: list[str] = field(default_factory=list)

    def read_pairs(self, thread_count: int) -> Generator[FramePair]:
        """If a camera's footage is damaged, raise InputError after the last readable frame."""
        with ExitStack() as decoders:

            def read_frames(source: Source | None) -> Iterator[Frame] | None:
                # Photos are not prefetched: they are large, and decode far faster than detection.
                if source is None or thread_count == 1 or source.has_stills:
                    return source.read_frames() if source else None
                frames = prefetch_items(source.read_frames(), _VIDEO_QUEUE_SIZE)
                return decoders.enter_context(closing(frames))

            thermal, visible = map(read_frames, (self.recording.thermal, self.recording.visible))
            yield from pair_frames(thermal, visible, self.time_offset_s)


def create_paired_source(recording: Recording, rig: Rig | None) -> PairedSource:
    """Calibrate the recording. A given `rig` is used as it is, except for its time offset.

    That offset is only a fallback, since two cameras start with a different delay each time.
    """
    thermal, visible = recording.thermal, recording.visible
    if thermal is None or visible is None:
        return PairedSource(recording)
    if rig and (thermal.has_stills or visible.has_stills):
        return PairedSource(recording, rig)
    from warmtrace.registration.calibrate import calibrate_rig

    calibration = calibrate_rig(thermal, visible)
    offset_s = calibration.time_offset_s
    if rig and not calibration.is_offset_measured:
        offset_s = rig.time_offset_s
    warnings = calibration.get_warnings(has_given_rig=rig is not None)
    return PairedSource(recording, rig or calibration.rig, offset_s, warnings)
