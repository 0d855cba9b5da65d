"""A track's position, and its path if it moves, from its fixes."""

import math
from dataclasses import replace

import numpy as np

from warmtrace.locate.ground import Locator
from warmtrace.locate.ground_model import GroundModel
from warmtrace.locate.plane_fit import get_camera_height_m
from warmtrace.locate.position import Position, combine_positions
from warmtrace.locate.triangulation import (
    SightLines,
    is_moving,
    to_complex_meters,
    triangulate_ground,
)
from warmtrace.storage.positions import Fix, Location

_TRIANGULATED_ASSUMPTION = "triangulated from the views of this person"
_MAX_COMBINED_VIEWS = 6
_VELOCITY_WINDOW_S = 6.0  # speed and heading are those at the end of the track
_MIN_SPEED_M_S = 0.3
_MAX_PATH_POINTS = 200
_MAX_PATH_STD_RATIO = 4.0  # fixes on a much less accurate ground model would add false motion
_DEGREE_DECIMALS = 7


def estimate_location(timed_fixes: list[tuple[float, Fix]]) -> Location:
    """`timed_fixes` are a track's times and fixes, in order."""
    if not timed_fixes:
        return Location()
    drone = next((fix.drone for _, fix in reversed(timed_fixes) if fix.drone), None)
    located = [
        (t, fix, fix.position, fix.drone) for t, fix in timed_fixes if fix.position and fix.drone
    ]
    if not located:
        return Location(None, timed_fixes[-1][1].reason, drone)
    times_s, fixes, positions, cameras = map(list, zip(*located, strict=True))
    if len(fixes) == 1:
        return Location(positions[0], "", drone)

    lines = SightLines.from_positions(
        times_s, positions, cameras, _get_camera_heights_m(fixes), [f.yaw_deg or 0 for f in fixes]
    )
    planes = [fix.view.pose.ground for fix in fixes if fix.view and fix.view.pose.ground]
    yaw_error_deg = float(np.median([plane.yaw_error_deg for plane in planes])) if planes else None
    if is_moving(lines, yaw_error_deg):
        return _estimate_motion(lines, positions, drone)
    return Location(combine_positions(_triangulate_views(lines, fixes) or positions), "", drone)


def _get_camera_heights_m(fixes: list[Fix]) -> list[float] | None:
    """Return None unless every fix has a height on one vertical scale."""
    poses = [fix.view.pose for fix in fixes if fix.view]
    heights_m = [height for pose in poses if (height := get_camera_height_m(pose)) is not None]
    has_one_scale = len({pose.height_m is None for pose in poses}) == 1
    return heights_m if has_one_scale and len(heights_m) == len(fixes) else None


def _triangulate_views(lines: SightLines, fixes: list[Fix]) -> list[Position]:
    """Locate some of the views on the triangulated level. Empty if there is too little parallax."""
    if _get_camera_heights_m(fixes) is None:
        return []
    is_on_plane = any(
        fix.view and fix.view.pose.ground and fix.position and fix.position.ground_m is None
        for fix in fixes
    )
    if (level := triangulate_ground(lines, is_on_plane)) is None:
        return []
    locator, positions = Locator(), []
    for index in _sample_indices(len(fixes), _MAX_COMBINED_VIEWS):
        view, original = fixes[index].view, fixes[index].position
        assert view is not None and original is not None
        depth_m = float(lines.camera_heights_m[index]) - level.height_m
        model = GroundModel(_TRIANGULATED_ASSUMPTION, depth_m, level.std_m)
        position = locator.locate_on_model(view.pose, view.size, view.pixel, model)
        if isinstance(position, Position):
            positions.append(replace(position, ground_m=original.ground_m))
    return positions


def _estimate_motion(
    lines: SightLines, positions: list[Position], drone: tuple[float, float] | None
) -> Location:
    stds_m = np.array([position.height_std_m or 0 for position in positions])
    is_kept = stds_m <= _MAX_PATH_STD_RATIO * np.sort(stds_m)[1]
    is_kept[-1] = True
    times_s = lines.times_s[is_kept]
    coordinates = np.array([(p.latitude, p.longitude) for p in positions])[is_kept]
    points_m = to_complex_meters(tuple(coordinates[0]), coordinates)
    is_recent = times_s >= min(times_s[-1] - _VELOCITY_WINDOW_S, times_s[-2])
    velocity = np.polyfit(times_s[is_recent] - times_s[-1], points_m[is_recent], 1)[0]
    is_walking = abs(velocity) >= _MIN_SPEED_M_S
    path = coordinates[_sample_indices(len(coordinates), _MAX_PATH_POINTS)]
    return Location(
        positions[-1],
        "",
        drone,
        tuple(map(tuple, path.round(_DEGREE_DECIMALS).tolist())),
        round(float(abs(velocity)), 2) if is_walking else 0.0,
        round(math.degrees(np.angle(velocity))) % 360 if is_walking else None,
    )


def _sample_indices(count: int, max_count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int).tolist()
