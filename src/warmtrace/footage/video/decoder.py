"""Decoding one video file, continuing past damage and reporting it at the end."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import av
from av.container import InputContainer

from warmtrace.core.errors import InputError
from warmtrace.core.types import ImageArray
from warmtrace.footage.files import require_size
from warmtrace.footage.video.container import DECODER_OPTIONS, MissingIndexError, open_container
from warmtrace.footage.video.conversion import convert_to_bgr

if TYPE_CHECKING:
    from warmtrace.footage.video.recovery import RecoveredStream

_DEFAULT_FPS = 30.0
_TIME_TOLERANCE_S = 1e-6
_MAX_FRAME_INTERVAL_S = 3600.0  # a longer step between timestamps is a clock reset
_MPEG_SEEK_MARGIN_S = 3.0  # MPEG streams have no index, so a seek lands after the key frame
# How far the last frame may be from the declared end, without the file counting as truncated
_INDEXED_END_MARGIN_FRAMES = 2.5
_UNINDEXED_END_MARGIN_FRAMES, _UNINDEXED_END_MARGIN_S = 2, 1.0


class DecodedFrame(NamedTuple):
    time_s: float
    number: int
    frame: av.VideoFrame


@dataclass(frozen=True)
class VideoFile:
    path: Path
    size: tuple[int, int]  # as stored, before any rotation
    fps: float
    frame_count: int | None
    duration_s: float | None
    creation_time: datetime | None = None
    recovered_stream: RecoveredStream | None = None  # replaces a missing index

    @classmethod
    def open(cls, path: Path, other_videos: Iterable[Path] = ()) -> VideoFile:
        """`other_videos` may supply the codec parameters if `path` is an unfinished MP4 file."""
        try:
            container = open_container(path, probe_pixels=True)
        except MissingIndexError as error:
            from warmtrace.footage.video.recovery import recover_stream

            if (recovered := recover_stream(path, other_videos)) is None:
                raise InputError(
                    f"{error}, and could not be recovered: put an intact video from the same "
                    "camera, with the same settings, in its folder"
                ) from error
            fps, count = recovered.fps or _DEFAULT_FPS, len(recovered.packets)
            return cls(path, recovered.size, fps, count, count / fps, recovered_stream=recovered)
        with container:
            stream = container.streams.video[0]
            size = stream.codec_context.width, stream.codec_context.height
            require_size(path, *size)
            fps = float(stream.average_rate or stream.guessed_rate or _DEFAULT_FPS)
            duration_s = _read_duration_s(container)
            frame_count = stream.frames or (round(duration_s * fps) if duration_s else None)
            creation_time = None
            with suppress(ValueError):
                creation_time = datetime.fromisoformat(container.metadata.get("creation_time", ""))
        return cls(path, size, fps, frame_count, duration_s, creation_time)

    def decode_frames(
        self, start_s: float = 0.0, from_key_frame: bool = False
    ) -> Generator[DecodedFrame]:
        """Yield the frames from `start_s`, then raise InputError if any part was unreadable.

        With `from_key_frame`, start at the key frame before `start_s`, which is faster.
        """
        if self.recovered_stream:
            frames = self._decode_recovered(self.recovered_stream, start_s)
        else:
            frames = self._decode_container(start_s)
        with closing(frames):
            for decoded in frames:
                if from_key_frame or decoded.time_s >= start_s - _TIME_TOLERANCE_S:
                    yield decoded

    def read_key_frame(self, position: float) -> ImageArray | None:
        """Return the BGR key frame before `position`, a fraction of the duration."""
        frames = self.decode_frames(position * (self.duration_s or 0), from_key_frame=True)
        with suppress(InputError), closing(frames):
            for decoded in frames:
                return convert_to_bgr(decoded.frame)
        return None

    def _decode_container(self, start_s: float) -> Generator[DecodedFrame]:
        with open_container(self.path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            stream.codec_context.options = dict(DECODER_OPTIONS)
            demuxer = _Demuxer(container)
            # A capture of a broadcast starts between key frames, which is not damage.
            decoder = _TolerantDecoder(stream.codec_context, has_started=bool(stream.frames))
            time_base_s = float(stream.time_base or 0)
            origin_s = (stream.start_time or 0) * time_base_s
            has_seeked = start_s > 0 and _seek_key_frame(container, start_s)
            time_s, number = -1 / self.fps, 0
            for frame in decoder.decode_packets(demuxer.read_packets()):
                pts_s = None if frame.pts is None else frame.pts * time_base_s - origin_s
                if pts_s is not None and (not number or 0 < pts_s - time_s < _MAX_FRAME_INTERVAL_S):
                    time_s = max(pts_s, 0.0)
                else:
                    time_s += 1 / self.fps
                    origin_s += 0 if pts_s is None else pts_s - time_s
                if (has_seeked and not number) or decoder.error_count:  # frames may be missing
                    number = max(number, round(time_s * self.fps))
                number += 1
                yield DecodedFrame(time_s, number, frame)
            if number == 0 and not has_seeked:
                raise InputError(f"{self.path}: no frame could be decoded; the video needs repair")
            if stream.frames and not has_seeked:
                is_truncated = demuxer.packet_count < stream.frames
                margin_s = _INDEXED_END_MARGIN_FRAMES / self.fps
            else:
                is_truncated = number > 0 and not demuxer.has_reached_end(_UNINDEXED_END_MARGIN_S)
                margin_s = _UNINDEXED_END_MARGIN_S + _UNINDEXED_END_MARGIN_FRAMES / self.fps
        if is_truncated and self.duration_s and time_s < self.duration_s - margin_s:
            raise InputError(
                f"{self.path}: the recording is cut off: only {time_s + 1 / self.fps:.1f} s "
                f"of {self.duration_s:.1f} s could be read"
            )
        if error_count := decoder.error_count + demuxer.has_failed:
            raise InputError(
                f"{self.path}: the video is damaged or cut off: {error_count} of its frames "
                "could not be read whole"
            )

    def _decode_recovered(self, stream: RecoveredStream, start_s: float) -> Generator[DecodedFrame]:
        """The timestamps were in the index, so frames are spaced evenly at `fps`."""
        last_index = min(max(int(start_s * self.fps), 0), len(stream.packets) - 1)
        start_index = next(i for i in range(last_index, -1, -1) if stream.packets[i].is_key_frame)
        decoder = _TolerantDecoder(stream.create_decoder(), has_started=True)
        frames = decoder.decode_packets(stream.read_packets(start_index))
        try:
            for index, frame in enumerate(frames, start_index):
                yield DecodedFrame(index / self.fps, index + 1, frame)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error
        raise InputError(
            f"{self.path}: the recording was not finished or is cut off (it has no index): "
            f"{self.duration_s:.1f} s were recovered and searched, and its end may be missing"
        )


class _Demuxer:
    """Reads the first video stream's packets, and tracks how far any stream has got."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self._end_s = 0.0
        self.packet_count = 0
        self.has_failed = False

    def read_packets(self) -> Iterator[av.Packet]:
        video = self._container.streams.video[0]
        # Without a frame count, only the other streams tell a longer audio track from truncation.
        streams = [video] if video.frames else [video, *self._container.streams.audio]
        try:
            for packet in self._container.demux(*streams):
                if packet.stream_index != video.index:
                    if packet.pts is not None:
                        self._end_s = max(self._end_s, float(packet.pts * packet.time_base))
                elif packet.size:
                    self.packet_count += 1
                    yield packet
        except av.FFmpegError:
            self.has_failed = True

    def has_reached_end(self, margin_s: float) -> bool:
        """Return whether an audio stream ran to within `margin_s` of the container's end."""
        end_time = (self._container.start_time or 0) + (self._container.duration or 0)
        return self._end_s > 0 and self._end_s >= end_time / av.time_base - margin_s


class _TolerantDecoder:
    """Decodes past corrupt packets, and counts those after the first good frame."""

    def __init__(self, codec: av.VideoCodecContext, has_started: bool) -> None:
        self._codec, self._has_started = codec, has_started
        self.error_count = 0

    def decode_packets(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        for packet in packets:
            yield from self._decode_packet(packet)
        yield from self._decode_packet(None)  # flush

    def _decode_packet(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self.error_count += self._has_started
            return
        for frame in frames:
            self.error_count += self._has_started and frame.is_corrupt
            self._has_started = True
            yield frame


def _read_duration_s(container: InputContainer) -> float | None:
    """Prefer the video stream's duration: the container's is that of its longest stream."""
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not container.duration:
        return None
    duration_s = container.duration / av.time_base
    # Matroska muxers write it as a tag, which a tool that shortens the file may leave stale.
    if tag := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", stream.metadata.get("DURATION", "")):
        duration_s = min(duration_s, 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]))
    return duration_s or None


def _seek_key_frame(container: InputContainer, time_s: float) -> bool:
    """Seek to the key frame before `time_s`, and return whether the position changed."""
    stream = container.streams.video[0]
    # AVI stores only the decoding order, and no presentation times.
    if stream.start_time is None or not stream.time_base or container.format.name == "avi":
        return False
    if container.format.name.startswith("mpeg"):
        time_s -= _MPEG_SEEK_MARGIN_S
    if time_s <= 0:
        return False
    try:
        container.seek(stream.start_time + int(time_s / stream.time_base), stream=stream)
    except av.FFmpegError:
        return False
    return True
