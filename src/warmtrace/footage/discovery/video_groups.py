"""Joining split video files into groups, and pairing thermal groups with visible ones."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from pathlib import Path

from warmtrace.core.frame import Camera
from warmtrace.core.pose import Pose
from warmtrace.footage.discovery.builder import select_first_pose
from warmtrace.footage.discovery.file_names import ParsedFileName
from warmtrace.footage.video.conversion import Region
from warmtrace.footage.video.source import VideoPart

_MAX_SPLIT_GAP_S = 1.5  # most timestamps have a resolution of 1 s
_MAX_PAIR_START_DIFFERENCE_S = 3.0
_PAIR_DURATION_TOLERANCE = 0.02  # relative
_NUMBERED_PART = re.compile(r"(dji_[0-9]{4}(?:_[a-z])?)[_-]([0-9]{3})")


@dataclass(eq=False)
class VideoGroup:
    """One camera's continuous recording, in one or more files."""

    camera: Camera
    parts: list[VideoPart]
    region: Region | None = None  # this camera's half of a side-by-side video
    log_warnings: list[str] = field(default_factory=list)  # about flight logs that were not used
    name: ParsedFileName = field(init=False)

    def __post_init__(self) -> None:
        self.name = ParsedFileName.parse(self.path)

    @property
    def path(self) -> Path:
        return self.parts[0].file.path

    @property
    def duration_s(self) -> float:
        return sum(part.file.duration_s or 0 for part in self.parts)

    def get_first_pose(self) -> Pose | None:
        telemetries = (part.telemetry for part in self.parts if part.telemetry)
        return select_first_pose([telemetry.get_first_pose() for telemetry in telemetries])


def join_split_files(groups: list[VideoGroup]) -> list[VideoGroup]:
    """Join files that a camera split at its size limit. `groups` are single files in name order."""
    joined: list[VideoGroup] = []
    last_by_stream: dict[object, VideoGroup] = {}
    for group in groups:
        stream_key = (
            *(group.path.parent, group.camera, group.name.is_zoom, group.name.is_screen_recording),
            *(group.parts[0].file.size, bool(group.region)),
        )
        previous = last_by_stream.get(stream_key)
        if previous and _is_continuation(previous.parts[-1], group.parts[0]):
            previous.parts += group.parts
        else:
            last_by_stream[stream_key] = group
            joined.append(group)
    return joined


def _is_continuation(previous: VideoPart, following: VideoPart) -> bool:
    duration_s = previous.file.duration_s or 0
    if difference_s := _compute_start_difference_s(previous, following):
        return difference_s > duration_s / 2 and abs(difference_s - duration_s) <= _MAX_SPLIT_GAP_S
    first, second = (
        _NUMBERED_PART.fullmatch(part.file.path.stem.casefold()) for part in (previous, following)
    )
    return bool(first and second and first[1] == second[1] and int(second[2]) == int(first[2]) + 1)


def _compute_start_difference_s(first: VideoPart, second: VideoPart) -> float | None:
    """Use the best time source that both have. Sources differ in time zone, so are not mixed."""
    for a, b in zip(_get_start_times(first), _get_start_times(second), strict=True):
        if a and b and (a.tzinfo is None) == (b.tzinfo is None):
            return (b - a).total_seconds()
    return None


def _get_start_times(part: VideoPart) -> tuple[datetime | None, ...]:
    """Return the start time by telemetry, file name and container, most reliable first."""
    pose = part.telemetry.at(0.0) if part.telemetry else None
    name = ParsedFileName.parse(part.file.path)
    return pose.clock if pose else None, name.timestamp, part.file.creation_time


def pair_video_groups(
    groups: list[VideoGroup],
) -> list[tuple[VideoGroup | None, VideoGroup | None]]:
    """Return (thermal, visible) pairs with each group once. Wide-angle is preferred to zoom."""
    by_directory: dict[tuple[str, ...], dict[Camera, list[VideoGroup]]] = {}
    for group in groups:
        cameras = by_directory.setdefault(group.name.directory_key, {"thermal": [], "visible": []})
        cameras[group.camera].append(group)
    partners: dict[VideoGroup, VideoGroup] = {}
    for cameras in by_directory.values():
        is_only_candidate = len(cameras["thermal"]) == len(cameras["visible"]) == 1
        candidates = [
            (cost, thermal, visible)
            for thermal, visible in product(cameras["thermal"], cameras["visible"])
            if (cost := _compute_pairing_cost(thermal, visible, is_only_candidate)) is not None
        ]
        for _, thermal, visible in sorted(candidates, key=lambda candidate: candidate[0]):
            if thermal not in partners and visible not in partners:
                partners[thermal], partners[visible] = visible, thermal
    return [
        (group, partners.get(group)) if group.camera == "thermal" else (None, group)
        for group in groups
        if group.camera == "thermal" or group not in partners
    ]


def _compute_pairing_cost(
    thermal: VideoGroup, visible: VideoGroup, is_only_candidate: bool
) -> tuple[bool, int, float] | None:
    """Return a sort key that is lower for likelier pairs, or None for an impossible pair."""
    if thermal.region or visible.region:
        return (False, 0, 0.0) if thermal.path == visible.path else None
    thermal_number, visible_number = thermal.name.sequence_number, visible.name.sequence_number
    is_consecutive = bool(visible_number and thermal_number == visible_number + 1)
    difference_s = _compute_start_difference_s(thermal.parts[0], visible.parts[0])
    has_same_start = difference_s is not None and abs(difference_s) <= _MAX_PAIR_START_DIFFERENCE_S
    has_same_duration = math.isclose(
        thermal.duration_s, visible.duration_s, rel_tol=_PAIR_DURATION_TOLERANCE
    )
    if thermal.name.pair_key == visible.name.pair_key:
        rank = 0
    elif has_same_start and thermal_number == visible_number:  # numbers repeat in a directory
        rank = 1
    elif has_same_start and has_same_duration:
        rank = 2
    elif difference_s is None and has_same_duration and (is_only_candidate or is_consecutive):
        rank = 3
    else:
        return None
    return visible.name.is_zoom, rank, abs(difference_s or 0)
