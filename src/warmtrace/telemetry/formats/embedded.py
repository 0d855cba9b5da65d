"""A video file's telemetry track, duration and creation time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import av

from warmtrace.core.errors import InputError
from warmtrace.telemetry.formats.klv import read_packets
from warmtrace.telemetry.formats.srt import read_cues
from warmtrace.telemetry.series import Telemetry


def read_embedded(path: Path) -> Telemetry | None:
    """Return None if the video has neither a subtitle track nor KLV."""
    with _open_container(path) as container:
        for stream in container.streams.data:
            if stream.name == "klv":
                return read_packets(_iter_packets(container, stream), str(path))
        for stream in container.streams.subtitles:
            prefix_length = 2 if stream.name == "mov_text" else 0  # the text's length
            cues = (
                (time_s, data[prefix_length:].decode(errors="replace") + "\n")
                for time_s, data in _iter_packets(container, stream)
                if time_s is not None and data[prefix_length:]
            )
            return read_cues(cues, str(path))
    return None


def read_duration_and_creation_time(path: Path) -> tuple[float, datetime | None]:
    with _open_container(path) as container:
        creation_time = None
        with suppress(ValueError):
            creation_time = datetime.fromisoformat(container.metadata.get("creation_time", ""))
        return (container.duration or 0) / av.time_base, creation_time


@contextmanager
def _open_container(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video or any known telemetry: {error.strerror}") from error


def _iter_packets(container: Any, selected: Any) -> Iterator[tuple[float | None, bytes]]:
    """Yield packets with times relative to the video's first frame."""
    start_s = 0.0
    for video in container.streams.video[:1]:
        start_s = float((video.start_time or 0) * video.time_base)
    for stream in container.streams:
        if stream.index != selected.index:
            stream.discard = av.stream.Discard.all  # so that gigabytes of video are not read
    # The video decoder reports corruption. The packets before it are valid.
    with suppress(av.FFmpegError):
        for packet in container.demux(selected):
            time_s = None if packet.pts is None else float(packet.pts * packet.time_base) - start_s
            yield time_s, bytes(packet)
