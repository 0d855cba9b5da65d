"""A video, possibly split over several files, as a source."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.settings.footage import PaletteName
from warmtrace.footage.identity import MediaItem, compute_fingerprint, iterate_prefix_fingerprints
from warmtrace.footage.video.conversion import FrameConverter, Region
from warmtrace.footage.video.decoder import VideoFile
from warmtrace.footage.video.signature import compute_video_signature

if TYPE_CHECKING:
    from warmtrace.telemetry.series import Telemetry

_FINGERPRINT_PROBE_COUNT = 16
_END_MARGIN_FRAMES = 1.5  # a sample time is kept this far from the end


@dataclass(frozen=True)
class VideoPart:
    file: VideoFile
    telemetry: Telemetry | None = None  # on this file's own time axis


class VideoSource:
    is_live = False
    has_stills = False

    def __init__(
        self,
        parts: Sequence[VideoPart],
        camera: Camera,
        palette: PaletteName,
        region: Region | None = None,
    ) -> None:
        self.parts, self._camera, self._palette = parts, camera, palette
        self.region = region  # this camera's half of a side-by-side video
        self.label = str(parts[0].file.path)
        self.frame_count: int | None = sum(part.file.frame_count or 0 for part in parts) or None
        self.duration_s: float | None = sum(part.file.duration_s or 0 for part in parts) or None

    def read_frames(self, start_s: float = 0.0, from_key_frame: bool = False) -> Generator[Frame]:
        """With `from_key_frame`, start at the key frame before `start_s`, which is faster."""
        convert_frame = FrameConverter(self._camera, self._palette, self.region)
        errors = []
        time_offset_s, number_offset = 0.0, 0
        for part in self.parts:
            video, telemetry = part.file, part.telemetry
            time_s, number = 0.0, 0
            if part is self.parts[-1] or start_s < time_offset_s + (video.duration_s or 0):
                frames = video.decode_frames(start_s - time_offset_s, from_key_frame)
                try:
                    for time_s, number, decoded in frames:
                        yield convert_frame(
                            decoded,
                            time_offset_s + time_s,
                            number_offset + number,
                            telemetry.at(time_s) if telemetry else None,
                            video.path.name,
                        )
                except InputError as error:
                    errors.append(str(error))
            time_offset_s += max(video.duration_s or 0, time_s + 1 / video.fps)
            number_offset += max(video.frame_count or 0, number)
        if errors:
            raise InputError("; ".join(errors))

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        samples: list[Frame] = []
        max_time_s = (self.duration_s or math.inf) - _END_MARGIN_FRAMES / self.parts[-1].file.fps
        for time_s in times_s:
            frames = self.read_frames(min(time_s, max_time_s), from_key_frame=True)
            with suppress(InputError), closing(frames):
                samples += islice(frames, 1)
        return samples

    def compute_fingerprint(self) -> str:
        paths = (part.file.path for part in self.parts)
        return compute_fingerprint(paths, _FINGERPRINT_PROBE_COUNT)

    def iterate_prefix_fingerprints(self) -> Iterator[tuple[str, int]]:
        items = self.list_media()
        digests = iterate_prefix_fingerprints((i.path for i in items), _FINGERPRINT_PROBE_COUNT)
        return zip(digests, (item.first_frame for item in items), strict=True)

    def list_media(self) -> list[MediaItem]:
        items, first_frame = [], 1
        for video in (part.file for part in self.parts):
            fingerprint = partial(compute_fingerprint, [video.path], _FINGERPRINT_PROBE_COUNT)
            signature = partial(compute_video_signature, video)
            items.append(MediaItem(video.path, first_frame, fingerprint, signature))
            first_frame += video.frame_count or 0
        return items
