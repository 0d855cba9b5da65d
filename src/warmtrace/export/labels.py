"""Reviewed crops as a COCO data set, for training."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.results.people import Person
from warmtrace.results.search import Search
from warmtrace.storage.atomic_write import write_atomically
from warmtrace.storage.boxes import list_observed_tracks
from warmtrace.storage.database import Database
from warmtrace.storage.images import TrackView, read_crop_jpeg, read_image_boxes, read_views

_MIN_VISIBLE_FRACTION = 0.75  # of a box's area; a more truncated box is an ignore region


def write_labels(search: Search, db: Database, output_directory: Path) -> None:
    """Write one data set per camera. Only rejected and unboxed areas count as background."""
    # A rejected clue may still be a person, and a confirmed one need not be.
    people = [person for person in search.people if person.kind == "person"]
    people_by_track = {track.key: person for person in people for track in person.tracks}
    reviewed_tracks = {
        track.key: track
        for person in people
        if person.verdict in ("confirmed", "rejected")
        for track in person.tracks
    }
    datasets: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for key, views in read_views(db, reviewed_tracks).items():
        for view in views:
            if not view.quality or not (crop := read_crop_jpeg(db, key, view.camera)):
                continue
            coco = datasets.setdefault(view.camera, {"images": [], "annotations": []})
            file_name, image_id = f"{people_by_track[key].id}-{key:x}.jpg", len(coco["images"]) + 1
            write_atomically(output_directory / view.camera / "train" / file_name, crop)
            left, top, right, bottom = view.region
            image = {
                "id": image_id,
                "file_name": file_name,
                "group": reviewed_tracks[key].recording,
            }
            coco["images"].append(image | {"width": right - left, "height": bottom - top})
            for annotation in _build_annotations(db, view, people_by_track):
                ids = {"id": len(coco["annotations"]) + 1, "image_id": image_id}
                coco["annotations"].append(ids | annotation)
    if not datasets:
        raise InputError(
            f"{search.directory}: nothing is confirmed or rejected yet: review it first"
        )
    # A camera whose verdicts were all undone must not keep its old labels.
    for camera in {
        *datasets,
        *(path.parent.name for path in output_directory.glob("*/train.json")),
    }:
        coco = datasets.get(camera, {"images": [], "annotations": []})
        coco["categories"] = [{"id": 1, "name": "person"}]
        write_atomically(output_directory / camera / "train.json", json.dumps(coco).encode())


def _build_annotations(
    db: Database, view: TrackView, people_by_track: dict[int, Person]
) -> list[dict[str, Any]]:
    """Return a label or an ignore region for each box in the crop that is not rejected."""
    observed_tracks = list_observed_tracks(db, view.image_key)
    left, top, right, bottom = view.region
    annotations = []
    for key, frame_box in read_image_boxes(db, view.image_key).items():
        person = people_by_track.get(key)
        unclipped_box = np.array(frame_box) - (left, top, left, top)
        box = boxes.clip_to_image(unclipped_box, right - left, bottom - top)
        area = float(boxes.compute_areas(box))
        if area <= 0 or (person and person.verdict == "rejected"):
            continue
        is_label = (
            person is not None
            and person.verdict == "confirmed"
            and view.camera in person.seen_by  # otherwise it may be invisible in this camera
            and key in observed_tracks
            and area >= _MIN_VISIBLE_FRACTION * boxes.compute_areas(unclipped_box)
        )
        bbox = boxes.to_ltwh(box).round(2).tolist()
        annotations.append(
            {"category_id": 1, "bbox": bbox, "area": area, "iscrowd": int(not is_label)}
        )
    return annotations
