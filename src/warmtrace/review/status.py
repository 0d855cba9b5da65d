"""The response that every page polls. It must stay cheap, since it also proves the connection."""

import time
from dataclasses import asdict

from warmtrace.results.editing.history import get_history
from warmtrace.results.live_status import read_live_statuses
from warmtrace.results.outages import describe_outages
from warmtrace.results.summary import read_summary
from warmtrace.review.jobs import JobRunner
from warmtrace.review.map_service import compute_map_version
from warmtrace.review.responses import Json
from warmtrace.storage.changes import get_revision
from warmtrace.storage.database import Database
from warmtrace.storage.people import count_weak_people
from warmtrace.storage.runs import get_last_unfinished_save_time

_SUMMARY_LIFETIME_S = 1.0
_PRESENCE_TIMEOUT_S = 5.0
_RUNNING_TIMEOUT_S = 10.0  # since an unfinished run's last commit
_MAX_SKIPPED_COUNT = 100


class StatusService:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._summary: tuple[float, Json] | None = None  # with its `time.monotonic`
        self._clients: dict[str, tuple[str, float]] = {}  # name and last poll, by client id

    def build_status(self, db: Database, reviewer: str, client_id: str) -> Json:
        now_s = time.monotonic()
        # Replaced, never mutated, as other threads iterate over it.
        self._clients = clients = {
            other_id: client
            for other_id, client in (self._clients | {client_id: (reviewer, now_s)}).items()
            if now_s - client[1] < _PRESENCE_TIMEOUT_S
        }
        if self._summary is None or now_s - self._summary[0] > _SUMMARY_LIFETIME_S:
            self._summary = now_s, _build_summary(db)
        history = get_history(db, reviewer)
        statuses = read_live_statuses(db.directory)
        live = asdict(statuses[0]) if statuses else None
        if live:
            del live["heartbeat_at"]  # the page renders again whenever the response changes
        is_saving = time.time() - (get_last_unfinished_save_time(db) or 0) < _RUNNING_TIMEOUT_S
        return self._summary[1] | {
            "revision": get_revision(db),
            "live": live,
            "is_running": self._jobs.is_busy or is_saving,
            "jobs": [job.to_json() for job in self._jobs.jobs],
            "can_undo": history.undo_kind is not None,
            "can_redo": history.redo_kind is not None,
            "other_reviewers": sorted({name for c, (name, _) in clients.items() if c != client_id}),
        }


def _build_summary(db: Database) -> Json:
    summary = read_summary(db)
    skipped = [f"{file['path']}: {file['reason']}" for file in summary["skipped"]]
    if len(skipped) > _MAX_SKIPPED_COUNT:
        skipped[_MAX_SKIPPED_COUNT:] = [
            f"and {len(skipped) - _MAX_SKIPPED_COUNT} more in the report"
        ]
    return {
        "errors": summary["errors"],
        "warnings": summary["warnings"],
        "skipped": skipped,
        "outages": describe_outages(db),
        "has_footage": bool(summary["recordings"]),
        "is_complete": all(recording["complete"] for recording in summary["recordings"]),
        "weak_count": count_weak_people(db),
        "map_version": compute_map_version(db),
    }
