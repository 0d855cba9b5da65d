"""Adding a person whom the detector missed, from a reviewer's mark in a stored image."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from warmtrace.core import boxes, homography
from warmtrace.core.detections import Box
from warmtrace.core.errors import InputError
from warmtrace.locate.scale import person_px
from warmtrace.results.editing.actions import set_verdicts
from warmtrace.results.editing.history import commit_action, normalize_reviewer
from warmtrace.results.ingest.geolocation import Geolocator
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.storage import images, jpeg
from warmtrace.storage.annotations import insert_verdict
from warmtrace.storage.boxes import DETECTED, BoxRow, insert_boxes
from warmtrace.storage.database import Database
from warmtrace.storage.images import CropRow, ImageInfo, ImageKey
from warmtrace.storage.keys import MANUAL_TRACK_FLAG, make_track_key
from warmtrace.storage.people import insert_person
from warmtrace.storage.positions import FixRow, insert_fixes
from warmtrace.storage.review_log import Change
from warmtrace.storage.runs import read_run_metadata
from warmtrace.storage.tracks import TrackRow, read_active_person_ids, set_person_id, write_tracks

_MIN_DRAWN_SIDE_PX = 3  # a smaller mark is a tap
_DEFAULT_PERSON_PX = 20
_MANUAL_SCORE = 1.0


class AddResult(NamedTuple):
    person_id: int
    is_new: bool


def add_person(
    db: Database, reviewer: str, image_key: ImageKey, mark: Box, force_new: bool = False
) -> AddResult:
    """Add a confirmed entry at `mark`, which is a drawn box, or a tap given as an empty box.

    A mark centered inside an entry's box confirms that entry instead, unless `force_new` is set.
    """
    reviewer = normalize_reviewer(reviewer)
    if (info := images.read_image_info(db, image_key)) is None:
        raise InputError("there is no such picture")
    center, extent = boxes.get_centers(np.array(mark)), abs(boxes.get_sizes(np.array(mark)))
    if not ((center >= 0) & (center <= info.size) & (extent <= info.size)).all():
        raise InputError("mark a place inside the picture")
    cluster_tracks(db)
    if not force_new and (person_id := _find_entry_at(db, image_key, *center)) is not None:
        set_verdicts(db, reviewer, [person_id], "confirmed")
        return AddResult(person_id, False)

    if not (is_drawn := bool(extent.min() >= _MIN_DRAWN_SIDE_PX)):
        expected_px = person_px(info.pose, info.size, center)
        extent = np.full(2, _DEFAULT_PERSON_PX if expected_px is None else expected_px[0])
    box = tuple(boxes.from_centers(center, extent).round(1).tolist())
    with db.write_transaction():
        person_id = insert_person(db)
        key = make_track_key(info.key.run_id, MANUAL_TRACK_FLAG + person_id)  # ids are never reused
        _insert_withdrawn_track(db, key, info, box, is_drawn)
        set_person_id(db, key, person_id)
        verdict_id = insert_verdict(db, person_id, reviewer, "confirmed", None, _MANUAL_SCORE)
        changes = [
            Change("tracks.overlay", key, 1, 0),
            Change("verdicts.is_active", verdict_id, 0, 1),
        ]
        commit_action(db, reviewer, "add", [person_id], changes)
    cluster_tracks(db)
    return AddResult(person_id, True)


def _find_entry_at(db: Database, image_key: ImageKey, x: float, y: float) -> int | None:
    """Return the id of the entry with the smallest box that contains the point."""
    boxes_by_track = images.read_image_boxes(db, image_key)
    person_ids = read_active_person_ids(db, boxes_by_track)
    candidates = [
        ((right - left) * (bottom - top), person_ids[key])
        for key, (left, top, right, bottom) in boxes_by_track.items()
        if key in person_ids and left <= x <= right and top <= y <= bottom
    ]
    return min(candidates)[1] if candidates else None


def _insert_withdrawn_track(
    db: Database, key: int, info: ImageInfo, box: Box, is_drawn: bool
) -> None:
    """Insert a one-frame track with its box, crop and fix. The action makes it active."""
    run_id, camera, frame = info.key
    clock = info.pose.clock.isoformat() if info.pose and info.pose.clock else None
    spans = [[info.time_s, info.time_s]]
    write_tracks(db, [TrackRow(key, _MANUAL_SCORE, (camera,), spans, clock, clock, True)])
    insert_boxes(db, run_id, camera, [BoxRow(frame, key, *box, DETECTED)])
    images.write_image_boxes(db, info.key, images.read_image_boxes(db, info.key) | {key: box})
    images.write_crops(db, [_extract_crop(db, key, info, box, is_drawn)])
    if info.pose is not None:
        terrain = read_run_metadata(db, run_id)["terrain"]
        geolocator = Geolocator([path for path in terrain if Path(path).is_file()])
        fix = geolocator.locate_box(info.pose, info.size, box)
        insert_fixes(db, [FixRow(key, info.time_s, fix)])


def _extract_crop(db: Database, key: int, info: ImageInfo, box: Box, is_drawn: bool) -> CropRow:
    """Crop the stored image at native scale. Only a drawn box at full resolution can be a label."""
    data = images.read_full_resolution_jpeg(db, info.key) or images.read_image_jpeg(db, info.key)
    assert data is not None
    image = jpeg.decode_jpeg(data)
    left, top, right, bottom = region = jpeg.compute_crop_region(box, info.size)
    to_native = homography.make_scaling(*np.divide(info.size, image.shape[1::-1]))
    to_crop = homography.to_opencv(homography.make_translation(-left, -top) @ to_native)
    crop = cv2.warpAffine(image, to_crop[:2], (right - left, bottom - top))
    quality = float(is_drawn and image.shape[1] == info.size[0])
    data = jpeg.encode_jpeg(crop, jpeg.CROP_QUALITY)
    return CropRow(key, info.key.camera, info.key.frame, box, region, quality, data)
