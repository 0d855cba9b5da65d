"""The `media` and `run_media` tables: files by content, and the runs that searched them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from warmtrace.core.frame import Camera
from warmtrace.footage.identity import Signature
from warmtrace.storage.database import Database


class Footage(NamedTuple):
    """One copy of a video file or image. Truncated and repaired copies have the same `id`."""

    id: str
    is_video: bool
    length: int  # packets of a video, bytes of an image
    is_truncated: bool = False


class RunMedia(NamedTuple):
    camera: Camera
    first_frame: int
    footage: Footage

    @property
    def frame_count(self) -> int:
        return self.footage.length if self.footage.is_video else 1


def find_footage(db: Database, fingerprint: str) -> Footage | None:
    query = "SELECT footage, is_video, length, is_truncated FROM media WHERE fingerprint = ?"
    row = db.execute(query, (fingerprint,)).fetchone()
    return row and Footage(row[0], bool(row[1]), row[2], bool(row[3]))


def list_longest_copies(db: Database, first_checksum: int) -> list[tuple[str, Signature]]:
    """Return the id, and the longest copy's signature, of the footage with this first checksum."""
    query = """SELECT footage, is_video, max(length), checksums, is_truncated, byte_count
               FROM media WHERE first_checksum = ? GROUP BY footage"""
    return [
        (footage_id, Signature(bool(is_video), length, dict(json.loads(text)), bool(cut), size))
        for footage_id, is_video, length, text, cut, size in db.execute(query, (first_checksum,))
    ]


def insert_media(db: Database, fingerprint: str, footage_id: str, signature: Signature) -> None:
    db.execute(
        """INSERT OR IGNORE INTO media (fingerprint, footage, is_video, length, is_truncated,
               byte_count, first_checksum, checksums) VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(fingerprint, footage_id, signature.is_video, signature.length),
            *(signature.is_truncated, signature.byte_count, signature.checksums.get(0)),
            json.dumps(list(signature.checksums.items())),
        ),
    )


def insert_run_media(db: Database, run_id: int, rows: Iterable[RunMedia]) -> None:
    db.executemany(
        """INSERT OR IGNORE INTO run_media (run, camera, first_frame, footage, is_video, length)
           VALUES (?, ?, ?, ?, ?, ?)""",
        [(run_id, camera, first_frame, *footage[:3]) for camera, first_frame, footage in rows],
    )


def read_run_media(db: Database, run_id: int) -> list[RunMedia]:
    """Return the run's media, in frame order within each camera."""
    query = """SELECT camera, first_frame, footage, is_video, length FROM run_media
               WHERE run = ? ORDER BY camera, first_frame"""
    return [
        RunMedia(camera, first_frame, Footage(footage_id, bool(is_video), length))
        for camera, first_frame, footage_id, is_video, length in db.execute(query, (run_id,))
    ]


def delete_run_media(db: Database, run_id: int, frames: Iterable[tuple[Camera, int]]) -> None:
    db.executemany(
        "DELETE FROM run_media WHERE run = ? AND camera = ? AND first_frame = ?",
        [(run_id, *frame) for frame in frames],
    )


def has_unfinished_run(db: Database, footage_id: str) -> bool:
    query = """SELECT 1 FROM run_media JOIN runs ON runs.id = run
               WHERE footage = ? AND state = 'stopped' AND frames > 0"""
    return bool(db.fetch_value(query, footage_id))
