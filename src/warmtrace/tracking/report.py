"""From the tracker's state to the public `Track` records of one frame pair."""

from collections.abc import Iterable

from warmtrace.core.detections import Box, Track
from warmtrace.core.frame import Camera
from warmtrace.tracking.camera_input import CameraInput
from warmtrace.tracking.tracker import Tracker
from warmtrace.tracking.tracklet import Lifecycle, Tracklet

_MAX_COASTING_S = 2.5  # a prediction older than this is not reported


def report_tracks(tracker: Tracker, sources: list[CameraInput], time_s: float) -> list[Track]:
    """Return the withdrawn tracks, then those in view, and those whose score has changed."""
    tracks = report_changes(tracker.pop_ended())
    if not tracker.tracklets:
        return tracks
    boxes_by_row: dict[Camera, dict[int, Box]] = {"thermal": {}, "visible": {}}
    for source in sources:
        width, height = map(float, source.frame.size)
        for row, (left, top, right, bottom) in enumerate(tracker.get_boxes(source).tolist()):
            if 0 <= left + right <= 2 * width and 0 <= top + bottom <= 2 * height:
                box = max(left, 0.0), max(top, 0.0), min(right, width), min(bottom, height)
                boxes_by_row[source.camera][row] = box
    for row, tracklet in enumerate(tracker.tracklets):
        thermal_box, visible_box = (by_row.get(row) for by_row in boxes_by_row.values())
        if (thermal_box or visible_box) and time_s - tracklet.measured_s <= _MAX_COASTING_S:
            tracks.append(_create_track(tracklet, thermal_box, visible_box))
        elif tracklet.score != tracklet.reported_score:
            tracks.append(_create_track(tracklet))
    return tracks


def report_changes(tracklets: Iterable[Tracklet]) -> list[Track]:
    """Return a track without boxes for each tracklet that is withdrawn or has a new score."""
    return [
        _create_track(tracklet)
        for tracklet in tracklets
        if tracklet.lifecycle in (Lifecycle.MERGED, Lifecycle.OVERLAY)
        or tracklet.score != tracklet.reported_score
    ]


def _create_track(
    tracklet: Tracklet, thermal_box: Box | None = None, visible_box: Box | None = None
) -> Track:
    tracklet.reported_score = tracklet.score
    has_box = bool(thermal_box or visible_box)
    return Track(
        tracklet.id,
        tracklet.score,
        tracklet.state if has_box else "coasting",
        thermal_box,
        visible_box,
        seen_by=tracklet.seen_by,
        detection_score=tracklet.detection_score if has_box else 0.0,
        overlay=tracklet.lifecycle is Lifecycle.OVERLAY,
        same_as=tracklet.successor.id if tracklet.merged_into else None,
    )
