"""Verdicts, notes and hand-placed positions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from warmtrace.core.errors import InputError
from warmtrace.results.editing.history import commit_action, normalize_reviewer
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.people import get_person
from warmtrace.results.verdicts import resolve_verdicts
from warmtrace.storage.annotations import (
    insert_manual_position,
    insert_note,
    insert_verdict,
    read_verdicts,
)
from warmtrace.storage.database import Database
from warmtrace.storage.people import Verdict, read_person_rows, read_scores, resolve_person_id
from warmtrace.storage.review_log import Change

MAX_NOTE_LENGTH = 2000
_MIN_ERROR_M, _MAX_ERROR_M = 1, 10_000


class VerdictResult(NamedTuple):
    changed_ids: list[int]  # the entries on which the verdict is now in force
    conflict_ids: list[int]  # confirmed entries that it did not replace, and disagreements


def set_verdicts(
    db: Database,
    reviewer: str,
    ids: Sequence[int],
    verdict: Verdict,
    seen_verdicts: Mapping[int, Verdict | None] | None = None,
    seen_scores: Mapping[int, float] | None = None,
) -> VerdictResult:
    """Give one verdict to all of `ids`, as one undo step.

    `seen_verdicts` and `seen_scores` are what the reviewer's page displayed, by id. A confirmation
    is replaced only by a verdict on that one entry that saw it. Otherwise a single verdict is
    recorded as a conflict, and a bulk verdict skips the entry. It also skips ids without an entry.
    """
    if verdict not in get_args(Verdict):
        raise InputError(f"verdict must be one of {', '.join(get_args(Verdict))}, got {verdict!r}")
    reviewer, is_bulk = normalize_reviewer(reviewer), len(set(ids)) != 1
    result = VerdictResult([], [])
    with db.write_transaction():
        scores = read_scores(db, ids) if is_bulk else {ids[0]: get_person(db, ids[0]).score}
        changes: dict[int, Change] = {}
        for person in read_person_rows(db, scores):
            if is_bulk and person.verdict == "confirmed" != verdict:
                result.conflict_ids.append(person.id)
                continue
            seen_verdict = (seen_verdicts or {}).get(person.id)
            score = (seen_scores or {}).get(person.id, scores[person.id])
            row_id = insert_verdict(db, person.id, reviewer, verdict, seen_verdict, score)
            changes[person.id] = Change("verdicts.is_active", row_id, 0, 1)
        if changes:
            commit_action(db, reviewer, verdict, list(changes), changes.values())
        for person_id, rows in read_verdicts(db, changes).items():
            resolution = resolve_verdicts(rows)
            if resolution.verdict == verdict:
                result.changed_ids.append(person_id)
            if resolution.conflict or resolution.verdict == "confirmed" != verdict:
                result.conflict_ids.append(person_id)
    return result


def add_note(db: Database, reviewer: str, person_id: int, text: str) -> int:
    """Append a note to the entry that `person_id` is now part of, and return that entry's id."""
    reviewer, text = normalize_reviewer(reviewer), sanitize_text(text.strip())
    if not 0 < len(text) <= MAX_NOTE_LENGTH:
        raise InputError(f"a note must have 1 to {MAX_NOTE_LENGTH} characters, not {len(text)}")
    with db.write_transaction():
        person_id = get_person(db, resolve_person_id(db, person_id)).id
        row_id = insert_note(db, person_id, reviewer, text)
        commit_action(db, reviewer, "note", [person_id], [Change("notes.is_active", row_id, 0, 1)])
    return person_id


def set_position(
    db: Database, reviewer: str, person_id: int, latitude: float, longitude: float, error_m: float
) -> int:
    """Place an entry by hand, with the 95% radius `error_m`. Return `person_id`."""
    reviewer = normalize_reviewer(reviewer)
    for name, value, minimum, maximum in (
        ("latitude", latitude, -90, 90),
        ("longitude", longitude, -180, 180),
        ("radius in metres", error_m, _MIN_ERROR_M, _MAX_ERROR_M),
    ):
        if not minimum <= value <= maximum:
            raise InputError(f"the {name} must be from {minimum} to {maximum}, not {value}")
    with db.write_transaction():
        get_person(db, person_id)
        row_id = insert_manual_position(db, person_id, reviewer, latitude, longitude, error_m)
        change = Change("manual_positions.is_active", row_id, 0, 1)
        commit_action(db, reviewer, "position", [person_id], [change])
    return person_id
