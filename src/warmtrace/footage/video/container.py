"""Opening a video file with FFmpeg."""

from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer

from warmtrace.core.errors import InputError
from warmtrace.footage.files import ANNOTATED_VIDEO_COMMENT, MAX_PIXELS, require_file

# Without a whitelist FFmpeg renders text as video, and follows playlists to other files and hosts.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,h264,hevc,mxf,ogg,nut,yuv4mpegpipe"
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
_MP4_FIRST_BOXES = (b"ftyp", b"mdat", b"wide", b"free")


class MissingIndexError(InputError):
    """An MP4 or MOV file has no usable `moov` box."""


def open_container(path: Path, probe_pixels: bool = False) -> InputContainer:
    """Return a container that has a decodable video stream, or raise InputError.

    FFmpeg decodes a key frame on opening, to learn its exact size. For an MP4 file, whose index has
    everything else, that cost is paid only with `probe_pixels`.
    """
    require_file(path)
    with path.open("rb") as file:
        has_mp4_header = file.read(8)[4:] in _MP4_FIRST_BOXES
    options = {"format_whitelist": _FORMATS, **DECODER_OPTIONS}
    if has_mp4_header and not probe_pixels:
        options["codec_whitelist"] = "none"  # applies only while opening
    try:
        container = av.open(str(path.absolute()), options=options)
    except av.FFmpegError:
        reason = "not a video or image in a known format"
    else:
        streams = container.streams.video
        has_video = bool(streams) and streams[0].codec_context is not None
        if has_video and (len(streams[0].index_entries) or not is_mp4(container)):
            return container
        has_audio_only = bool(container.streams.audio) and not streams
        container.close()
        reason = "contains no video that can be decoded"
        if has_audio_only:
            raise InputError(f"{path}: {reason}")
    if has_mp4_header:
        raise MissingIndexError(
            f"{path}: the recording was not finished or is cut off (it has no index)"
        )
    raise InputError(f"{path}: {reason}")


def is_mp4(container: InputContainer) -> bool:
    return container.format.name.startswith("mov")


def is_annotated(path: Path) -> bool:
    """Return whether `path` is a video written by `track --video`."""
    with suppress(InputError), open_container(path) as container:
        return container.metadata.get("comment") == ANNOTATED_VIDEO_COMMENT
    return False
