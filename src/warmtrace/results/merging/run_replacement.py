"""Carrying entries, with their ids and verdicts, over to a later run of the same footage.

Tracks of the two runs are matched by IoU in the frames that both searched. A later run that has
all of an earlier run's footage replaces it. Otherwise both stay, and matched tracks share an entry.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from warmtrace.core.boxes import compute_iou
from warmtrace.core.detections import Box
from warmtrace.results.merging.frame_mapping import FrameKey, FrameMapping
from warmtrace.storage import run_replacement as queries
from warmtrace.storage import runs
from warmtrace.storage.database import Database
from warmtrace.storage.media import delete_run_media, read_run_media
from warmtrace.storage.people import merge_unreviewed_person, read_person_rows
from warmtrace.storage.tracks import get_person_id, set_person_id, transfer_track

_MIN_IOU = 0.3
_MAX_SAMPLE_COUNT = 16  # boxes compared for each track

type _MatchScores = dict[tuple[int, int], float]  # by old and new track key


def replace_superseded_runs(db: Database) -> None:
    """Takes the write lock only if there is something to do."""
    with db.read_transaction():
        has_work = bool(queries.list_unmatched_run_ids(db)) or any(
            _get_ready_mapping(db, pair) for pair in queries.list_run_pairs(db)
        )
    if not has_work:
        return
    with db.write_transaction():
        for pair in queries.list_run_pairs(db):
            if mapping := _get_ready_mapping(db, pair):
                _hand_over_run(db, pair, mapping)
        for run_id in queries.list_unmatched_run_ids(db):
            _link_context_tracks(db, run_id)
            queries.set_run_matched(db, run_id, True)


def _get_ready_mapping(db: Database, pair: queries.RunPair) -> FrameMapping | None:
    """Return None unless the new run can take over from the old one now."""
    old_run, new_run = runs.read_run(db, pair.old_run_id), runs.read_run(db, pair.new_run_id)
    if "replaced" in (old_run.state, new_run.state):
        return None
    mapping = FrameMapping(
        old_run, read_run_media(db, old_run.id), new_run, read_run_media(db, new_run.id)
    )
    current_ids = runs.list_current_run_ids(db)
    if not pair.is_same_recording:
        return mapping if old_run.id in current_ids and new_run.id in current_ids else None
    if old_run.id not in current_ids:  # it never had entries, and gives way to the next attempt
        return mapping
    has_lost_files = old_run.state == "complete" and not mapping.is_contained
    return mapping if mapping.has_caught_up and not has_lost_files else None


def _hand_over_run(db: Database, pair: queries.RunPair, mapping: FrameMapping) -> None:
    old_run_id, new_run_id, is_same_recording = pair
    is_replaced = is_same_recording or (mapping.is_contained and mapping.has_caught_up)
    shared_boxes: dict[int, list[tuple[FrameKey, Box]]] = defaultdict(list)
    outliving_keys = set()  # of the old tracks that extend beyond what the new run searched
    for key, camera, frame, box in queries.iterate_clustered_boxes(db, old_run_id):
        if target := mapping.map_frame(camera, frame):
            shared_boxes[key].append((target, box))
        elif not is_replaced:
            outliving_keys.add(key)

    if not (is_replaced or mapping.has_caught_up):
        outliving_keys.update(shared_boxes)

    scores: _MatchScores = defaultdict(float)
    for old_key, boxes in shared_boxes.items():
        samples = boxes[:: max(len(boxes) // _MAX_SAMPLE_COUNT, 1)]
        for target, box in samples:
            new_boxes = queries.read_frame_boxes(db, new_run_id, *target)
            for new_key, iou in _list_overlaps(box, new_boxes):
                scores[old_key, new_key] += iou
    for old_key, new_key in _assign_tracks(scores):
        if _unify_entries(db, old_key, new_key) and old_key not in outliving_keys:
            transfer_track(db, old_key, new_key)

    if is_replaced:
        queries.mark_run_replaced(db, old_run_id)
        queries.absorb_replaced_recording(db, old_run_id, new_run_id)
    elif mapping.has_caught_up and (old_run := runs.read_run(db, old_run_id)).metadata["stills"]:
        # The shared photos now belong to the new run.
        queries.delete_unreviewed_tracks(db, shared_boxes.keys() - outliving_keys)
        delete_run_media(db, old_run_id, (item.media[:2] for item in mapping.shared_media))
        frame_counts = old_run.metadata.get("frames", {})
        for media, searched_count in mapping.shared_media:
            frame_counts[media.camera] = frame_counts.get(media.camera, 0) - searched_count
        runs.write_run_metadata(db, old_run_id, old_run.metadata)


def _link_context_tracks(db: Database, run_id: int) -> None:
    """Give a track that continues from earlier photos the entry that it has there."""
    scores: _MatchScores = defaultdict(float)
    for new_key, footage_id, box in queries.read_context_boxes(db, run_id):
        for old_key, iou in _list_overlaps(box, queries.read_photo_boxes(db, footage_id, run_id)):
            scores[old_key, new_key] += iou
    for old_key, new_key in _assign_tracks(scores):
        _unify_entries(db, old_key, new_key)


def _list_overlaps(box: Box, candidates: Mapping[int, Box]) -> list[tuple[int, float]]:
    ious = compute_iou(np.array([box]), np.reshape([*candidates.values()], (-1, 4)))[0]
    return [(key, iou) for key, iou in zip(candidates, ious, strict=True) if iou >= _MIN_IOU]


def _assign_tracks(scores: _MatchScores) -> Iterable[tuple[int, int]]:
    """Match greedily and one to one, by descending score."""
    used_keys: set[int] = set()
    for keys in sorted(scores, key=scores.__getitem__, reverse=True):
        if used_keys.isdisjoint(keys):
            used_keys.update(keys)
            yield keys


def _unify_entries(db: Database, old_key: int, new_key: int) -> bool:
    """Put both tracks in one entry, unless each has an entry that a reviewer has acted on."""
    old_id, new_id = get_person_id(db, old_key), get_person_id(db, new_key)
    if old_id is None:
        return False
    if new_id is None:
        set_person_id(db, new_key, old_id)
    elif new_id != old_id:
        touched_ids = {row.id for row in read_person_rows(db, [old_id, new_id]) if row.is_touched}
        if len(touched_ids) == 2:
            return False
        kept_id = min(touched_ids or (old_id, new_id))
        merge_unreviewed_person(db, new_id if kept_id == old_id else old_id, kept_id)
    return True
