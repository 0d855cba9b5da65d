"""Folding one track's rows into another track of the same run."""

import json
from collections.abc import Mapping

from warmtrace.core.frame import Camera
from warmtrace.storage.database import Database
from warmtrace.storage.keys import get_run_id
from warmtrace.storage.tracks import Spans


def fold_track(
    db: Database, source_key: int, target_key: int, spans: Spans, first_frames: Mapping[Camera, int]
) -> None:
    """Move the boxes, fixes and images of `source_key` to `target_key`, and delete its row.

    `spans` is the union of both tracks' spans. `first_frames` is a lower bound on the source's
    frame numbers in each camera, which limits the scan. In a frame with boxes of both, the more
    reliable state wins, and then the target. The better crop wins. The target keeps its score.
    """
    keys = {"source": source_key, "target": target_key, "run": get_run_id(source_key)}
    frames = "run = :run AND camera = :camera AND frame >= :first_frame"
    for camera, first_frame in first_frames.items():
        for statement in (
            f"""INSERT INTO boxes (run, camera, frame, track, x1, y1, x2, y2, state)
                SELECT run, camera, frame, :target, x1, y1, x2, y2, state FROM boxes
                WHERE {frames} AND track = :source
                ON CONFLICT DO UPDATE SET (x1, y1, x2, y2, state)
                    = (excluded.x1, excluded.y1, excluded.x2, excluded.y2, excluded.state)
                WHERE excluded.state > state""",
            f"DELETE FROM boxes WHERE {frames} AND track = :source",
            f"""UPDATE pictures
                SET boxes = replace(boxes, '[' || :source || ',', '[' || :target || ',')
                WHERE {frames} AND instr(boxes, '[' || :source || ',')""",
        ):
            db.execute(statement, keys | {"camera": camera, "first_frame": first_frame})
    for statement in (
        """UPDATE OR REPLACE crops SET track = :target WHERE track = :source AND NOT EXISTS (
               SELECT 1 FROM crops AS own
               WHERE track = :target AND camera = crops.camera AND quality >= crops.quality)""",
        "UPDATE OR IGNORE fixes SET track = :target WHERE track = :source",
        "UPDATE OR IGNORE loops SET track = :target WHERE track = :source",
        """UPDATE tracks SET spans = :spans, changed = changed + 1, (first_clock, last_clock) = (
               SELECT min(first_clock), max(last_clock) FROM tracks WHERE id IN (:source, :target))
           WHERE id = :target""",
        "DELETE FROM tracks WHERE id = :source",
    ):
        db.execute(statement, keys | {"spans": json.dumps(spans)})
