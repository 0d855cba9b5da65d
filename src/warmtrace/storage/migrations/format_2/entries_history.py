"""Convert format 1's verdicts, notes and undo history to the tables of `entries.sql`.

A format-1 action stores a snapshot of the rows before it. Walking the actions backwards gives the
state after each one, and replaying them forwards gives the changes.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warmtrace.storage.database import Database
from warmtrace.storage.keys import MANUAL_TRACK_FLAG, get_track_number

type _Change = tuple[str, int, int | None, int | None]


class _PersonState(NamedTuple):
    verdict: str | None = None
    note: str = ""
    merged_into: int | None = None


def apply_migration(db: Database) -> None:
    query = "SELECT id, verdict, note, merged_into FROM people"
    states = {row[0]: _PersonState(*row[1:]) for row in db.execute(query)}
    query = "SELECT id, made_at, kind, undo FROM actions ORDER BY id DESC"
    actions = []
    for action_id, created_at, kind, text in db.execute(query).fetchall():
        snapshot = json.loads(text)
        transitions = {}
        for row in snapshot["people"]:
            before = _PersonState(row["verdict"], row["note"], row["merged_into"])
            transitions[row["id"]] = before, states[row["id"]]
            states[row["id"]] = before
        actions.append((action_id, created_at, kind, snapshot["tracks"], transitions))

    replay = _Replay(db)
    for person_id, initial_state in states.items():
        replay.apply_transition(person_id, _PersonState(), initial_state, None)
    for action_id, created_at, kind, old_owners, transitions in reversed(actions):
        changes = _list_track_changes(db, kind, list(transitions), old_owners)
        for person_id, (before, after) in transitions.items():
            changes += replay.apply_transition(person_id, before, after, created_at)
        db.execute(
            """INSERT INTO review_actions (id, sequence, kind, people, created_at)
               VALUES (?1, ?1, ?2, ?3, ?4)""",
            (action_id, kind, json.dumps(list(transitions)), created_at),
        )
        db.executemany(
            """INSERT INTO review_changes (action, field, row_id, old_value, new_value)
               VALUES (?, ?, ?, ?, ?)""",
            [(action_id, *change) for change in changes],
        )
    db.execute("DROP TABLE actions")
    db.execute("ALTER TABLE people DROP COLUMN note")


def _list_track_changes(
    db: Database, kind: str, person_ids: list[int], old_owners: dict[str, Any]
) -> list[_Change]:
    if kind == "add":
        rows = db.execute("SELECT id FROM tracks WHERE id & ?", (MANUAL_TRACK_FLAG,))
        number = MANUAL_TRACK_FLAG + person_ids[0]
        return [("tracks.overlay", key, 1, 0) for (key,) in rows if get_track_number(key) == number]
    new_owner = person_ids[0] if kind == "merge" else person_ids[-1]
    return [("tracks.person", int(key), owner, new_owner) for key, owner in old_owners.items()]


@dataclass
class _Replay:
    db: Database
    note_ids: dict[int, int] = field(default_factory=dict)  # each person's active note

    def apply_transition(
        self, person_id: int, before: _PersonState, after: _PersonState, created_at: float | None
    ) -> list[_Change]:
        """Insert the rows that take `person_id` from `before` to `after`."""
        changes: list[_Change] = []
        if after.verdict != before.verdict:
            row_id = self.db.insert_row(
                """INSERT INTO verdicts (person, reviewer, verdict, seen_verdict, score, is_active)
                   SELECT ?1, '', ?2, ?3, coalesce(max(score), 1), 1
                   FROM tracks WHERE person = ?1""",
                *(person_id, after.verdict, before.verdict),
            )
            changes.append(("verdicts.is_active", row_id, 0, 1))
        if after.note != before.note:
            if row_id := self.note_ids.pop(person_id, 0):
                self.db.execute("UPDATE notes SET is_active = 0 WHERE id = ?", (row_id,))
                changes.append(("notes.is_active", row_id, 1, 0))
            if after.note:
                self.note_ids[person_id] = row_id = self.db.insert_row(
                    """INSERT INTO notes (person, reviewer, text, created_at, is_active)
                       VALUES (?, '', ?, ?, 1)""",
                    *(person_id, after.note, created_at),
                )
                changes.append(("notes.is_active", row_id, 0, 1))
        if after.merged_into != before.merged_into:
            changes.append(("people.merged_into", person_id, before.merged_into, after.merged_into))
        return changes
