"""The results do not depend on how recordings are distributed over workers."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client

import warmtrace
from warmtrace.lab.simulate.scenes import scene
from warmtrace.search import offline, workers


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    directory = tmp_path_factory.mktemp("card")
    for number in (1, 2, 3):
        scene("crossing", visible=None, duration_s=1.5, seed=number).write(directory, 2 * number)
    return directory


def read_outputs(out):
    tracks = {path.name: path.read_text() for path in out.glob("tracks/*")}
    return tracks, (out / "people.csv").read_text()


@pytest.fixture(scope="module")
def expected_outputs(card, tmp_path_factory):
    out = tmp_path_factory.mktemp("sequential")
    warmtrace.track(card, out=out, threads=1)
    tracks, _ = outputs = read_outputs(out)
    assert len(tracks) == 3 and all(tracks.values())
    return outputs


def test_local_workers(card, expected_outputs, tmp_path, monkeypatch):
    local_jobs = []

    def search_locally(job, advance, search_recording=workers.search_recording):
        local_jobs.append(job)
        search_recording(job, advance)

    monkeypatch.setattr(workers, "_MIN_FRAMES_PER_WORKER", 1)
    monkeypatch.setattr(workers, "search_recording", search_locally)
    frame_counts, progress = [], warmtrace.Progress()
    progress.advance = frame_counts.append
    warmtrace.track(card, out=tmp_path, threads=2, progress=progress)
    assert (read_outputs(tmp_path), sum(frame_counts)) == (expected_outputs, 135)
    assert 0 < len(local_jobs) < 3


@pytest.mark.parametrize("failure", ["exception", "crash"])
def test_a_failure_in_a_worker_process_costs_only_its_recording(
    card, tmp_path, monkeypatch, failure
):
    started_elsewhere = tmp_path / "started"

    def fail_first_job(job):
        if started_elsewhere.exists():
            return offline.search_recording(job)
        started_elsewhere.write_text(job.recording.name)
        return os._exit(1) if failure == "crash" else 1 / 0

    def search_locally(job, advance, search_recording=workers.search_recording):
        while not started_elsewhere.exists():
            time.sleep(0.02)
        search_recording(job, advance)

    monkeypatch.setattr(workers, "_MIN_FRAMES_PER_WORKER", 1)
    monkeypatch.setattr(workers, "_run_worker_job", fail_first_job)
    monkeypatch.setattr(workers, "search_recording", search_locally)
    search = warmtrace.track(card, out=tmp_path / "out", threads=2)
    (error,) = search.errors
    assert started_elsewhere.read_text() in error and search.summary["frames"] == 90


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, on loopback."""
    scheduler_file, processes = tmp_path / "scheduler.json", []
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options += ["--scheduler-file", scheduler_file]

    def start_process(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *options]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(2):
            start_process("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=str(scheduler_file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, json.loads(scheduler_file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker(card, expected_outputs, cluster, tmp_path):
    client, address = cluster
    pids, killed_workers = client.run(os.getpid), []

    def kill_busy_worker():
        while not (busy := [name for name, tasks in client.processing().items() if tasks]):
            time.sleep(0.02)
        time.sleep(0.3)
        os.kill(pids[busy[0]], signal.SIGKILL)
        killed_workers.append(busy[0])

    threading.Thread(target=kill_busy_worker, daemon=True).start()
    search = warmtrace.track(card, out=tmp_path / "out", scheduler=address)
    assert killed_workers and not search.errors
    assert read_outputs(tmp_path / "out") == expected_outputs
