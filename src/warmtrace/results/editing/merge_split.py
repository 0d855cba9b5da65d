"""Merging two entries into one, and splitting a track off an entry."""

from typing import NamedTuple

from warmtrace.core.errors import InputError
from warmtrace.locate.position import compute_distance_m
from warmtrace.results.editing.history import commit_action, normalize_reviewer
from warmtrace.results.people import Person, get_person, has_covisible_tracks
from warmtrace.storage import review_log
from warmtrace.storage.annotations import insert_verdict, read_manual_positions
from warmtrace.storage.database import Database
from warmtrace.storage.people import Verdict, insert_person
from warmtrace.storage.review_log import Change
from warmtrace.storage.tracks import list_track_keys

# The merged entry gets the first of these that either entry has, so a rejection never spreads.
_VERDICT_PRECEDENCE: list[Verdict | None] = ["confirmed", "unsure", None, "rejected"]


class MergePreview(NamedTuple):
    person: Person  # the entry that the merge would give
    distance_m: float | None  # between the two entries, if both have a position
    shift_m: dict[int, float]  # from each entry's position to the merged one, by id


def merge_people(db: Database, reviewer: str, first_id: int, second_id: int) -> int:
    """Merge two entries, and return the id that remains, which is the lower one."""
    reviewer = normalize_reviewer(reviewer)
    if first_id == second_id:
        raise InputError("choose another person to merge with")
    with db.write_transaction():
        survivor, absorbed = (get_person(db, id_) for id_ in sorted((first_id, second_id)))
        # A track that a reviewer added may duplicate a detected one in the same frame.
        detected = [[t for t in p.tracks if t.number is not None] for p in (survivor, absorbed)]
        if has_covisible_tracks(*detected):
            raise InputError(
                f"{first_id} and {second_id} were in view together, so they are two people"
            )
        changes = _list_merge_changes(db, reviewer, survivor, absorbed)
        commit_action(db, reviewer, "merge", [survivor.id, absorbed.id], changes)
    return survivor.id


def preview_merge(db: Database, first_id: int, second_id: int) -> MergePreview:
    """Return what `merge_people` would give, or raise its error. Nothing is changed."""
    with db.trial_transaction():
        first, second = get_person(db, first_id), get_person(db, second_id)
        merged = get_person(db, merge_people(db, "", first_id, second_id))
    shift_m = {
        person.id: compute_distance_m(person.position, merged.position)
        for person in (first, second)
        if person.position and merged.position
    }
    distance_m = None
    if first.position and second.position:
        distance_m = compute_distance_m(first.position, second.position)
    return MergePreview(merged, distance_m, shift_m)


def split_track(db: Database, reviewer: str, person_id: int, track_key: int) -> int:
    """Separate a track from its entry, and return the id of the entry that now holds it.

    If reviewers merged the entry, this reverses the merge, and each part gets back its own id,
    verdict and notes. Otherwise the track becomes a new, unreviewed entry.
    """
    reviewer = normalize_reviewer(reviewer)
    with db.write_transaction():
        keys = [track.key for track in get_person(db, person_id).tracks]
        if track_key not in keys or len(keys) == 1:
            raise InputError(f"person {person_id} has no such sighting to split off")
        if (holder_id := _reverse_merges(db, reviewer, person_id, track_key, keys)) is not None:
            return holder_id
        new_id = insert_person(db, merged_into=person_id)
        changes = [
            Change("people.merged_into", new_id, person_id, None),
            Change("tracks.person", track_key, person_id, new_id),
            Change("tracks.was_rejected", track_key, 1, 0),
        ]
        commit_action(db, reviewer, "split", [person_id, new_id], changes)
    return new_id


def _list_merge_changes(
    db: Database, reviewer: str, survivor: Person, absorbed: Person
) -> list[Change]:
    ids = absorbed.id, survivor.id
    positions = read_manual_positions(db, [absorbed.id]).get(absorbed.id, [])
    changes = [
        Change("people.merged_into", absorbed.id, None, survivor.id),
        *(Change("tracks.person", key, *ids) for key in list_track_keys(db, absorbed.id)),
        *(Change("notes.person", note.id, *ids) for note in absorbed.notes),
        *(Change("manual_positions.person", position.id, *ids) for position in positions),
    ]
    winner, loser = sorted((survivor, absorbed), key=lambda p: _VERDICT_PRECEDENCE.index(p.verdict))
    if loser.verdict == "rejected" != winner.verdict:
        changes += [Change("tracks.was_rejected", track.key, 0, 1) for track in loser.tracks]
    if winner.verdict != survivor.verdict or winner.verdict == "rejected":
        author = reviewer if winner.verdict_by is None else winner.verdict_by
        score = max(survivor.score, absorbed.score)
        row_id = insert_verdict(db, survivor.id, author, winner.verdict, survivor.verdict, score)
        changes.append(Change("verdicts.is_active", row_id, 0, 1))
    return changes


def _reverse_merges(
    db: Database, reviewer: str, person_id: int, track_key: int, entry_keys: list[int]
) -> int | None:
    """Reverse the merge that brought in `track_key` or, if none did, every merge.

    Return the id of the entry that now holds the track, or None if there is no merge to reverse.
    """
    merges = {}
    for action in review_log.list_merges(db, person_id):
        changes = review_log.read_changes(db, action.id)
        moved_keys = {change.row_id for change in changes if change.field == "tracks.person"}
        if moved_keys.isdisjoint(entry_keys) or moved_keys.issuperset(entry_keys):
            continue  # one side's tracks were withdrawn
        inverse = [change.invert() for change in reversed(changes)]
        if track_key in moved_keys:
            commit_action(db, reviewer, "split", action.person_ids, inverse)
            return action.person_ids[1]
        merges[action] = inverse
    if not merges:
        return None
    # Verdicts given after the last merge stay with the remainder, not with the split-off track.
    last_merge = next(iter(merges))
    changes = [change for inverse in merges.values() for change in inverse] + [
        Change("verdicts.person", row_id, person_id, last_merge.person_ids[1])
        for row_id in review_log.list_later_verdict_ids(db, last_merge)
    ]
    restored_ids = [action.person_ids[1] for action in merges]
    commit_action(db, reviewer, "split", [person_id, *restored_ids], changes)
    return person_id
