"""The ground position of each track in one frame pair."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.core.detections import Box, Track
from warmtrace.core.frame import FramePair
from warmtrace.core.pose import Pose
from warmtrace.locate.ground import Locator
from warmtrace.locate.position import Position


def get_ground_point(box: Box, pose: Pose | None) -> tuple[float, float]:
    """Return the box center in a nadir view, moving to the feet as the view becomes horizontal."""
    weight = math.cos(math.radians(pose.pitch_deg)) if pose and pose.pitch_deg is not None else 0
    return (box[0] + box[2]) / 2, (box[1] + box[3] + weight * (box[3] - box[1])) / 2


class TrackLocator:
    """For a caller's poses, which describe the thermal camera if there is one."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._thermal_pose: Pose | None = None
        self._thermal_size: tuple[int, int] | None = None

    def add_positions(self, pair: FramePair, tracks: list[Track]) -> list[Track]:
        if pair.thermal:
            self._thermal_pose, self._thermal_size = pair.thermal.pose, pair.thermal.size
        return [self._add_position(pair, track) for track in tracks]

    def _add_position(self, pair: FramePair, track: Track) -> Track:
        if pair.thermal and track.thermal_box:
            pose, size, box = pair.thermal.pose, pair.thermal.size, np.array([track.thermal_box])
        elif pair.visible and track.visible_box:
            pose, size, box = pair.visible.pose, pair.visible.size, np.array([track.visible_box])
            if pose and pair.rig and self._thermal_pose and self._thermal_size:
                pose = replace(pose, lens=self._thermal_pose.lens)
                size, box = self._thermal_size, pair.rig.boxes_to_thermal(box)
        else:
            return track
        position = self._locator.locate(pose, size, get_ground_point(tuple(box[0].tolist()), pose))
        if not isinstance(position, Position):
            return track
        return replace(
            track,
            latitude=position.latitude,
            longitude=position.longitude,
            error_m=position.error_m,
        )
