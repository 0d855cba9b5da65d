"""Several reviewers' verdicts, notes, positions, merges and undo histories."""

import contextlib
import random

import pytest
from results.synthetic import (
    ORIGIN,
    FlightPass,
    begin_run,
    get_offset_m,
    make_pair,
    make_track,
    record_frames,
)

from warmtrace.core.errors import InputError
from warmtrace.export.outputs import write_outputs
from warmtrace.results.editing.actions import add_note, set_position, set_verdicts
from warmtrace.results.editing.history import get_history, redo_action, undo_action
from warmtrace.results.editing.manual_entry import add_person
from warmtrace.results.editing.merge_split import merge_people, preview_merge, split_track
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.results.people import get_person, read_people
from warmtrace.storage.changes import get_revision, list_changed_people
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageKey

FIRST_IMAGE = ImageKey(1, "thermal", 1)
BOX = 20, 20, 30, 40


@pytest.fixture
def db(tmp_path):
    """Entry 1 has two tracks. 2 was beside it. 3 and 4 were seen later, 3 being 49 m from 1."""
    FlightPass({1: (0, 0), 2: (8, 0)}, frames=3).record_run(tmp_path, "first")
    FlightPass({1: (0, 0)}, 4, (2, 1), frames=3, start_s=30).record_run(tmp_path, "second")
    FlightPass({1: (49, 0)}, 49, frames=3, score=0.4, start_s=60).record_run(tmp_path, "third")
    FlightPass({1: (-40, 0)}, -40, frames=3, score=0.3, start_s=90).record_run(tmp_path, "fourth")
    with Database(tmp_path) as db:
        cluster_tracks(db)
        yield db


def summarize_people(db):
    return {
        person.id: (person.verdict, person.note, len(person.tracks), person.position)
        for person in read_people(db)
    }


def get_verdicts(db):
    return {person.id: person.verdict for person in read_people(db) if person.verdict}


def test_every_action_can_be_undone_and_redone(db):
    second_track = get_person(db, 1).tracks[1].key
    actions = [
        lambda: set_verdicts(db, "A", [2, 3], "rejected"),
        lambda: add_note(db, "A", 4, "by the wall"),
        lambda: set_position(db, "A", 4, *ORIGIN, 5),
        lambda: merge_people(db, "A", 4, 3),
        lambda: split_track(db, "A", 1, second_track),
        lambda: add_person(db, "A", FIRST_IMAGE, (50, 50, 60, 70)),
        lambda: split_track(db, "A", 3, get_person(db, 3).tracks[0].key),
    ]
    states = [summarize_people(db)]
    for run_action in actions:
        run_action()
        assert summarize_people(db) != states[-1]
        states.append(summarize_people(db))
    for expected in reversed(states[:-1]):
        undo_action(db, "A")
        assert summarize_people(db) == expected
    assert get_history(db, "A") == (None, "rejected")
    for expected in states[1:]:
        redo_action(db, "A")
        assert summarize_people(db) == expected
    undo_action(db, "A")
    add_note(db, "A", 1, "a new action discards the redo stack")
    with pytest.raises(InputError, match="nothing to redo"):
        redo_action(db, "A")


def test_undo_reverts_only_the_reviewers_own_action(db):
    set_verdicts(db, "A", [1], "unsure")
    add_note(db, "A", 1, "a sheep?")
    set_verdicts(db, "B", [1], "confirmed", {1: "unsure"})
    add_note(db, "B", 1, "it waves")
    assert get_person(db, 1).note == "A: a sheep?\nB: it waves"
    undo_action(db, "A")
    undo_action(db, "A")
    person = get_person(db, 1)
    assert (person.verdict, person.verdict_by, person.note) == ("confirmed", "B", "B: it waves")
    with pytest.raises(InputError, match="nothing to undo"):
        undo_action(db, "A")


def test_confirmation_is_replaced_only_by_a_reviewer_who_saw_it(db):
    set_verdicts(db, "A", [1], "confirmed")
    assert set_verdicts(db, "B", [1], "rejected", {1: None}) == ([], [1])
    person = get_person(db, 1)
    assert person.verdict == "confirmed"
    assert person.conflict == (("A", "confirmed"), ("B", "rejected"))
    assert set_verdicts(db, "B", [1], "rejected", {1: "confirmed"}) == ([1], [1])
    assert set_verdicts(db, "A", [1], "rejected", {1: "rejected"}) == ([1], [])


def test_bulk_rejection_is_one_step_and_skips_confirmed_entries(db):
    set_verdicts(db, "A", [2], "confirmed")
    assert set_verdicts(db, "B", [1, 2, 3, 99], "rejected", {2: "confirmed"}) == ([1, 3], [2])
    undo_action(db, "B")
    assert get_verdicts(db) == {2: "confirmed"}


def test_note_follows_a_merge_but_a_verdict_is_refused(db):
    merge_people(db, "A", 3, 4)
    assert add_note(db, "B", 4, "written during the merge") == 3
    with pytest.raises(InputError, match="4 is now part of person 3"):
        set_verdicts(db, "B", [4], "rejected")


def test_redo_of_a_merge_cannot_hide_a_later_confirmation(db):
    add_note(db, "A", 1, "first")
    merge_people(db, "A", 3, 4)
    undo_action(db, "A")
    set_verdicts(db, "B", [4], "confirmed")
    with pytest.raises(InputError, match="B has since worked on"):
        redo_action(db, "A")
    assert get_verdicts(db) == {4: "confirmed"}
    assert undo_action(db, "A").kind == "note"


@pytest.mark.parametrize(("true_id", "false_id"), [(1, 3), (3, 1)])
@pytest.mark.parametrize("split_index", [0, -1])
def test_merge_with_a_distant_rejected_entry_and_split(db, true_id, false_id, split_index):
    set_verdicts(db, "A", [true_id], "confirmed")
    set_verdicts(db, "A", [false_id], "rejected")
    add_note(db, "A", false_id, "a rock")
    expected, revision = summarize_people(db), get_revision(db)
    preview = preview_merge(db, 1, 3)
    assert (summarize_people(db), get_revision(db)) == (expected, revision)
    assert preview.distance_m == pytest.approx(49, abs=2) and preview.shift_m[true_id] == 0

    merged = get_person(db, merge_people(db, "A", 1, 3))
    assert (merged.verdict, merged.position) == ("confirmed", preview.person.position)
    assert merged.error_m >= preview.distance_m - 2
    split_track(db, "A", 1, merged.tracks[split_index].key)
    assert summarize_people(db) == expected


@pytest.mark.parametrize(
    ("split_index", "expected"), [(0, {4: "confirmed"}), (1, {3: "confirmed"})]
)
def test_verdict_on_a_merged_entry_stays_with_the_remainder(db, split_index, expected):
    merge_people(db, "A", 3, 4)
    set_verdicts(db, "A", [3], "confirmed")
    assert split_track(db, "A", 3, get_person(db, 3).tracks[split_index].key) == 3 + split_index
    assert get_verdicts(db) == expected


def test_rejection_does_not_spread_through_a_merge(db):
    set_verdicts(db, "A", [3], "rejected")
    assert get_person(db, merge_people(db, "A", 3, 4)).verdict is None
    with pytest.raises(InputError, match="in view together"):
        merge_people(db, "A", 1, 2)


def test_mark_inside_a_box_confirms_that_entry_unless_forced(db):
    left, top, right, bottom = get_person(db, 2).views[0].box
    image_key, mark = get_person(db, 2).views[0].image_key, (left + 1, top + 1, right, bottom)
    assert add_person(db, "A", image_key, mark) == (2, False)
    assert get_verdicts(db) == {2: "confirmed"}
    assert add_person(db, "A", image_key, mark, force_new=True) == (5, True)
    assert merge_people(db, "A", 2, 5) == 2


def test_manual_position_overrides_the_tracks(db):
    set_position(db, "A", 3, *ORIGIN, 12)
    person = next(person for person in write_outputs(db.directory).people if person.id == 3)
    assert (get_offset_m(person), person.error_m, person.placed_by) == ((0, 0), 12, "A")


@pytest.mark.parametrize(
    ("run_action", "message"),
    [
        (lambda db: set_position(db, "A", 1, 465000000, 8, 5), "latitude must be from -90"),
        (lambda db: set_position(db, "A", 1, 46, float("nan"), 5), "longitude"),
        (lambda db: set_position(db, "A", 1, 46, 8, 0), "radius"),
        (lambda db: set_verdicts(db, "A", [1], "maybe"), "got 'maybe'"),
        (lambda db: set_verdicts(db, "A" * 41, [1], "unsure"), "40 characters"),
        (lambda db: add_note(db, "A", 1, " "), "1 to 2000"),
        (lambda db: add_note(db, "A", 99, "text"), "no person 99"),
        (lambda db: add_person(db, "A", FIRST_IMAGE, (900, 0, 910, 9)), "inside the picture"),
    ],
)
def test_invalid_action_is_refused_and_changes_nothing(db, run_action, message):
    revision = get_revision(db)
    with pytest.raises(InputError, match=message):
        run_action(db)
    assert (get_revision(db), get_history(db, "A")) == (revision, (None, None))


def test_rejected_track_is_reopened_when_its_score_rises(tmp_path):
    recorder = begin_run(tmp_path)
    with Database(tmp_path) as db:

        def report_score(number, score):
            recorder.add_frame(make_pair(number), [make_track(1, BOX, score)])
            recorder.flush()
            cluster_tracks(db)
            return get_person(db, 1)

        report_score(1, 0.09)
        set_verdicts(db, "A", [1], "rejected")
        assert report_score(2, 0.2).verdict == "rejected"
        person = report_score(3, 0.74)
        assert (person.status, person.is_reopened) == ("likely", True)
        # A page that still displays the old score cannot reject the new evidence.
        assert set_verdicts(db, "A", [1], "rejected", seen_scores={1: 0.09}).changed_ids == []
        set_verdicts(db, "A", [1], "rejected", seen_scores={1: 0.74})
        assert report_score(4, 0.8).verdict == "rejected"
    recorder.finish_run(True)


@pytest.mark.parametrize(("scores", "expected"), [((0.55, 0.9), "rejected"), ((0.15, 0.7), None)])
def test_rejection_survives_a_new_run_unless_the_entry_becomes_likely(tmp_path, scores, expected):
    record_frames(tmp_path, [[make_track(1, BOX, scores[0])]] * 3, complete=False)
    with Database(tmp_path) as db:
        cluster_tracks(db)
        set_verdicts(db, "A", [1], "rejected")
    record_frames(tmp_path, [[make_track(1, BOX, scores[1])]] * 6)
    assert [(person.id, person.verdict) for person in write_outputs(tmp_path).people] == [
        (1, expected)
    ]


def test_random_actions_keep_the_invariants_and_the_change_feed_complete(db):
    """No track or note is lost, and a client that follows the feed has the current entries."""
    rng = random.Random(0)
    expected_keys = sorted(track.key for person in read_people(db) for track in person.tracks)
    cache, revision = {}, 0
    for step in range(600):
        changed_ids = list_changed_people(db, revision)
        cache = {id_: person for id_, person in cache.items() if id_ not in changed_ids}
        cache |= {person.id: person for person in read_people(db, changed_ids)}
        revision, people = get_revision(db), read_people(db)
        assert {id_: person.__dict__ | {"linked": ()} for id_, person in cache.items()} == {
            person.id: person.__dict__ | {"linked": ()} for person in people
        }
        assert sorted(track.key for person in people for track in person.tracks) == expected_keys

        reviewer, person, other = rng.choice("AB"), rng.choice(people), rng.choice(people)
        foreign_notes = {n.id for p in people for n in p.notes if n.reviewer != reviewer}
        was_confirmed = any(p.verdict == "confirmed" and p.verdict_by != reviewer for p in people)
        may_replace_confirmation = False
        with contextlib.suppress(InputError):
            match rng.randrange(7):
                case 0:
                    verdict = rng.choice(["confirmed", "rejected", "rejected", "unsure"])
                    set_verdicts(db, reviewer, [person.id], verdict, {person.id: person.verdict})
                    may_replace_confirmation = True
                case 1:
                    add_note(db, reviewer, person.id, f"note {step}")
                case 2:
                    merge_people(db, reviewer, person.id, other.id)
                case 3:
                    split_track(db, reviewer, person.id, rng.choice(person.tracks).key)
                case 4 | 5:
                    # Undoing a split restores any verdict that was given on the merged entry.
                    may_replace_confirmation = undo_action(db, reviewer).kind == "split"
                case 6:
                    may_replace_confirmation = redo_action(db, reviewer).kind in (
                        "rejected",
                        "unsure",
                    )
        people = read_people(db)
        assert foreign_notes <= {note.id for person in people for note in person.notes}
        if was_confirmed and not may_replace_confirmation:
            assert any(person.verdict == "confirmed" for person in people)
