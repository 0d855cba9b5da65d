"""The boxes of the likely people, as MOTChallenge text."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from warmtrace.results.people import Person
from warmtrace.storage.atomic_write import atomic_path
from warmtrace.storage.boxes import BoxRow, iterate_boxes
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_recordings


def write_tracks(db: Database, people: list[Person]) -> None:
    """Write `tracks/<recording>.<camera>.txt` for each searched recording."""
    labels = {
        track.key: (person.id, person.score)
        for person in people
        if person.tier == "likely" and person.verdict != "rejected" and person.kind == "person"
        for track in person.tracks
    }
    recordings = list_recordings(db)
    names = {f"{each.name}.{camera}.txt" for each in recordings for camera in each.inputs}
    for camera in ("thermal", "visible"):  # of recordings that have become part of another
        for stale_path in (db.directory / "tracks").glob(f"*.{camera}.txt"):
            if unicodedata.normalize("NFC", stale_path.name) not in names:
                stale_path.unlink(missing_ok=True)
    for recording in recordings:
        if recording.current_run is None:
            continue
        for camera in recording.inputs:
            rows = iterate_boxes(db, recording.current_run.id, camera, labels)
            with (
                atomic_path(db.directory / "tracks" / f"{recording.name}.{camera}.txt") as path,
                path.open("w", encoding="ascii", newline="") as file,
            ):
                file.writelines(_format_rows(rows, labels))


def _format_rows(rows: Iterable[BoxRow], labels: dict[int, tuple[int, float]]) -> Iterator[str]:
    """Yield one line per frame and person. `labels` is the person id and score, by track key."""
    for frame, frame_rows in groupby(rows, attrgetter("frame")):
        # Of a person's tracks in one frame, the one with the most reliable state wins.
        best_rows = {labels[row.track]: row for row in sorted(frame_rows, key=attrgetter("state"))}
        for (person_id, score), (_, _, left, top, right, bottom, _) in sorted(best_rows.items()):
            box = f"{left + 1:.2f},{top + 1:.2f},{right - left:.2f},{bottom - top:.2f}"
            yield f"{frame},{person_id},{box},{score:.3f},-1,-1,-1\n"
