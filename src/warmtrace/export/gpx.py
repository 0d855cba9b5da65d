"""GPX 1.1, for handheld receivers."""

from warmtrace.export import person_format
from warmtrace.export.selection import Manifest


def encode_gpx(manifest: Manifest) -> bytes:
    from gpxpy.gpx import GPX, GPXTrack, GPXTrackPoint, GPXTrackSegment, GPXWaypoint

    document = GPX()
    document.creator, document.description = "warmtrace", manifest.text
    for person, latitude, longitude, error_m, title in manifest.markers:
        waypoint = GPXWaypoint(
            latitude,
            longitude,
            name=title,
            comment="the drone's position" if error_m is None else f"error_m {error_m}",
            description="\n".join(person_format.format_description(person)),
            type=person.status,
        )
        document.waypoints.append(waypoint)
        if path := person.location.path:
            track = GPXTrack(f"Path of {person_format.format_name(person).lower()}")
            track.segments = [GPXTrackSegment([GPXTrackPoint(*point) for point in path])]
            document.tracks.append(track)
    return document.to_xml().encode()
