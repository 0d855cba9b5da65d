"""A live search's state and its recorded outages."""

import math
import time
from dataclasses import replace

import pytest

from warmtrace.results.live_status import LiveStatus, read_live_statuses, write_live_status
from warmtrace.search import live_monitor
from warmtrace.search.live_monitor import LiveMonitor, classify_state
from warmtrace.storage.database import Database
from warmtrace.storage.outages import list_outages


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path, create=True) as db:
        yield db


def wait_for_state(directory, state):
    deadline_s = time.monotonic() + 60
    while [status.state for status in read_live_statuses(directory)] != [state]:
        assert time.monotonic() < deadline_s, f"the state never became {state}"
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("thermal_idle_s", "visible_idle_s", "processing_s", "expected"),
    [
        (math.inf, math.inf, -math.inf, ("waiting", 0, [])),
        (0.1, 1.0, 0.5, ("searching", 0, [])),
        (0.1, 2.0, 0.5, ("camera_lost", 2, ["visible"])),
        (3.0, 2.0, -math.inf, ("stream_lost", 2, ["thermal", "visible"])),
        (0.1, 0.1, 2.5, ("stalled", 2.5, [])),
    ],
)
def test_state_follows_arrival_times(thermal_idle_s, visible_idle_s, processing_s, expected):
    idle_s = {"thermal": thermal_idle_s, "visible": visible_idle_s}
    assert classify_state(idle_s, processing_s) == expected


def test_outage_runs_from_the_last_frame_to_the_next(db, monkeypatch):
    monkeypatch.setattr(live_monitor, "_CAMERA_TIMEOUT_S", 0.6)
    with LiveMonitor(db.directory, ["thermal"], print) as monitor:
        monitor.get_arrival_time = lambda camera: time.monotonic()
        wait_for_state(db.directory, "searching")
        lost_at, lost_s = time.time(), time.monotonic()
        monitor.get_arrival_time = lambda camera: lost_s
        wait_for_state(db.directory, "stream_lost")
        resumed_at = time.time()
        monitor.get_arrival_time = lambda camera: time.monotonic()
        wait_for_state(db.directory, "searching")
    (outage,) = [outage for outage in list_outages(db) if outage.kind == "stream_lost"]
    assert lost_at - 0.3 < outage.started_at < resumed_at - 0.3
    assert outage.ended_at >= resumed_at
    assert read_live_statuses(db.directory) == []


def test_restart_records_the_time_since_a_killed_search(db):
    killed_at = time.time() - 90
    status = LiveStatus("killed", "searching", killed_at - 60, killed_at, ["thermal"], [])
    write_live_status(db.directory, status)
    (db.directory / ".live-empty.json").touch()
    assert read_live_statuses(db.directory) == [
        replace(status, state="search_dead", since=killed_at)
    ]
    with LiveMonitor(db.directory, ["thermal"], print):
        wait_for_state(db.directory, "waiting")
    (outage,) = list_outages(db)
    assert (outage.kind, outage.started_at) == ("search_dead", killed_at)
    assert 90 <= outage.ended_at - outage.started_at < 150
