"""Random access to segments and single pairs of a two-camera recording."""

from warmtrace.core.frame import Frame
from warmtrace.footage.source import Source
from warmtrace.registration.image_pair import MAX_SIDE_PX
from warmtrace.registration.segment import FrameSequence, Segment, SequenceReader, read_frames
from warmtrace.registration.state import SAMPLE_FRACTIONS
from warmtrace.registration.time_offset import MAX_OFFSET_S

SEGMENT_S = 1.3
MAX_SHORT_RECORDING_S = 3 * MAX_OFFSET_S
_MIN_LONG_RECORDING_S = 60.0  # a long recording may begin on the ground
_THERMAL_SIDE_PX = 1000
_VISIBLE_FULL_SIZE_INTERVAL_S = 0.3


class VideoPairReader:
    def __init__(self, thermal: Source, visible: Source) -> None:
        self.thermal_source, self.visible_source = thermal, visible
        self.thermal = SequenceReader(thermal, _THERMAL_SIDE_PX, 0.0)
        self.visible = SequenceReader(visible, MAX_SIDE_PX, _VISIBLE_FULL_SIZE_INTERVAL_S)
        self.duration_s = min(
            source.duration_s or MAX_SHORT_RECORDING_S for source in (thermal, visible)
        )
        self.is_long = self.duration_s > _MIN_LONG_RECORDING_S

    def get_sample_times_s(self) -> list[float]:
        """Start times of segments, in order of preference."""
        fractions = SAMPLE_FRACTIONS if self.is_long else (0, *SAMPLE_FRACTIONS[:3])
        margin_s = MAX_OFFSET_S if self.duration_s > MAX_SHORT_RECORDING_S else 0.0
        span_s = max(self.duration_s - 2 * margin_s - SEGMENT_S, 0)
        return [margin_s + fraction * span_s for fraction in fractions]

    def read_segment(self, visible: FrameSequence, margin_s: float) -> Segment | None:
        """`visible`, with the thermal frames that cover it and `margin_s` on either side."""
        thermal = self.thermal.read(visible.times_s[0] - margin_s, visible.times_s[-1] + margin_s)
        return Segment(thermal, visible) if thermal else None

    def read_frame_pair(self, time_s: float, offset_s: float) -> tuple[Frame, Frame] | None:
        thermal = next(read_frames(self.thermal_source, max(time_s - offset_s, 0)), None)
        visible = next(read_frames(self.visible_source, time_s), None)
        return (thermal, visible) if thermal and visible else None
