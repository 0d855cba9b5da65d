"""Each reviewer's own undo and redo."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from warmtrace.core.errors import InputError
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.verdicts import refresh_verdicts, reopen_rejections
from warmtrace.storage import review_log
from warmtrace.storage.database import Database
from warmtrace.storage.people import resolve_person_id
from warmtrace.storage.review_log import Action, ActionKind, Change

MAX_REVIEWER_LENGTH = 40
_STRUCTURAL_KINDS = ("merge", "split", "add")
_MOVABLE_KINDS = ("note", "position")  # a merge moves their active rows to the surviving entry


class History(NamedTuple):
    undo_kind: ActionKind | None
    redo_kind: ActionKind | None


def normalize_reviewer(reviewer: str) -> str:
    """Return the name on one line. An empty name is an unnamed reviewer."""
    name = sanitize_text(" ".join(reviewer.split()))
    if len(name) > MAX_REVIEWER_LENGTH:
        raise InputError(f"a name may have {MAX_REVIEWER_LENGTH} characters at most")
    return name


def commit_action(
    db: Database,
    reviewer: str,
    kind: ActionKind,
    person_ids: Sequence[int],
    changes: Iterable[Change],
) -> None:
    """Apply `changes` as one undo step, inside a write transaction."""
    applied = review_log.apply_changes(db, changes)
    review_log.insert_action(db, reviewer, kind, person_ids, applied)
    _refresh_people(db, person_ids)


def get_history(db: Database, reviewer: str) -> History:
    reviewer = normalize_reviewer(reviewer)
    undo, redo = review_log.find_next_undo(db, reviewer), review_log.find_next_redo(db, reviewer)
    return History(undo.kind if undo else None, redo.kind if redo else None)


def undo_action(db: Database, reviewer: str) -> Action:
    """Revert the reviewer's last action, and return it. Other reviewers' actions stay in force."""
    return _replay_action(db, normalize_reviewer(reviewer), is_undo=True)


def redo_action(db: Database, reviewer: str) -> Action:
    """Reapply the reviewer's last undone action, and return it."""
    return _replay_action(db, normalize_reviewer(reviewer), is_undo=False)


def _replay_action(db: Database, reviewer: str, is_undo: bool) -> Action:
    verb = "undo" if is_undo else "redo"
    with db.write_transaction():
        action = (review_log.find_next_undo if is_undo else review_log.find_next_redo)(db, reviewer)
        if action is None:
            raise InputError(f"there is nothing to {verb}")
        if (obstacle := _find_obstacle(db, action, reviewer, is_undo)) is None:
            changes = review_log.read_changes(db, action.id)
            if is_undo:
                changes = [change.invert() for change in reversed(changes)]
            review_log.apply_changes(db, changes)
            review_log.set_action_state(db, action.id, reviewer, "undone" if is_undo else "done")
            # A later merge or split may have moved the rows to another entry.
            _refresh_people(db, {*action.person_ids, *review_log.list_row_owners(db, changes)})
            return action
        # Discarded, so that it does not block the rest of the stack.
        review_log.set_action_state(db, action.id, reviewer, "discarded")
    raise InputError(f"cannot {verb} that step, because {obstacle}; it is skipped")


def _find_obstacle(db: Database, action: Action, reviewer: str, is_undo: bool) -> str | None:
    """Return why replaying `action` could hide another reviewer's work, or None."""
    if action.kind in _STRUCTURAL_KINDS:
        other = review_log.find_intervening_reviewer(db, action, reviewer)
        if other is not None:
            return (
                f"{other or 'another reviewer'} has since worked on person {action.person_ids[0]}"
            )
    elif len(action.person_ids) == 1 and not (is_undo and action.kind in _MOVABLE_KINDS):
        (person_id,) = action.person_ids
        if (surviving_id := resolve_person_id(db, person_id)) != person_id:
            return f"person {person_id} is now part of person {surviving_id}"
    return None


def _refresh_people(db: Database, person_ids: Collection[int]) -> None:
    refresh_verdicts(db, person_ids)
    reopen_rejections(db, person_ids)
