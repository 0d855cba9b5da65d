"""Sorting a card's files into videos, images, telemetry and files to skip."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.discovery.walker import list_files
from warmtrace.footage.files import (
    DATABASE_FILE_NAME,
    DNG_SUFFIX,
    HEIF_SUFFIXES,
    IMAGE_SUFFIXES,
    JPEG_SUFFIXES,
    PROXY_VIDEO_SUFFIXES,
    TIFF_SUFFIXES,
    VIDEO_SUFFIXES,
)
from warmtrace.footage.images.image_file import ImageFile, open_images_leniently
from warmtrace.telemetry.read import TELEMETRY_SUFFIXES, read_telemetry

_UNSUPPORTED_PHOTO_SUFFIXES = {
    *(".irg", ".is2", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2", ".gpr", ".iiq"),
    *(".3fr", ".raw", ".avif", ".jxl", ".jp2", ".gif", ".exr", ".insp"),
}
_RADIOMETRIC_VIDEO_SUFFIXES = {".seq", ".csq", ".fff", ".ats", ".tmc", ".tfc", ".ravi"}
_UNSUPPORTED_VIDEO_SUFFIXES = {".insv", ".osv", ".360", ".braw", ".r3d", ".mjpg", ".mjpeg", ".dav"}
_UNSUPPORTED_REASONS = {
    suffix: f"this format cannot be read: export it as {target} with the maker's software"
    for suffixes, target in (
        (_UNSUPPORTED_PHOTO_SUFFIXES, "JPEG or TIFF"),
        (_RADIOMETRIC_VIDEO_SUFFIXES, "16-bit TIFF"),
        (_UNSUPPORTED_VIDEO_SUFFIXES, "MP4"),
    )
    for suffix in suffixes
}
_THUMBNAIL_SUFFIXES = {".thm", ".scr"}
_AUDIO_SUFFIXES = {".m4a", ".aac"}  # their content looks like MP4 video
_THUMBNAIL_DIRECTORY = re.compile(r"thm|thumbs?|thumbnails?|thmbnl", re.IGNORECASE)
_PROXY_DIRECTORY = re.compile(r"prox(y|ies)", re.IGNORECASE)
# "lrf" is not here: in a photo's name it stands for the laser rangefinder.
_PREVIEW_MARKER = re.compile(r"(^|[ _.-])(thumb|thumbnail|proxy)($|[ _.-])")
_PROXY_MARKER = re.compile(r"(^|[ _.-])(lrv|lrf)($|[ _.-])")
_GOPRO_PREFIX = re.compile(r"^g[hlx](?=[0-9]{6}$)")


@dataclass
class SortedFiles:
    videos: list[Path] = field(default_factory=list)
    images: list[ImageFile] = field(default_factory=list)
    telemetry: list[Path] = field(default_factory=list)


def sort_files(root: Path, result: DiscoveryResult, include_geotiffs: bool = False) -> SortedFiles:
    """Every file under `root` is either returned or recorded in `result`, with the reason."""
    files, unsupported = SortedFiles(), []
    for path in list_files(root, result):
        suffix = path.suffix.lower()
        with result.catch_errors(path):
            is_in_cache = _THUMBNAIL_DIRECTORY.fullmatch(path.parent.name) and path.parent != root
            if suffix in _THUMBNAIL_SUFFIXES or (is_in_cache and suffix in IMAGE_SUFFIXES):
                result.skip_file(path, "a thumbnail")
            elif suffix in TELEMETRY_SUFFIXES:
                files.telemetry.append(path)
                result.skip_file(path, "not the telemetry of any footage here")  # unless it is used
            elif suffix in _UNSUPPORTED_REASONS:
                unsupported.append(path)
            elif suffix in VIDEO_SUFFIXES and _is_search_output(path):
                result.skip_file(path, "an annotated video from a search")
            elif (media_suffix := _guess_media_suffix(path)) in VIDEO_SUFFIXES:
                files.videos.append(path)
            elif media_suffix in IMAGE_SUFFIXES:
                images = open_images_leniently(path)
                if images[0].metadata and images[0].metadata.is_geotiff and not include_geotiffs:
                    result.skip_file(path, "a terrain model or map (GeoTIFF)")
                else:
                    files.images += images
            else:
                result.skip_file(path, "not footage or telemetry")
    duplicates = _find_previews(files) | _find_alternate_formats(files.images, unsupported)
    for path, reason in duplicates.items():
        result.skip_file(path, reason)
    for path in unsupported:
        if path not in duplicates:
            result.reject_file(path, _UNSUPPORTED_REASONS[path.suffix.lower()])
    files.videos = [path for path in files.videos if path not in duplicates]
    files.images = [image for image in files.images if image.path not in duplicates]
    return files


def _is_search_output(video: Path) -> bool:
    if not (video.parent.parent / DATABASE_FILE_NAME).is_file():
        return False
    from warmtrace.footage.video.container import is_annotated

    return is_annotated(video)


def _guess_media_suffix(path: Path) -> str | None:
    """Use the content if the suffix is unknown, as after file recovery or a partial download."""
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES or suffix in IMAGE_SUFFIXES:
        return suffix
    if suffix in _AUDIO_SUFFIXES or not path.is_file():
        return None
    with path.open("rb") as file:
        magic = file.read(12)
    if magic.startswith(b"\xff\xd8\xff"):
        return ".jpg"
    if magic[4:8] == b"ftyp":
        return ".heic" if magic[8:] in (b"heic", b"heix", b"mif1") else ".mp4"
    return None


def _find_previews(files: SortedFiles) -> dict[Path, str]:
    """Return low-resolution copies whose original is present. Without one, they are searched."""
    previews, originals = {}, set()
    videos = set(files.videos)
    for path in (*files.videos, *(image.path for image in files.images)):
        stem = path.stem.casefold()
        base = _PREVIEW_MARKER.sub("", _PROXY_MARKER.sub("", stem) if path in videos else stem)
        is_in_proxy_directory = _PROXY_DIRECTORY.fullmatch(path.parent.name)
        directory = path.parent.parent if is_in_proxy_directory else path.parent
        key = directory, _GOPRO_PREFIX.sub("", base)
        if base != stem or is_in_proxy_directory or path.suffix.lower() in PROXY_VIDEO_SUFFIXES:
            previews[path] = key
        else:
            originals.add(key)
    reason = "a low-resolution copy of a file that is searched"
    return {path: reason for path, key in previews.items() if key in originals}


def _find_alternate_formats(
    images: Sequence[ImageFile], unsupported: Sequence[Path]
) -> dict[Path, str]:
    """Return photos that the camera also saved as JPEG, which has the fullest tags."""
    jpeg_stems = {
        image.path.with_suffix("")
        for image in images
        if image.metadata and image.path.suffix.lower() in JPEG_SUFFIXES
    }
    multipage = {
        image.path
        for image in images
        if image.metadata and image.metadata.page and image.metadata.page.index
    }
    suffixes = {DNG_SUFFIX, *TIFF_SUFFIXES, *HEIF_SUFFIXES}
    candidates = [image.path for image in images if image.path.suffix.lower() in suffixes]
    candidates += [
        path for path in unsupported if path.suffix.lower() in _UNSUPPORTED_PHOTO_SUFFIXES
    ]
    return {
        path: "another format of a JPEG photo that is searched"
        for path in candidates
        if path.with_suffix("") in jpeg_stems and path not in multipage
    }


def is_flight_log(path: Path) -> bool:
    """A flight log has its own clock, so it can be matched to any video that it covers."""
    try:
        return read_telemetry(path).is_log
    except Exception:  # cards contain unrelated .csv and .bin files
        return False
