"""Stored images: whole frames (`pictures`), track crops (`crops`) and animations (`loops`)."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from warmtrace.core.detections import Box
from warmtrace.core.frame import Camera
from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.footprints import encode_degrees
from warmtrace.storage.keys import get_run_id
from warmtrace.storage.pose_json import decode_pose, encode_pose
from warmtrace.storage.positions import Fix, decode_fix

_KEY_CONDITION = "run = ? AND camera = ? AND frame = ?"
_MIN_CLOSE_UP_PX = 56


class ImageKey(NamedTuple):
    run_id: int
    camera: Camera
    frame: int


class ImageRow(NamedTuple):
    """A whole frame, to be stored."""

    key: ImageKey
    time_s: float
    file_name: str  # empty for a video frame
    size: tuple[int, int]  # before downscaling
    is_small: bool  # stored at low resolution, as the context of low-score tracks only
    pose: Pose | None
    grid: Array | None  # (n, 4) x, y, longitude, latitude
    boxes: dict[int, Box]  # by track key
    jpeg: bytes
    full_resolution_jpeg: bytes | None


class ImageInfo(NamedTuple):
    """A stored frame without its pixels."""

    row_id: int  # increases as images are added
    key: ImageKey
    recording: str
    time_s: float
    file_name: str  # of the photo, or of this camera's video
    size: tuple[int, int]
    is_small: bool
    pose: Pose | None
    grid: Array | None
    is_still: bool


class CropRow(NamedTuple):
    track: int
    camera: Camera
    frame: int
    box: Box
    region: jpeg.Region  # the part of the frame that the crop shows
    quality: float  # 0 if unsuitable for training
    jpeg: bytes


@dataclass(frozen=True)
class TrackView:
    """A track's best view in one camera. `box` and `region` are in the frame's native pixels."""

    track: int
    camera: Camera
    frame: int
    box: Box
    region: jpeg.Region  # the part of the frame that the crop shows
    size: tuple[int, int]
    time_s: float
    file_name: str  # of the photo, or of this camera's video
    quality: float
    is_still: bool

    @property
    def image_key(self) -> ImageKey:
        return ImageKey(get_run_id(self.track), self.camera, self.frame)

    @property
    def close_up(self) -> jpeg.Region:
        """The part of `region` to enlarge for display."""
        left, top, right, bottom = self.region
        box = self.box[0] - left, self.box[1] - top, self.box[2] - left, self.box[3] - top
        size = right - left, bottom - top
        part = jpeg.compute_square_region(box, size, _MIN_CLOSE_UP_PX, jpeg.CROP_SCALE)
        return part[0] + left, part[1] + top, part[2] + left, part[3] + top


class LocatedView(NamedTuple):
    """A track's best view in one camera, with the geometry that maps it to the ground."""

    image_key: ImageKey
    box: Box
    size: tuple[int, int]
    pose: Pose
    fix: Fix
    all_boxes: list[Box]  # of every track in the frame


def insert_images(db: Database, rows: Collection[ImageRow]) -> None:
    db.executemany(
        """INSERT OR IGNORE INTO pictures (run, camera, frame, time_s, file_name, width, height,
           small, pose, grid, boxes, jpeg) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            (
                *(*row.key, row.time_s, row.file_name, *row.size, row.is_small),
                *(encode_pose(row.pose), encode_degrees(row.grid), _encode_boxes(row.boxes)),
                row.jpeg,
            )
            for row in rows
        ],
    )
    db.executemany(
        "INSERT OR IGNORE INTO full_images (run, camera, frame, jpeg) VALUES (?, ?, ?, ?)",
        [(*row.key, row.full_resolution_jpeg) for row in rows if row.full_resolution_jpeg],
    )


def list_images(db: Database, after_row_id: int = 0) -> list[ImageInfo]:
    """Return the images of the current runs, ordered by recording, camera and frame."""
    condition = "pictures.rowid > ? AND +run IN (SELECT id FROM current_runs)"
    return _read_image_infos(db, condition, after_row_id)


def read_image_info(db: Database, key: ImageKey) -> ImageInfo | None:
    return next(iter(_read_image_infos(db, _KEY_CONDITION, *key)), None)


def read_image_jpeg(db: Database, key: ImageKey) -> bytes | None:
    return db.fetch_value(f"SELECT jpeg FROM pictures WHERE {_KEY_CONDITION}", *key)


def read_full_resolution_jpeg(db: Database, key: ImageKey) -> bytes | None:
    """Return a large photo that shows a listed entry at its native size. Otherwise None."""
    return db.fetch_value(f"SELECT jpeg FROM full_images WHERE {_KEY_CONDITION}", *key)


def read_image_boxes(db: Database, key: ImageKey) -> dict[int, Box]:
    """Return the box of every track in the image, by track key."""
    text = db.fetch_value(f"SELECT boxes FROM pictures WHERE {_KEY_CONDITION}", *key)
    return _decode_boxes(text or "[]")


def write_image_boxes(db: Database, key: ImageKey, boxes: dict[int, Box]) -> None:
    db.execute(
        f"UPDATE pictures SET boxes = ? WHERE {_KEY_CONDITION}", (_encode_boxes(boxes), *key)
    )


def write_crops(db: Database, rows: Iterable[CropRow]) -> None:
    """Insert the crops, replacing any of the same track and camera."""
    db.executemany(
        """INSERT OR REPLACE INTO crops (track, camera, frame, box, region, quality, jpeg)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        [
            (track, camera, frame, f"[{_format_box(box)}]", json.dumps(region), quality, data)
            for track, camera, frame, box, region, quality, data in rows
        ],
    )


def read_crop_jpeg(db: Database, track: int, camera: str) -> bytes | None:
    return db.fetch_value("SELECT jpeg FROM crops WHERE track = ? AND camera = ?", track, camera)


def read_crop_qualities(db: Database, track: int) -> dict[Camera, float]:
    return dict(db.execute("SELECT camera, quality FROM crops WHERE track = ?", (track,)))


def read_views(db: Database, tracks: Collection[int]) -> dict[int, list[TrackView]]:
    """Return the views of each of `tracks`, thermal first."""
    query = """SELECT track, crops.camera, crops.frame, box, region, width, height, time_s,
               file_name, quality, inputs, json_extract(facts, '$.stills')
               FROM json_each(?) AS selected
               CROSS JOIN tracks ON tracks.id = selected.value CROSS JOIN crops ON track = tracks.id
               CROSS JOIN pictures ON (pictures.run, pictures.camera, pictures.frame)
                   = (tracks.run, crops.camera, crops.frame)
               JOIN runs ON runs.id = tracks.run JOIN recordings ON recordings.id = recording
               ORDER BY crops.camera"""
    views: dict[int, list[TrackView]] = {track: [] for track in tracks}
    rows = db.execute(query, (json.dumps(list(views)),))
    for track, camera, frame, box, region, width, height, time_s, *columns in rows:
        file_name, quality, inputs, is_still = columns
        view = TrackView(
            track,
            camera,
            frame,
            tuple(json.loads(box)),
            tuple(json.loads(region)),
            (width, height),
            time_s,
            file_name or _get_input_name(inputs, camera),
            quality,
            bool(is_still),
        )
        views[track].append(view)
    return views


def read_located_views(db: Database, track: int) -> list[LocatedView]:
    """Return those views of `track` that have a pose and a fix."""
    query = """SELECT run, camera, frame, box, width, height, pose, fix, boxes
               FROM crops JOIN pictures USING (camera, frame) JOIN fixes USING (track, time_s)
               WHERE track = ? AND run = ?"""
    rows = db.execute(query, (track, get_run_id(track)))
    return [
        LocatedView(
            ImageKey(*key),
            tuple(json.loads(box)),
            (width, height),
            pose,
            decode_fix(fix),
            list(_decode_boxes(boxes).values()),
        )
        for *key, box, width, height, pose_text, fix, boxes in rows
        if (pose := decode_pose(pose_text))
    ]


def write_loops(db: Database, jpegs: dict[int, bytes]) -> None:
    """Store each track's animation strip. `jpegs` is keyed by track key."""
    db.executemany("INSERT OR REPLACE INTO loops (track, jpeg) VALUES (?, ?)", jpegs.items())


def read_loop_jpeg(db: Database, track: int) -> bytes | None:
    return db.fetch_value("SELECT jpeg FROM loops WHERE track = ?", track)


def has_loop(db: Database, track: int) -> bool:
    return bool(db.fetch_value("SELECT 1 FROM loops WHERE track = ?", track))


def _read_image_infos(db: Database, condition: str, *parameters: object) -> list[ImageInfo]:
    query = f"""SELECT pictures.rowid, run, camera, frame, name, time_s, file_name, inputs, width,
                height, small, pose, grid, json_extract(facts, '$.stills') FROM pictures
                JOIN runs ON runs.id = run JOIN recordings ON recordings.id = recording
                WHERE {condition} ORDER BY recording, camera, frame"""
    infos = []
    for row_id, run_id, camera, frame, name, time_s, *columns in db.execute(query, parameters):
        file_name, inputs, width, height, is_small, pose, grid, is_still = columns
        infos.append(
            ImageInfo(
                *(row_id, ImageKey(run_id, camera, frame), name, time_s),
                file_name or _get_input_name(inputs, camera),
                *((width, height), bool(is_small), decode_pose(pose)),
                None if grid is None else np.array(json.loads(grid)).reshape(-1, 4),
                bool(is_still),
            )
        )
    return infos


@cache
def _get_input_name(inputs_json: str, camera: Camera) -> str:
    """Return the base name of a camera's video, or the (already redacted) URL of its stream."""
    source: str = json.loads(inputs_json).get(camera, "")
    # PureWindowsPath splits at both separators, so the search may come from any platform.
    return source if "://" in source else PureWindowsPath(source).name


def _format_box(box: Box) -> str:
    return f"{box[0]:.1f},{box[1]:.1f},{box[2]:.1f},{box[3]:.1f}"


def _encode_boxes(boxes: dict[int, Box]) -> str:
    return f"[{','.join(f'[{track},{_format_box(box)}]' for track, box in boxes.items())}]"


def _decode_boxes(text: str) -> dict[int, Box]:
    return {track: tuple(box) for track, *box in json.loads(text)}
