"""Adding recordings to a search."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, make_dataclass, replace
from pathlib import Path

import pytest
from results.synthetic import (
    FlightPass,
    list_track_numbers,
    make_pair,
    make_recording,
    make_track,
    record_frames,
)

from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.export.outputs import write_outputs
from warmtrace.footage.discovery.result import SkippedFile
from warmtrace.results.editing import actions
from warmtrace.results.ingest.store import SearchStore
from warmtrace.storage.database import Database

BOX_A, BOX_B, BOX_C = (20, 20, 30, 40), (120, 20, 130, 40), (220, 120, 230, 140)


def execute_sql(directory, statement, *arguments):
    with closing(sqlite3.connect(directory / "search.sqlite")) as connection, connection:
        connection.execute(statement, arguments)


def test_ids_are_stable_and_recording_names_are_unique(tmp_path):
    record_frames(
        tmp_path, [[make_track(1, BOX_A, 0.6), make_track(2, BOX_B, 0.7)]], "DJI_0001", "first card"
    )
    assert [(p.id, p.score) for p in write_outputs(tmp_path).people] == [(1, 0.7), (2, 0.6)]
    record_frames(tmp_path, [[make_track(1, BOX_A, 0.9)]], "dji_0001", "second card")
    record_frames(tmp_path, [[]], "../a:b", "third card")
    assert [(p.id, p.recording) for p in write_outputs(tmp_path).people] == [
        (3, "dji_0001-2"),
        (1, "DJI_0001"),
        (2, "DJI_0001"),
    ]
    assert sorted(path.name for path in (tmp_path / "tracks").iterdir()) == [
        "DJI_0001.thermal.txt",
        "_a_b.thermal.txt",
        "dji_0001-2.thermal.txt",
    ]


def test_only_a_complete_recording_counts_as_searched(tmp_path):
    record_frames(tmp_path, [[]], "whole")
    record_frames(tmp_path, [[]] * 21, "cut", complete=False)
    with SearchStore.open(tmp_path) as store:
        store.reserve_recording(make_recording("waiting"), "waiting")
    recordings = write_outputs(tmp_path).summary["recordings"]
    assert [recording["complete"] for recording in recordings] == [True, False, False]
    assert write_outputs(tmp_path).warnings == [
        "cut: searched only up to 0:02.0, not to its end",
        "waiting: not searched",
    ]


def test_run_replacement_keeps_ids_and_verdicts_even_if_interrupted(tmp_path):
    first = [
        make_track(1, BOX_A, 0.9),
        make_track(2, BOX_B, 0.8),
        make_track(3, BOX_C, 0.7),
        make_track(4, (60, 60, 70, 80), 0.6),
    ]
    record_frames(tmp_path, [first] * 20, complete=False)
    write_outputs(tmp_path)
    with Database(tmp_path) as db:
        actions.set_verdicts(db, "", [1], "rejected")
        actions.set_verdicts(db, "", [3], "confirmed")
        actions.add_note(db, "", 1, "a sheep")

    record_frames(tmp_path, [[make_track(1, BOX_A)]] * 5, complete=False)
    assert sorted(person.id for person in write_outputs(tmp_path).people) == [1, 2, 3, 4]

    # Under other track ids, without two of them, and with someone new.
    second = [make_track(1, BOX_B, 0.8), make_track(2, BOX_A, 0.9)]
    record_frames(tmp_path, [second] * 20 + [[make_track(3, (200, 9, 210, 29), 0.95)]] * 5)
    search = write_outputs(tmp_path)
    assert [(p.id, p.verdict, p.note, len(p.tracks)) for p in search.people] == [
        (3, "confirmed", "", 1),
        (5, None, "", 1),
        (2, None, "", 1),
        (1, "rejected", "a sheep", 1),
    ]
    assert (search.warnings, search.summary["frames"]) == ([], 25)
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 3


def test_other_settings_are_refused_with_the_reason(tmp_path):
    record_frames(tmp_path, [[]])
    with pytest.raises(InputError, match="method = 'fused', not 'kummerle'"):
        SearchStore.open(tmp_path, Settings(method="kummerle"))
    with pytest.raises(InputError, match=r"fused\.added_later = None, not 2"):
        SearchStore.open(tmp_path, Settings(fused=make_dataclass("Later", ["added_later"])(2)))
    SearchStore.open(tmp_path, Settings(kummerle=make_dataclass("Other", ["unused"])(2))).close()


def test_settings_that_another_release_added_or_dropped_do_not_matter(tmp_path):
    record_frames(tmp_path, [[]])
    older = {"method": "fused", "fused": {"dropped_since": 1}}
    execute_sql(tmp_path, "UPDATE meta SET value = ? WHERE key = 'settings'", json.dumps(older))
    SearchStore.open(tmp_path, Settings()).close()
    name = next(iter(asdict(Settings().fused)))
    older["fused"][name] = "another value"
    execute_sql(tmp_path, "UPDATE meta SET value = ? WHERE key = 'settings'", json.dumps(older))
    with pytest.raises(InputError, match=f"fused.{name} = 'another value'"):
        SearchStore.open(tmp_path, Settings())


def test_results_are_independent_of_worker_order_and_location(tmp_path):
    passes = {name: FlightPass({1: (0, 0), 2: (east, 9)}) for name, east in (("a", -9), ("b", 9))}
    texts = set()
    for schedule in ("in order", "reversed", "at once", "elsewhere"):
        with SearchStore.open(directory := tmp_path / schedule, Settings()) as store:
            for name in passes:
                store.reserve_recording(make_recording(name), name)
            for name in {"in order": "ab", "reversed": "ba"}.get(schedule, ""):
                passes[name].record_run(directory, name)
            for name in "ba" if schedule == "elsewhere" else "":
                passes[name].record_run(tmp_path / name, name)
                store.import_runs(tmp_path / name)
            with ThreadPoolExecutor() as pool:
                names = "ab" if schedule == "at once" else ""
                for job in [
                    pool.submit(passes[name].record_run, directory, name) for name in names
                ]:
                    job.result()
        assert list_track_numbers(write_outputs(directory)) == [[1, 1], [2], [2]]
        files = ["people.csv", "coverage.geojson", "run.json", "tracks/b.thermal.txt"]
        texts.add("".join((directory / name).read_text("utf-8") for name in files))
    assert len(texts) == 1


def test_errors_of_earlier_cards_stay_in_the_report_only(tmp_path):
    with SearchStore.open(tmp_path, Settings()) as store:
        store.record_skipped_files([SkippedFile(Path("first.mp4"), "first.mp4: empty", True)])
    with SearchStore.open(tmp_path, Settings()) as store:
        store.begin_run(make_recording(), "clip").finish_run(False, errors=["second.mp4: cut off"])
    assert write_outputs(tmp_path, store.opened_at).errors == ["second.mp4: cut off"]
    assert "first.mp4: empty" in (tmp_path / "report.html").read_text("utf-8")


def test_live_track_is_committed_immediately_and_keeps_its_id(tmp_path):
    with SearchStore.open(tmp_path, Settings()) as store:
        recorder = store.begin_run(make_recording(live=True), "stream")
        recorder.add_frame(make_pair(1), [])
        recorder.add_frame(make_pair(2), [make_track(7, BOX_A, 0.6)])
        assert [person.id for person in write_outputs(tmp_path).people] == [1]
        recorder.add_frame(make_pair(3), [make_track(7, BOX_A, 0.7), make_track(8, BOX_B, 0.99)])
        recorder.finish_run(True)
    assert [(p.id, p.score) for p in write_outputs(tmp_path).people] == [(2, 0.99), (1, 0.7)]


def test_a_directory_with_an_earlier_releases_default_accepts_the_current_one(tmp_path):
    earlier = Settings(method="kummerle", kummerle=KummerleSettings(cold_penalty=0.4))
    with SearchStore.open(tmp_path, earlier) as store:
        recorder = store.begin_run(make_recording(), "clip")
    recorder.add_frame(make_pair(1), [])
    recorder.finish_run(True)
    with pytest.raises(InputError, match="cold_penalty"):
        SearchStore.open(tmp_path, replace(earlier, kummerle=KummerleSettings(cold_penalty=0.3)))
    SearchStore.open(tmp_path, Settings(method="kummerle")).close()
