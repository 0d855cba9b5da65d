"""The JSON forms of entries and frames. Image paths are relative to the search's URL."""

from collections.abc import Collection, Sequence
from typing import Any

from warmtrace.core.frame import Camera
from warmtrace.export import person_format
from warmtrace.results.formatting import format_media_time
from warmtrace.results.people import Person, read_people, sort_detected_first
from warmtrace.results.segments.statistics import SegmentCoverage, find_segment_name
from warmtrace.review.image_index import ImageIndex
from warmtrace.storage import images
from warmtrace.storage.database import Database

type Json = dict[str, Any]


def build_row(person: Person, segments: Sequence[SegmentCoverage], revision: int) -> Json:
    """Return what the list, the gallery and the map need."""
    position = person.position
    return {
        "id": person.id,
        "revision": revision,
        "score": person.score,
        "tier": person.tier,
        "verdict": person.verdict,
        "is_weak": person.is_weak,
        "is_reopened": person.is_reopened,
        "has_conflict": bool(person.conflict),
        "is_clue": person.kind == "clue",
        "color": person.color,
        "cameras": person.seen_by,
        "recordings": list({track.recording for track in person.tracks}),
        "segment": position and find_segment_name(segments, position.latitude, position.longitude),
        "position": position and [round(position.latitude, 7), round(position.longitude, 7)],
        "views": [_build_crop(view) for view in person.views],
    }


def build_details(db: Database, person: Person, index: ImageIndex) -> Json:
    """Return what the single view needs in addition to the row."""
    track_views = images.read_views(db, [track.key for track in person.tracks])
    loop_keys = (track.key for track in person.tracks if images.has_loop(db, track.key))
    return {
        "about": f"{person_format.format_detection_summary(person)} "
        f"{person_format.format_times(person)}",
        "appearance": person_format.format_appearance(person),
        "coordinates": [
            {"format": name, "text": text, "copy_text": person_format.format_handover(person, text)}
            for name, text in person_format.format_coordinates(person).items()
        ],
        "accuracy": person_format.format_accuracy(person),
        "movement": person_format.format_movement(person),
        "error_m": person.error_m,
        "path": person.location.path,
        "verdict_by": person.verdict_by,
        "conflict": [opinion._asdict() for opinion in person.conflict],
        "notes": [note._asdict() for note in person.notes],
        "views": [_build_view(view, person.seen_by) for view in person.views],
        "loop": next((f"loops/{key}.jpg" for key in loop_keys), None),
        "sightings": [
            _build_view(views[0], track.seen_by) | {"track": track.key}
            for track in person.tracks
            if (views := sort_detected_first(track_views[track.key], track.seen_by))
        ],
        "linked": [
            _build_crop(other.views[0]) | {"id": other.id, "status": other.status}
            for other in read_people(db, person.linked)
            if other.views
        ],
        "other_views": [
            build_frame(image) | {"box": box} for image, box in index.find_views(db, person)
        ],
    }


def build_frame(image: images.ImageInfo) -> Json:
    return _describe_frame(image.key, image)


def _describe_frame(key: images.ImageKey, image: images.ImageInfo | images.TrackView) -> Json:
    time = "" if image.is_still else f" {format_media_time(image.time_s)}"
    return {
        "image": f"images/{key.run_id}/{key.camera}/{key.frame}",
        "size": image.size,
        "label": image.file_name + time,
    }


def _build_crop(view: images.TrackView) -> Json:
    return {
        "camera": view.camera,
        "crop": f"crops/{view.track}/{view.camera}.jpg?frame={view.frame}",
        "region": view.region,
        "close_up": view.close_up,
        "box": view.box,
    }


def _build_view(view: images.TrackView, seen_by: Collection[Camera]) -> Json:
    frame = _describe_frame(view.image_key, view)
    return _build_crop(view) | frame | {"is_detected": not seen_by or view.camera in seen_by}
