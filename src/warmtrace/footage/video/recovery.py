"""Reading an MP4 file that has no `moov` box, as a crash or an interrupted copy leaves it.

The packet index is rebuilt in memory, and the file is never modified. The codec parameters come
from the stream itself, or else from an intact video of the same camera.
"""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.files import VIDEO_SUFFIXES
from warmtrace.footage.identity import find_data_end
from warmtrace.footage.video.container import DECODER_OPTIONS, open_container
from warmtrace.footage.video.conversion import convert_to_bgr
from warmtrace.footage.video.mdat_scan import PacketLocation, scan_packets
from warmtrace.footage.video.nal_units import START_CODE, SYNTAXES, iterate_nal_units

_PROBE_PACKET_COUNT = 8
_PROBE_TAIL_BYTES = 16
_MAX_REFERENCE_COUNT = 64


@dataclass(frozen=True)
class RecoveredStream:
    path: Path
    codec_name: str
    packets: tuple[PacketLocation, ...]
    extradata: bytes | None = None  # None if the parameter sets are in the packets
    fps: float | None = None
    size: tuple[int, int] = (0, 0)

    def create_decoder(self) -> av.VideoCodecContext:
        decoder = av.CodecContext.create(self.codec_name, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.options = dict(DECODER_OPTIONS)
        decoder.thread_count = 1
        if self.extradata:
            decoder.extradata = self.extradata
        return decoder

    def read_packets(self, start_index: int = 0) -> Iterator[av.Packet]:
        with self.path.open("rb") as file:
            for offset, size, _ in self.packets[start_index:]:
                file.seek(offset)
                data = file.read(size)
                if self.extradata is None:  # the decoder then expects Annex B
                    data = b"".join(START_CODE + unit for unit in iterate_nal_units(data, True))
                yield av.Packet(data)


def recover_stream(path: Path, other_videos: Iterable[Path] = ()) -> RecoveredStream | None:
    """Return the index of `path` and parameters that decode it, or None if there are none.

    The videos in its directory, and `other_videos`, are tried as sources of the parameters.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for syntax in SYNTAXES.values():
            packets = scan_packets(data, find_data_end(file), syntax)
            if not (first_packets := tuple(islice(packets, _PROBE_PACKET_COUNT))):
                continue
            stream = RecoveredStream(path, syntax.codec_name, first_packets)
            if configured := _find_parameters(stream, other_videos):
                return replace(configured, packets=(*first_packets, *packets))
    return None


def _find_parameters(
    stream: RecoveredStream, other_videos: Iterable[Path]
) -> RecoveredStream | None:
    in_band = _probe_decoding(stream)
    if in_band and in_band.fps:
        return in_band
    tried: set[bytes | None] = {None}
    for path in _rank_references(stream.path, other_videos):
        with suppress(InputError), open_container(path) as container:
            reference = container.streams.video[0]
            codec = reference.codec_context
            if codec.name != stream.codec_name or codec.extradata in tried:
                continue
            tried.add(codec.extradata)
            fps = float(reference.average_rate or 0) or None
            if configured := _probe_decoding(replace(stream, extradata=codec.extradata, fps=fps)):
                return configured
    return in_band


def _rank_references(path: Path, other_videos: Iterable[Path]) -> list[Path]:
    """Return candidate videos, those of the same camera and nearest in name order first."""
    siblings = (other for other in path.parent.iterdir() if other.suffix.lower() in VIDEO_SUFFIXES)
    paths = sorted({path, *siblings, *other_videos})
    positions = {other: position for position, other in enumerate(paths)}
    camera = ParsedFileName.parse(path).camera

    def get_rank(other: Path) -> tuple[bool, bool, int]:
        distance = abs(positions[other] - positions[path])
        return ParsedFileName.parse(other).camera != camera, other.parent != path.parent, distance

    return sorted(paths, key=get_rank)[1 : _MAX_REFERENCE_COUNT + 1]  # the first is `path`


def _probe_decoding(stream: RecoveredStream) -> RecoveredStream | None:
    """Return `stream` with its size and frame rate if its parameters fit its packets."""
    packets = [bytes(packet) for packet in stream.read_packets()]
    decoder = stream.create_decoder()
    if not (frames := _decode_strictly(decoder, packets)):
        return None
    # With the parameters of a smaller video, a decoder can finish a frame early with no error.
    # It then never reads the end of the last slice, so changing those bytes has no effect.
    syntax = SYNTAXES[stream.codec_name]
    units = iterate_nal_units(packets[0], has_length_prefixes=stream.extradata is not None)
    last_slice = [unit for unit in units if syntax.get_type(unit) in syntax.slice_types][-1]
    tail = last_slice.rstrip(b"\0\3")[-_PROBE_TAIL_BYTES:]  # without cabac_zero_words
    before, _, after = packets[0].rpartition(tail)
    original, altered = (
        _decode_strictly(stream.create_decoder(), [before + middle + after])
        for middle in (tail, bytes(byte ^ 0x55 for byte in tail))
    )
    if (
        original
        and altered
        and np.array_equal(convert_to_bgr(original[0]), convert_to_bgr(altered[0]))
    ):
        return None
    fps = stream.fps or float(decoder.framerate or 0) or None
    return replace(stream, size=(frames[0].width, frames[0].height), fps=fps)


def _decode_strictly(decoder: av.VideoCodecContext, packets: list[bytes]) -> list[av.VideoFrame]:
    """Return no frames if there is any error."""
    decoder.options["err_detect"] = "explode+bitstream+buffer+careful+aggressive"
    try:
        frames = [frame for data in packets for frame in decoder.decode(av.Packet(data))]
        frames += decoder.decode(None)
    except av.FFmpegError:
        return []
    return [] if any(frame.is_corrupt for frame in frames) else frames
