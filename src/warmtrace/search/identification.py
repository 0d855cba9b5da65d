"""Matching a discovered recording's files to known footage."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from warmtrace.core.frame import Camera
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.identity import FileSource
from warmtrace.footage.images.decoder import TruncatedImageError
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.source import Recording
from warmtrace.results.ingest.store import normalize_path
from warmtrace.search.media_index import MediaIndex
from warmtrace.storage.media import RunMedia
from warmtrace.telemetry.missing_fields import score_missing_fields


@dataclass(frozen=True)
class IdentifiedRecording:
    recording: Recording
    paths: dict[RunMedia, Path]  # of its readable media, in frame order

    def get_rank(self) -> tuple[int, int]:
        """Return a sort key that is lowest for the most frames, then the fullest telemetry."""
        frame_count = sum(item.frame_count for item in self.paths)
        return -frame_count, score_missing_fields(self.recording.first_pose)


def list_file_sources(recording: Recording) -> list[tuple[Camera, FileSource]]:
    """`recording` must not be live."""
    return [(camera, cast(FileSource, source)) for camera, source in recording.sources.items()]


def identify_recording(
    recording: Recording, index: MediaIndex, inputs: DiscoveryResult, failed_paths: Set[str]
) -> IdentifiedRecording:
    """Unreadable images are left out, and recorded in `inputs`. An unreadable video raises.

    An image in `failed_paths` is decoded first, so that it causes no new run while it still fails.
    """
    sources = list_file_sources(recording)
    paths: dict[RunMedia, Path] = {}
    for camera, source in sources:
        for position, item in enumerate(source.list_media()):
            if not isinstance(source, ImageSource):
                paths[index.identify_item(camera, item)] = item.path
                continue
            has_failed = bool(failed_paths) and normalize_path(item.path) in failed_paths
            with inputs.catch_errors(item.path):
                if has_failed or source.images[position].metadata is None:
                    try:
                        source.read_frame(position)
                    except TruncatedImageError:
                        paths[index.identify_item(camera, item)] = item.path
                        raise
                paths[index.identify_item(camera, item)] = item.path
    index.adopt_format_1_runs(sources, list(paths))
    return IdentifiedRecording(recording, paths)
