"""Computing a video's signature from its packets, so that it does not depend on the container."""

import zlib
from collections.abc import Buffer, Sequence
from contextlib import suppress
from pathlib import Path

import av

from warmtrace.footage.identity import Signature, find_data_end
from warmtrace.footage.video.container import is_mp4, open_container
from warmtrace.footage.video.decoder import VideoFile
from warmtrace.footage.video.nal_units import SYNTAXES, iterate_nal_units

_MAX_CHECKSUM_COUNT = 256


def compute_video_signature(video: VideoFile) -> Signature:
    """An MP4 file is sampled through its index. Other containers are read in full."""
    if stream := video.recovered_stream:
        locations = [(packet.offset, packet.size) for packet in stream.packets]
        return _sample_packets(video.path, locations, stream.codec_name, is_truncated=True)
    with open_container(video.path) as container:
        track = container.streams.video[0]
        codec = track.codec_context
        if is_mp4(container) and len(track.index_entries) == track.frames:
            locations = [(entry.pos, entry.size) for entry in track.index_entries]
            return _sample_packets(video.path, locations, codec.name, is_truncated=False)
        has_length_prefixes = (codec.extradata or b"").startswith(b"\1")  # avcC or hvcC
        checksums = []
        with suppress(av.FFmpegError):  # decoding reports the damage
            for packet in container.demux(track):
                if packet.size:
                    checksums.append(_compute_checksum(packet, codec.name, has_length_prefixes))
    # The last packet is left out, since it may be incomplete.
    indices = _select_indices(max(len(checksums) - 1, min(len(checksums), 1)))
    return Signature(True, len(checksums), {index: checksums[index] for index in indices})


def _sample_packets(
    path: Path, locations: Sequence[tuple[int, int]], codec_name: str, is_truncated: bool
) -> Signature:
    """`locations` are the offset and size of each packet, which may lie past the end of `path`."""
    checksums = {}
    is_nal_stream = codec_name in SYNTAXES
    file_size = path.stat().st_size
    with path.open("rb") as file:
        data_end = find_data_end(file) if is_nal_stream else file_size
        count = sum(offset + size <= data_end for offset, size in locations)
        for index in _select_indices(count):
            offset, size = locations[index]
            file.seek(offset)
            checksums[index] = _compute_checksum(file.read(size), codec_name, True)
    is_truncated |= count < len(locations)
    return Signature(True, count, checksums, is_truncated, file_size if is_nal_stream else None)


def _select_indices(packet_count: int) -> list[int]:
    """Return multiples of a power of two, so that files of any two lengths share some indices."""
    exponent = (max(packet_count - 1, 0) // _MAX_CHECKSUM_COUNT).bit_length()
    return sorted({*range(0, packet_count, 1 << exponent), *(1 << n for n in range(exponent))})


def _compute_checksum(packet: Buffer, codec_name: str, has_length_prefixes: bool) -> int:
    """For H.264 and H.265 only the slices count, since muxers add and remove other units."""
    if (syntax := SYNTAXES.get(codec_name)) is None:
        return zlib.crc32(packet)
    checksum = 0
    for unit in iterate_nal_units(packet, has_length_prefixes):
        if syntax.get_type(unit) in syntax.slice_types:
            checksum = zlib.crc32(unit.rstrip(b"\0"), checksum)
    return checksum
