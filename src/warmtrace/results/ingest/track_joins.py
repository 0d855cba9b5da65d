"""Joining a track to the one that the tracker has re-identified it as."""

from collections.abc import Mapping

from warmtrace.core.frame import Camera
from warmtrace.results.ingest.track_buffer import merge_spans
from warmtrace.storage import tracks
from warmtrace.storage.database import Database
from warmtrace.storage.people import merge_unreviewed_person, read_person_rows
from warmtrace.storage.track_folding import fold_track


def join_tracks(
    db: Database, source_key: int, target_key: int, first_frames: Mapping[Camera, int]
) -> None:
    """Fold `source_key` into `target_key`, unless that would lose or spread a reviewer's input.

    In that case the source remains an entry of its own.
    """
    source_spans, target_spans = (
        tracks.read_spans(db, source_key),
        tracks.read_spans(db, target_key),
    )
    if not (source_spans and target_spans and _unify_entries(db, source_key, target_key)):
        return
    fold_track(db, source_key, target_key, merge_spans(source_spans, target_spans), first_frames)


def _unify_entries(db: Database, source_key: int, target_key: int) -> bool:
    """Put both tracks in one entry, and return whether that was possible."""
    source_id, target_id = (
        tracks.get_person_id(db, source_key),
        tracks.get_person_id(db, target_key),
    )
    if source_id is None or source_id == target_id:
        return True
    rows = {row.id: row for row in read_person_rows(db, list(filter(None, (source_id, target_id))))}
    if rows[source_id].verdict == "rejected":
        return False
    if target_id is None:
        tracks.set_person_id(db, target_key, source_id)
    elif not rows[source_id].is_touched:
        if tracks.list_track_keys(db, source_id) == [source_key]:
            merge_unreviewed_person(db, source_id, target_id)
    elif not rows[target_id].is_touched:
        merge_unreviewed_person(db, target_id, source_id)
    else:
        return False
    return True
