"""The serialized rows of a search's entries, updated from the database's change feed."""

import json
import threading

from warmtrace.results.people import read_people
from warmtrace.results.segments.statistics import SegmentCoverage, measure_segments
from warmtrace.review.responses import build_row
from warmtrace.storage.changes import get_revision, list_changed_people
from warmtrace.storage.database import Database
from warmtrace.storage.people import list_person_ids
from warmtrace.storage.segments import Segment, read_segments


class EntryCache:
    """Thread-safe."""

    def __init__(self) -> None:
        self.segments: list[SegmentCoverage] = []  # only their shapes are meaningful
        self._stored_segments: list[Segment] = []
        self._lock = threading.Lock()
        self._revision = 0
        self._rows: dict[int, str] = {}  # JSON text by person id

    def encode_changes(self, db: Database, since: int, include_weak: bool) -> str:
        """Return JSON with the rows changed after revision `since`; if it is negative, all rows."""
        # The snapshot starts inside the lock, so that `_revision` never decreases.
        with self._lock, db.read_transaction():
            if (segments := read_segments(db)) != self._stored_segments:
                self._stored_segments, self._rows = segments, {}
                self.segments, _ = measure_segments(segments, [])
            revision = get_revision(db)
            for person_id in list_changed_people(db, self._revision):
                self._rows.pop(person_id, None)
            self._revision = revision
            listed_ids = set(list_person_ids(db, include_weak))
            is_snapshot = not 0 <= since <= revision  # it is higher if a backup was restored
            changed_ids = listed_ids if is_snapshot else list_changed_people(db, since)
            for person in read_people(db, (changed_ids & listed_ids) - self._rows.keys()):
                row = build_row(person, self.segments, revision)
                self._rows[person.id] = json.dumps(row, separators=(",", ":"))
            rows = ",".join(self._rows[person_id] for person_id in changed_ids & listed_ids)
        removed_ids = sorted(changed_ids - listed_ids)
        header = json.dumps(
            {"revision": revision, "is_snapshot": is_snapshot, "removed": removed_ids}
        )
        return f'{header[:-1]}, "rows": [{rows}]}}'
