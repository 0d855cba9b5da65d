"""The undo log. An action is a list of changes to single cells, so it can be run either way."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

from warmtrace.storage.database import Database
from warmtrace.storage.people import Verdict

type ActionKind = Verdict | Literal["note", "position", "merge", "split", "add"]
type ActionState = Literal["done", "undone", "discarded"]
type Field = Literal[
    "verdicts.is_active",
    "verdicts.person",
    "notes.is_active",
    "notes.person",
    "manual_positions.is_active",
    "manual_positions.person",
    "people.merged_into",
    "tracks.person",
    "tracks.overlay",
    "tracks.was_rejected",
]

_NEXT_SEQUENCE = "(SELECT coalesce(max(sequence), 0) + 1 FROM review_actions)"


class Change(NamedTuple):
    field: Field  # table.column
    row_id: int
    old_value: int | None
    new_value: int | None

    def invert(self) -> Self:
        return self._replace(old_value=self.new_value, new_value=self.old_value)


class Action(NamedTuple):
    id: int
    kind: ActionKind
    person_ids: tuple[int, ...]  # of a merge: the surviving entry, then the absorbed one


def apply_changes(db: Database, changes: Iterable[Change]) -> list[Change]:
    """Apply each change whose cell still holds `old_value`, and return those that were applied."""
    applied = []
    for change in changes:
        table, column = change.field.split(".")
        cursor = db.execute(
            f'UPDATE "{table}" SET "{column}" = ? WHERE id = ? AND "{column}" IS ?',
            (change.new_value, change.row_id, change.old_value),
        )
        if cursor.rowcount:
            applied.append(change)
    return applied


def list_row_owners(db: Database, changes: Iterable[Change]) -> set[int]:
    """Return the ids of the people to whom the rows of `changes` now belong."""
    person_ids = set()
    for change in changes:
        table, _ = change.field.split(".")
        column = "id" if table == "people" else "person"
        person_ids.add(
            db.fetch_value(f'SELECT {column} FROM "{table}" WHERE id = ?', change.row_id)
        )
    return person_ids - {None}


def insert_action(
    db: Database,
    reviewer: str,
    kind: ActionKind,
    person_ids: Sequence[int],
    changes: Iterable[Change],
) -> None:
    """Log an action, and discard the reviewer's redo stack."""
    db.execute(
        "UPDATE review_actions SET state = 'discarded' WHERE reviewer = ? AND state = 'undone'",
        (reviewer,),
    )
    action_id = db.insert_row(
        f"""INSERT INTO review_actions (reviewer, kind, people, created_at, sequence)
            VALUES (?, ?, ?, ?, {_NEXT_SEQUENCE})""",
        *(reviewer, kind, json.dumps(list(person_ids)), time.time()),
    )
    db.executemany(
        """INSERT INTO review_changes (action, field, row_id, old_value, new_value)
           VALUES (?, ?, ?, ?, ?)""",
        [(action_id, *change) for change in changes],
    )


def set_action_state(db: Database, action_id: int, reviewer: str, state: ActionState) -> None:
    """Set the state. A format-1 action, which has no reviewer, becomes that of `reviewer`."""
    db.execute(
        f"""UPDATE review_actions SET state = ?, reviewer = ?, sequence = {_NEXT_SEQUENCE}
            WHERE id = ?""",
        (state, reviewer, action_id),
    )


def read_changes(db: Database, action_id: int) -> list[Change]:
    query = """SELECT field, row_id, old_value, new_value FROM review_changes
               WHERE action = ? ORDER BY rowid"""
    return list(map(Change._make, db.execute(query, (action_id,))))


def find_next_undo(db: Database, reviewer: str) -> Action | None:
    """Return the reviewer's last action or, if there is none, the last format-1 action."""
    clause = "state = 'done' AND (reviewer = ? OR reviewer IS NULL) ORDER BY id DESC LIMIT 1"
    return next(iter(_read_actions(db, clause, reviewer)), None)


def find_next_redo(db: Database, reviewer: str) -> Action | None:
    clause = "state = 'undone' AND reviewer = ? ORDER BY id LIMIT 1"
    return next(iter(_read_actions(db, clause, reviewer)), None)


def list_merges(db: Database, person_id: int) -> list[Action]:
    """Return the reviewers' merges into `person_id` that are still in force, latest first."""
    clause = """id IN (SELECT max(id) FROM review_actions WHERE kind = 'merge' AND state != 'undone'
                    AND json_extract(people, '$[0]') = ?1
                    AND json_extract(people, '$[1]')
                        IN (SELECT id FROM people WHERE merged_into = ?1)
                    GROUP BY people)
                ORDER BY id DESC"""
    return _read_actions(db, clause, person_id)


def list_later_verdict_ids(db: Database, action: Action) -> list[int]:
    """Return the ids of the `verdicts` rows that actions after `action` created."""
    query = """SELECT row_id FROM review_changes
               WHERE action > ? AND field = 'verdicts.is_active' AND new_value"""
    return [row_id for (row_id,) in db.execute(query, (action.id,))]


def find_intervening_reviewer(db: Database, action: Action, reviewer: str) -> str | None:
    """Return another reviewer who has acted on the action's entries since it was done or undone."""
    query = """SELECT later.reviewer FROM review_actions AS later, json_each(later.people) AS person
               WHERE later.sequence > (SELECT sequence FROM review_actions WHERE id = ?)
               AND later.reviewer != ? AND later.state != 'discarded'
               AND person.value IN (SELECT value FROM json_each(?))"""
    return db.fetch_value(query, action.id, reviewer, json.dumps(action.person_ids))


def _read_actions(db: Database, clause: str, *parameters: object) -> list[Action]:
    rows = db.execute(f"SELECT id, kind, people FROM review_actions WHERE {clause}", parameters)
    return [Action(action_id, kind, tuple(json.loads(people))) for action_id, kind, people in rows]
