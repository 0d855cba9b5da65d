"""Resolving the verdicts of several reviewers into the one that is in force."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from warmtrace.results.thresholds import REOPEN_SCORE_MARGIN
from warmtrace.storage.annotations import VerdictRow, insert_verdict, read_verdicts
from warmtrace.storage.database import Database
from warmtrace.storage.people import Verdict, read_person_rows, read_scores, set_reviewed_verdict
from warmtrace.storage.review_log import Change, apply_changes


class Opinion(NamedTuple):
    reviewer: str
    verdict: Verdict


class Resolution(NamedTuple):
    verdict: Verdict | None = None
    reviewer: str | None = None  # who gave `verdict`
    score: float = 0.0  # the score that was displayed to `reviewer`
    conflict: tuple[Opinion, ...] = ()  # each reviewer's last verdict, if they differ
    is_reopened: bool = False


def resolve_verdicts(rows: Iterable[VerdictRow]) -> Resolution:
    """The last of `rows` is in force, unless it would replace a confirmation unseen."""
    resolution = Resolution()
    opinions: dict[str, Verdict] = {}
    for row in rows:
        if row.verdict is None or row.reviewer is None:  # a reset, unless the verdict has changed
            if resolution.verdict == "rejected" or row.seen_verdict == resolution.verdict:
                resolution, opinions = Resolution(is_reopened=row.reviewer is None), {}
            continue
        opinions[row.reviewer] = row.verdict
        if resolution.verdict != "confirmed" or "confirmed" in (row.verdict, row.seen_verdict):
            resolution = Resolution(row.verdict, row.reviewer, row.score)
    if len(set(opinions.values())) > 1:
        return resolution._replace(conflict=tuple(map(Opinion._make, opinions.items())))
    return resolution


def refresh_verdicts(db: Database, person_ids: Collection[int]) -> None:
    """Store the verdict in force for each of `person_ids`, after their rows have changed."""
    rows = read_verdicts(db, person_ids)
    for person_id in person_ids:
        set_reviewed_verdict(db, person_id, resolve_verdicts(rows.get(person_id, ())).verdict)


def reopen_rejections(db: Database, person_ids: Collection[int] | None = None) -> None:
    """Reset each rejected entry whose score has risen well above the one that was rejected."""
    people = read_person_rows(db, person_ids)
    scores = read_scores(db, [person.id for person in people if person.verdict == "rejected"])
    for person_id, rows in read_verdicts(db, scores).items():
        if scores[person_id] > resolve_verdicts(rows).score + REOPEN_SCORE_MARGIN:
            row_id = insert_verdict(db, person_id, None, None, "rejected", scores[person_id])
            apply_changes(db, [Change("verdicts.is_active", row_id, 0, 1)])
            refresh_verdicts(db, [person_id])
