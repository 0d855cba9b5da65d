"""An entry's location, from those of its tracks."""

from collections.abc import Sequence
from dataclasses import replace

from warmtrace.locate.position import Position, combine_positions, compute_distance_m
from warmtrace.storage.annotations import ManualPosition
from warmtrace.storage.positions import Location
from warmtrace.storage.tracks import TrackRecord


def locate_person(tracks: Sequence[TrackRecord], manual: ManualPosition | None) -> Location:
    """Return the entry's location. A `manual` position overrides those of `tracks`.

    A track that was merged from a rejected entry does not move the position, but the error radius
    grows to include it.
    """
    trusted = [track for track in tracks if not track.was_rejected]
    location = _combine_locations(trusted) or _combine_locations(tracks)
    location = location or max(tracks, key=lambda track: track.score).location
    if manual is not None:
        position = Position(
            latitude=manual.latitude,
            longitude=manual.longitude,
            error_m=manual.error_m,
            shared_m=manual.error_m,
            independent_m=0.0,
            assumption="the position that a reviewer set by hand",
        )
        return Location(position, "", location.drone)
    if location.position is None or len(trusted) == len(tracks):
        return location
    others = [t.location.position for t in tracks if t.was_rejected and t.location.position]
    return replace(location, position=_enclose_positions(location.position, others))


def _combine_locations(tracks: Sequence[TrackRecord]) -> Location | None:
    located = [(track, track.location.position) for track in tracks if track.location.position]
    if len(located) < 2:
        return located[0][0].location if located else None
    has_clocks = all(track.last_clock for track, _ in located)
    located.sort(
        key=lambda item: (has_clocks and item[0].last_clock, item[0].order[0], item[0].last_s)
    )
    last_track, last_position = located[-1]
    has_moved = any(
        track.location.path
        or compute_distance_m(position, last_position) > position.error_m + last_position.error_m
        for track, position in located
    )
    if not has_moved:
        positions = [position for _, position in located]
        mean_position = _enclose_positions(combine_positions(positions), positions)
        return replace(last_track.location, position=mean_position)
    # The mean of two distinct positions is one where nobody was, so the last one is used.
    path = [
        point
        for track, position in located
        for point in track.location.path or [(position.latitude, position.longitude)]
    ]
    return replace(last_track.location, path=tuple(path))


def _enclose_positions(position: Position, others: Sequence[Position]) -> Position:
    """Return `position` with an error radius that reaches each of `others`."""
    distance_m = max((compute_distance_m(position, other) for other in others), default=0.0)
    if distance_m <= position.error_m:
        return position
    shared_m = (distance_m**2 - position.independent_m**2) ** 0.5
    return replace(position, error_m=distance_m, shared_m=shared_m)
