"""Finding the recordings on a memory card, or in any directory or file."""

from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.file_types import SortedFiles, sort_files
from warmtrace.footage.discovery.image_scanner import add_image_recordings
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.files import IMAGE_SUFFIXES
from warmtrace.footage.images.image_file import open_images
from warmtrace.footage.streams.url import is_stream_url, redact_url


def validate_card_path(card: str | Path) -> Path:
    """Refuse a stream URL, whose password would otherwise appear in "no such file"."""
    scheme, separator, remainder = str(card).replace("\\", "/").partition(":/")
    url = f"{scheme}://{remainder.lstrip('/')}"  # `Path` collapses the two slashes
    if separator and is_stream_url(url) and not Path(card).exists():
        raise InputError(f"{redact_url(url)}: give a stream with --thermal or --visible")
    return Path(card)


def list_card(card: Path, result: DiscoveryResult) -> SortedFiles:
    files = sort_files(card, result)
    is_unused_file = card.is_file() and not (files.videos or files.images or files.telemetry)
    if is_unused_file and not any(file.is_error for file in result.skipped if file.path == card):
        # A file that the user named is opened whatever its type, which reports what is wrong.
        if card.suffix.lower() in IMAGE_SUFFIXES:
            files.images = open_images(card)
        else:
            files.videos = [card]
    return files


def add_card_recordings(
    result: DiscoveryResult, files: SortedFiles, telemetry: Path | None, settings: Settings
) -> None:
    if files.videos:
        from warmtrace.footage.discovery.video_scanner import add_video_recordings

        add_video_recordings(result, files, telemetry, settings)
    add_image_recordings(result, files.images, telemetry, settings)


def scan_card(
    result: DiscoveryResult, card: Path, telemetry: Path | None, settings: Settings
) -> None:
    with result.catch_errors(card):
        error_count = len(result.errors)
        files = list_card(card, result)
        if not (files.videos or files.images) and len(result.errors) == error_count:
            raise InputError(f"{card}: contains no videos or images")
        add_card_recordings(result, files, telemetry, settings)
