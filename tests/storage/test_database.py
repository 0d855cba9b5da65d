"""Opening the database, its durability, and the rules of the storage package."""

import ast
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
from results.synthetic import begin_run, make_pair, make_track

import warmtrace
from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens, Pose
from warmtrace.export.outputs import write_outputs
from warmtrace.storage.database import Database
from warmtrace.storage.json_mapping import JsonMapping
from warmtrace.storage.pose_json import decode_pose, encode_pose

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, users and limits")

ENDLESS_SEARCH = """
import itertools
recorder = begin_run(sys.argv[1])
def run_search():
    for number in itertools.count(1):
        track = make_track(1 + (number - 1) // 10, (20, 20, 30, 40))
        recorder.add_frame(make_pair(number), [track])
        print(number, flush=True)
"""


def start_script(code, *arguments):
    code = f"import os, sys\nfrom results.synthetic import *\n{code}"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def test_only_storage_contains_sql_and_only_keys_decodes_track_keys():
    statement = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA|CREATE)\s+\S")
    package = Path(warmtrace.__file__).parent
    files_with_sql, files_with_shifts = set(package.rglob("*.sql")), set()
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8")
        strings = (n.value for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Constant))
        if any(statement.search(text) for text in strings if isinstance(text, str)):
            files_with_sql.add(path)
        if re.search(r"(track|key)\w* >> (32|_NUMBER_BITS)", source):
            files_with_shifts.add(path.name)
    assert {path.relative_to(package).parts[0] for path in files_with_sql} == {"storage"}
    assert files_with_shifts == {"keys.py"}


def test_stored_keys_are_independent_of_field_names():
    @dataclass
    class Sample:
        renamed: int
        added: int = 7

    mapping = JsonMapping(Sample, {"original": "renamed", "added": "added"})
    assert mapping.to_dict(Sample(1)) == {"original": 1, "added": 7}
    assert mapping.from_dict({"original": 2, "from_a_later_release": 3}) == Sample(2)
    with pytest.raises(TypeError, match="'original', 'renamed'"):
        JsonMapping(Sample, {"original": "original", "added": "added"})


def test_pose_survives_storage():
    clock = datetime(2025, 6, 12, 14, tzinfo=UTC)
    pose = Pose(47, 8, 60, lens=Lens(0.9, k1=0.1), clock=clock, home=(47.1, 8), swing_deg=(1, 2))
    assert decode_pose(encode_pose(pose)) == pose


def test_other_files_are_refused_unchanged(tmp_path):
    path = tmp_path / "search.sqlite"
    with pytest.raises(InputError, match="not a results directory"):
        Database(tmp_path)
    path.write_text("my notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        Database(tmp_path, create=True)
    assert path.read_text() == "my notes " * 100
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE other (value)")
    with pytest.raises(InputError, match="not a warmtrace database"):
        Database(tmp_path, create=True)


@posix_only
@pytest.mark.parametrize("source", ["format 1", "unfinished run"])
def test_read_only_directory_exports_but_refuses_changes(tmp_path, source):
    """The unfinished run's entry is unclustered, and is only in the write-ahead log."""
    code = """
from warmtrace.core.errors import InputError
from warmtrace.export.outputs import export_search, write_outputs
from pathlib import Path
root = Path(sys.argv[1])
export_search(root / "writable", "csv")  # completes the lazy imports
if os.geteuid() == 0:  # root ignores file permissions
    os.setuid(65534)
print(export_search(root / "locked", "csv", root / "people.csv")[1].included_ids)
try:
    write_outputs(root / "locked")
except InputError as error:
    print(error)
"""
    if source == "format 1":
        with closing(sqlite3.connect(tmp_path / "search.sqlite")) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(Path(__file__).with_name("format-1.sql").read_text("utf-8"))
    else:
        recorder = begin_run(tmp_path)
        recorder.add_frame(make_pair(1), [make_track(1, (20, 20, 30, 40))])
    with tempfile.TemporaryDirectory() as name:  # other users cannot enter `tmp_path`
        (root := Path(name)).chmod(0o777)
        shutil.copytree(tmp_path, root / "writable")
        shutil.copytree(tmp_path, root / "locked").chmod(0o555)
        expected_files = {path: path.read_bytes() for path in (root / "locked").iterdir()}
        with start_script(code, root) as process:
            included_ids, error = process.stdout.read().splitlines()
        assert included_ids == "[1]" and "is read-only" in error
        assert len((root / "people.csv").read_bytes().splitlines()) == 2
        assert {path: path.read_bytes() for path in (root / "locked").iterdir()} == expected_files
    if source != "format 1":
        recorder.finish_run(True)


@posix_only
def test_sigkill_loses_at_most_the_last_second(tmp_path):
    with start_script(f"{ENDLESS_SEARCH}\nrun_search()", tmp_path) as process:
        while int(process.stdout.readline()) < 200:
            pass
        people_before = write_outputs(tmp_path).people
        process.send_signal(signal.SIGKILL)
        frame_count = int(["200", *process.stdout.read().split()][-1])
    search = write_outputs(tmp_path)
    assert len(people_before) >= 19 and search.summary["frames"] >= frame_count - 11
    expected = {(person.id, person.first_seen_s) for person in people_before}
    assert expected <= {(person.id, person.first_seen_s) for person in search.people}


@posix_only
def test_full_disk_keeps_committed_tracks(tmp_path):
    code = f"""{ENDLESS_SEARCH}
import resource
from warmtrace.core.errors import InputError
resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))
try:
    run_search()
except InputError as error:
    print(error)
"""
    with start_script(code, tmp_path) as process:
        *_, last_frame, error = process.stdout.read().splitlines()
    assert "search.sqlite" in error and "full" in error
    assert len(write_outputs(tmp_path).people) >= int(last_frame) // 10 - 1 > 0


def test_interrupted_commit_is_repeated_by_finish_run(tmp_path, monkeypatch):
    recorder = begin_run(tmp_path)

    def interrupt_commit(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("warmtrace.results.ingest.recorder.update_run", interrupt_commit)
        recorder.add_frame(make_pair(1), [make_track(1, (20, 20, 30, 40))])
    recorder.finish_run(False)
    (person,) = write_outputs(tmp_path).people
    assert len(person.views) == 1
