"""Grouping a card's videos and telemetry into recordings."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from warmtrace.core.settings import Settings
from warmtrace.footage.discovery.builder import add_recording
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.discovery.file_types import SortedFiles, is_flight_log
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.discovery.video_groups import (
    VideoGroup,
    join_split_files,
    pair_video_groups,
)
from warmtrace.footage.discovery.video_loader import VideoLoader
from warmtrace.telemetry.missing_fields import score_missing_fields


def add_video_recordings(
    result: DiscoveryResult, files: SortedFiles, telemetry: Path | None, settings: Settings
) -> None:
    """`telemetry` is the file that the user named, if any."""
    loader = VideoLoader(result, settings)
    groups = []
    for path in files.videos:
        with result.catch_errors(path):
            groups += loader.open_video(path, ParsedFileName.parse(path).camera, files.videos)
    pairs = pair_video_groups(join_split_files(_drop_screen_recordings(groups, result)))
    card_telemetry = [path for path in files.telemetry if path.suffix.lower() != ".srt"]
    list_logs = cache(lambda: list(filter(is_flight_log, card_telemetry)))
    telemetry_key = telemetry and ParsedFileName.parse(telemetry).pair_key
    is_for_all = telemetry is not None and (len(pairs) == 1 or is_flight_log(telemetry))
    for thermal, visible in pairs:
        cameras = [group for group in (thermal, visible) if group]
        keys = {group.name.pair_key for group in cameras}
        sidecars = [
            path
            for path in card_telemetry
            if path.parent == cameras[0].path.parent and ParsedFileName.parse(path).pair_key in keys
        ]
        with result.catch_errors(cameras[0].path):
            for group in cameras:
                if telemetry and (is_for_all or telemetry_key in keys):
                    loader.attach_telemetry(group, telemetry)
                elif sidecars and not any(part.telemetry for part in group.parts):
                    loader.attach_telemetry(group, sidecars[0])
                elif card_telemetry and score_missing_fields(group.get_first_pose()):
                    loader.match_flight_logs(group, list_logs())
            if thermal and visible:
                loader.share_subtitles(thermal, visible)
            add_recording(result, thermal, visible, settings)
    if telemetry and not is_for_all and all(telemetry_key != g.name.pair_key for g in groups):
        reason = "not used: it is not a readable flight log, and no video has its name"
        result.reject_file(telemetry, reason)


def _drop_screen_recordings(
    groups: Sequence[VideoGroup], result: DiscoveryResult
) -> list[VideoGroup]:
    """A controller's screen recording is redundant if its cameras' own files are present."""

    def get_key(group: VideoGroup) -> object:
        return group.name.directory_key, group.name.pair_key, group.camera

    camera_keys = {get_key(group) for group in groups if not group.name.is_screen_recording}
    screens = [group for group in groups if group.name.is_screen_recording]
    needed_paths = {group.path for group in screens if get_key(group) not in camera_keys}
    redundant_paths = {group.path for group in screens} - needed_paths
    for path in sorted(redundant_paths):
        result.skip_file(path, "the controller's view of footage that is searched")
    return [group for group in groups if group.path not in redundant_paths]
