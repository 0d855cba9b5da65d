"""File types, limits and checks shared by the video and image readers."""

import re
import stat
from pathlib import Path

from warmtrace.core.errors import InputError

JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}
TIFF_SUFFIXES = {".tif", ".tiff"}
HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
DNG_SUFFIX = ".dng"
IMAGE_SUFFIXES = {
    *(JPEG_SUFFIXES | TIFF_SUFFIXES | HEIF_SUFFIXES),
    *(DNG_SUFFIX, ".png", ".bmp", ".webp", ".pgm", ".ppm"),
}
PROXY_VIDEO_SUFFIXES = {".lrf", ".lrv"}
VIDEO_SUFFIXES = {
    *(".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".mxf", ".y4m"),
    *(".h264", ".264", ".h265", ".265", ".hevc", *PROXY_VIDEO_SUFFIXES),
}
# Outputs in a results directory, which a later search must not treat as footage.
DATABASE_FILE_NAME = "search.sqlite"
LIVE_IMAGE_NAME = "live.jpg"
LABELS_DIRECTORY_NAME = "labels"
ANNOTATED_VIDEO_COMMENT = "annotated by warmtrace"  # the container's comment tag

MAX_PIXELS = 100_000_000
MAX_THERMAL_PIXELS = 1920 * 1080  # no thermal camera records larger images
_DIGITS = re.compile(r"([0-9]+)")


def require_file(path: Path) -> None:
    """Raise InputError unless `path` is a readable, non-empty regular file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a file")
        path.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or directory") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if status.st_size == 0:
        raise InputError(f"{path}: the file is empty")


def require_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def get_natural_sort_key(path: Path) -> list[str | int]:
    """Return a key that sorts frame2 before frame10."""
    tokens = _DIGITS.split(str(path).casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
