"""The annotated video of one recording."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from warmtrace.core.detections import Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.footage.files import ANNOTATED_VIDEO_COMMENT
from warmtrace.footage.source import Source
from warmtrace.results.ingest.annotation import Annotator

_PHOTO_DURATION_S = 1.0
_DEFAULT_FPS = 30.0
_MIN_INTERVAL_FRAMES = 0.25  # unsynchronized cameras give two pairs per frame; one is dropped


class AnnotatedVideoWriter:
    def __init__(self, path: Path, sources: dict[Camera, Source]) -> None:
        from warmtrace.footage.video.container import is_annotated
        from warmtrace.footage.video.writer import VideoWriter

        while path.exists() and not is_annotated(path):  # it may be the user's own footage
            path = path.with_suffix(".annotated.mp4")

        self._has_stills = all(source.has_stills for source in sources.values())
        frame_rates = [
            source.frame_count / source.duration_s
            for source in sources.values()
            if source.frame_count and source.duration_s
        ]
        self._fps = (
            1 / _PHOTO_DURATION_S if self._has_stills else max(frame_rates, default=_DEFAULT_FPS)
        )
        self._path = path
        self._temporary_path = path.with_name(f".{path.name}")  # unplayable until closed
        path.parent.mkdir(exist_ok=True)
        self._writer = VideoWriter(
            self._temporary_path, self._fps, fast_preset=True, comment=ANNOTATED_VIDEO_COMMENT
        )
        self._annotator = Annotator(sources)
        self._frame_count = 0
        self._last_time_s = -math.inf

    def write_frame(self, pair: FramePair, tracks: Sequence[Track]) -> None:
        image = self._annotator.draw_tracks(pair, tracks)
        time_s = self._frame_count * _PHOTO_DURATION_S if self._has_stills else pair.time_s
        if time_s - self._last_time_s > _MIN_INTERVAL_FRAMES / self._fps:
            self._writer.write_frame(image, time_s)
            self._frame_count, self._last_time_s = self._frame_count + 1, time_s

    def close(self) -> None:
        self._writer.close()
        if self._frame_count:
            os.replace(self._temporary_path, self._path)
        else:
            self._temporary_path.unlink(missing_ok=True)
