"""Queries that revise the stored geometry of part of a run, once its ground has been measured."""

from warmtrace.core.pose import Pose
from warmtrace.core.types import Array
from warmtrace.storage.database import Database
from warmtrace.storage.footprints import encode_degrees
from warmtrace.storage.keys import get_key_range
from warmtrace.storage.pose_json import decode_pose, encode_pose
from warmtrace.storage.positions import FixRow, decode_fix, encode_fix


def read_fixes_between(db: Database, run_id: int, start_s: float, end_s: float) -> list[FixRow]:
    query = """SELECT track, time_s, fix FROM fixes
               WHERE track BETWEEN ? AND ? AND time_s BETWEEN ? AND ?"""
    rows = db.execute(query, (*get_key_range(run_id), start_s, end_s))
    return [FixRow(track, time_s, decode_fix(text)) for track, time_s, text in rows]


def update_fix(db: Database, row: FixRow) -> None:
    """Replace a fix, and mark its track for clustering."""
    query = "UPDATE fixes SET fix = ? WHERE track = ? AND time_s = ?"
    db.execute(query, (encode_fix(row.fix), row.track, row.time_s))
    db.execute("UPDATE tracks SET changed = changed + 1 WHERE id = ?", (row.track,))


def read_image_poses_between(
    db: Database, run_id: int, start_s: float, end_s: float
) -> list[tuple[int, Pose, tuple[int, int]]]:
    """Return the row id, pose and size of each stored image that has a pose."""
    query = """SELECT rowid, pose, width, height FROM pictures
               WHERE run = ? AND time_s BETWEEN ? AND ?"""
    return [
        (row_id, pose, (width, height))
        for row_id, text, width, height in db.execute(query, (run_id, start_s, end_s))
        if (pose := decode_pose(text))
    ]


def update_image_pose(db: Database, row_id: int, pose: Pose, grid: Array | None) -> None:
    query = """UPDATE pictures SET pose = ?, grid = CASE WHEN small THEN grid ELSE ? END
               WHERE rowid = ?"""
    db.execute(query, (encode_pose(pose), encode_degrees(grid), row_id))
