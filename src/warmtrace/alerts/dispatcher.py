"""Sending alerts to the terminal, a JSON lines file and TAK while a search runs."""

import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from warmtrace.alerts.announcements import Alert, AnnouncementLog
from warmtrace.alerts.messages import format_json_line, format_terminal_line
from warmtrace.alerts.tak_markers import MarkerPublisher
from warmtrace.core.detections import Track
from warmtrace.core.errors import InputError
from warmtrace.core.frame import FramePair
from warmtrace.results.ingest.recorder import Recorder
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.results.people import Person, read_people
from warmtrace.storage.changes import get_revision, list_changed_people
from warmtrace.storage.database import Database
from warmtrace.storage.people import get_absence

_POLL_INTERVAL_S = 2.0
_MAX_DUTY_CYCLE = 0.05  # in a long search, polling slows down rather than delay the frames
_CLOSE_TIMEOUT_S = 10.0


class AlertDispatcher:
    """Follows the database's change feed, so only committed entries are announced.

    It runs on its own thread, so that a slow reader or a dead link never blocks the search.
    """

    def __init__(
        self, json_path: str | Path | None, cot_url: str | None, warn: Callable[[str], None]
    ) -> None:
        """JSON lines are appended to `json_path`, or written to stdout if it is "-"."""
        self.person_ids: Mapping[int, int] = {}  # of the listed entries, by track id
        self._warn = warn
        self._json_file: TextIO | None = None
        self._terminal = sys.stderr if str(json_path) == "-" else sys.stdout
        self._tak_client = None
        with ExitStack() as resources:
            if cot_url:
                from warmtrace.alerts.tak_client import TakClient

                self._tak_client = TakClient(cot_url, warn)
                resources.callback(self._tak_client.close)
            if str(json_path) == "-":
                self._json_file = sys.stdout
            elif json_path is not None:
                try:
                    self._json_file = resources.enter_context(
                        open(json_path, "a", encoding="utf-8")
                    )
                except OSError as error:
                    raise InputError(f"{json_path}: {error.strerror}") from error
            self._resources = resources.pop_all()
        self._likely_track_ids: set[int] = set()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        # Used by the thread only.
        self._revision = 0
        self._people: dict[int, Person] = {}  # the listed entries, by id

    def process_tracks(
        self, directory: Path, recorder: Recorder, pair: FramePair, tracks: Sequence[Track]
    ) -> None:
        """Call after `recorder.add_frame`. A new likely track is announced without delay."""
        if self._thread is None:
            arguments = directory, recorder.run_id
            self._thread = threading.Thread(target=self._run_loop, args=arguments, daemon=True)
            self._thread.start()
        likely_ids = {
            track.id for track in tracks if track.tier == "likely" and not track.withdrawn
        }
        lost_ids = {track.id for track in tracks if track.withdrawn} & self._likely_track_ids
        if lost_ids or likely_ids - self._likely_track_ids:
            self._likely_track_ids |= likely_ids
            self._likely_track_ids -= lost_ids
            recorder.flush()
            self._wake.set()

    def close(self) -> None:
        """Call after `recorder.finish_run`, so that the last alerts match the database."""
        if self._thread is not None:
            self._closing.set()
            self._wake.set()
            self._thread.join(_CLOSE_TIMEOUT_S)
        self._resources.close()

    def _run_loop(self, directory: Path, run_id: int) -> None:
        with Database(directory) as db:
            log = AnnouncementLog(run_id)
            publisher = self._tak_client and MarkerPublisher(db.uid, self._tak_client.send_marker)
            timeout_s, is_last_poll = _POLL_INTERVAL_S, False
            while not is_last_poll:
                self._wake.wait(timeout_s)
                self._wake.clear()
                is_last_poll, start_s = self._closing.is_set(), time.monotonic()
                try:
                    cluster_tracks(db)
                    with db.read_transaction():
                        lines = self._poll_changes(db, log)
                except (InputError, OSError) as error:  # the next poll reads the same changes
                    self._warn(f"alerts are held up: {error}")
                    continue
                timeout_s = max(_POLL_INTERVAL_S, (time.monotonic() - start_s) / _MAX_DUTY_CYCLE)
                if publisher:
                    likely_ids = (id_ for id_, p in log.announced.items() if p.tier == "likely")
                    publisher.publish_people(self._people[id_] for id_ in likely_ids)
                for file, line in lines:
                    self._write_line(file, line)

    def _poll_changes(self, db: Database, log: AnnouncementLog) -> list[tuple[TextIO, str]]:
        """Read the changed entries, and return the alert lines to write."""
        changed_ids = list_changed_people(db, self._revision)
        people = read_people(db, changed_ids)
        removed = {
            person_id: absence.merged_into
            for person_id in changed_ids - {person.id for person in people}
            if (absence := get_absence(db, person_id))
        }
        self._revision = get_revision(db)
        for person_id in changed_ids:
            self._people.pop(person_id, None)
        self._people |= {person.id: person for person in people if not person.is_weak}
        self.person_ids = {
            track.number: person.id
            for person in self._people.values()
            for track in person.tracks
            if track.run_id == log.run_id and track.number is not None
        }
        alerts = log.update_people(people, removed)
        return [item for alert in alerts for item in self._format_alert(db, alert)]

    def _format_alert(self, db: Database, alert: Alert) -> list[tuple[TextIO, str]]:
        is_urgent = alert.person.tier == "likely" and alert.retraction_reason is None
        bell = "\a" if is_urgent and self._terminal.isatty() else ""
        lines = [(self._terminal, bell + format_terminal_line(alert))]
        if self._json_file:
            lines.append((self._json_file, format_json_line(db, alert)))
        return lines

    def _write_line(self, file: TextIO, line: str) -> None:
        try:
            file.write(line + "\n")
            file.flush()
        except OSError as error:  # one closed reader must not silence the other channels
            self._warn(f"an alert could not be written: {error.strerror}")
