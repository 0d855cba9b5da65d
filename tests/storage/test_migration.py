"""Databases of earlier and later formats."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from results.synthetic import FlightPass, record_frames

from warmtrace.core.errors import InputError
from warmtrace.export.outputs import write_outputs
from warmtrace.results.editing.history import redo_action, undo_action
from warmtrace.results.editing.merge_split import split_track
from warmtrace.results.people import get_person, read_people
from warmtrace.storage.database import Database
from warmtrace.storage.migration import FORMAT_VERSION
from warmtrace.storage.migrations.format_2 import entries_history

# What release 0.3.0 listed for format-1-reviewed.sql, and then after each of its undo steps.
RELEASE_STATES = json.loads(Path(__file__).with_name("format-1-reviewed.json").read_bytes())


def connect_directly(directory):
    return closing(sqlite3.connect(directory / "search.sqlite", isolation_level=None))


def load_dump(directory, name="format-1-reviewed.sql"):
    """The dumps stand for users' existing searches, so they must never be regenerated."""
    with connect_directly(directory) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(Path(__file__).with_name(name).read_text("utf-8"))


def summarize_people(people):
    return [[person.id, person.verdict, person.note, len(person.tracks)] for person in people]


def test_format_1_keeps_positions_and_boxes(tmp_path):
    load_dump(tmp_path, "format-1.sql")
    (person,) = write_outputs(tmp_path).people
    assert (person.id, person.verdict, round(person.latitude, 4)) == (1, "confirmed", 46.5)
    assert (tmp_path / "tracks" / "old.thermal.txt").read_text().startswith("1,1,")


def test_format_1_keeps_verdicts_notes_merges_and_low_score_entries(tmp_path):
    load_dump(tmp_path)
    search = write_outputs(tmp_path)
    assert summarize_people(search.people) == RELEASE_STATES[0]
    assert min(person.score for person in search.people) == 0.05 and not search.weak_people
    assert all(person.position and person.views for person in search.people)


def test_format_1_history_can_be_undone_and_redone(tmp_path):
    load_dump(tmp_path)
    with Database(tmp_path) as db:
        for expected in RELEASE_STATES[1:]:
            undo_action(db, "A")
            assert summarize_people(read_people(db)) == expected
        for expected in reversed(RELEASE_STATES[:-1]):
            redo_action(db, "A")
            assert summarize_people(read_people(db)) == expected


def test_format_1_merge_splits_back_into_its_entries(tmp_path):
    load_dump(tmp_path)
    with Database(tmp_path) as db:
        assert split_track(db, "A", 2, get_person(db, 2).tracks[1].key) == 4
        assert summarize_people(read_people(db, [2, 4])) == [
            [2, "confirmed", "red jacket, waving", 1],
            [4, "rejected", "by the café", 1],
        ]


def test_format_1_accepts_another_recording(tmp_path):
    load_dump(tmp_path)
    FlightPass({1: (40, 0)}, east_m=40).record_run(tmp_path, "third")
    people = summarize_people(write_outputs(tmp_path).people)
    assert sorted(people) == [*sorted(RELEASE_STATES[0]), [8, None, "", 1]]


def test_failed_migration_changes_nothing(tmp_path, monkeypatch):
    load_dump(tmp_path)
    with connect_directly(tmp_path) as connection:
        expected_dump = list(connection.iterdump())

    def interrupt_migration(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(entries_history._Replay, "apply_transition", interrupt_migration)
    with pytest.raises(KeyboardInterrupt):
        Database(tmp_path)
    with connect_directly(tmp_path) as connection:
        assert list(connection.iterdump()) == expected_dump
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)


def test_concurrent_connections_migrate_once(tmp_path):
    load_dump(tmp_path)

    def read_entries(_):
        with Database(tmp_path) as db:
            return summarize_people(read_people(db))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_entries, range(4))) == [RELEASE_STATES[0]] * 4


def test_newer_format_is_refused(tmp_path):
    record_frames(tmp_path, [[]])
    with connect_directly(tmp_path) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match=f"format {FORMAT_VERSION + 1}.*needs a newer warmtrace"):
        write_outputs(tmp_path)
