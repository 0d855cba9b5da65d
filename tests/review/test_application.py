"""The application's jobs, workspace, file listing, sharing and shortcuts."""

import configparser
import shlex
import socket
import sys
from contextlib import closing
from urllib.parse import urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from review.browser import wait_until

from warmtrace.core.errors import InputError
from warmtrace.review import jobs
from warmtrace.review.file_system import list_directory
from warmtrace.review.instance import find_running_url
from warmtrace.review.jobs import JobRunner
from warmtrace.review.shortcut import build_shortcut

# Speaks the worker's protocol, and runs until its stdin closes.
SCRIPTED_WORKER = """
import json, sys
if json.loads(input())["crash"]:
    sys.exit("out of memory")
print(json.dumps({"total_frames": 10}), json.dumps({"frame_count": 4}), sep="\\n", flush=True)
sys.stdin.read()
print(json.dumps({"result": {"errors": [], "has_failed": False}}))
"""


@pytest.fixture
def scripted_worker(monkeypatch):
    monkeypatch.setattr(jobs, "_WORKER_COMMAND", [sys.executable, "-S", "-c", SCRIPTED_WORKER])


def test_cards_queue_while_a_stream_runs_beside_them(scripted_worker):
    with closing(JobRunner()) as runner:
        first, second, crashing = (
            runner.submit_job("card", False, {"crash": crash}) for crash in (False, False, True)
        )
        stream = runner.submit_job("stream", True, {"crash": False})
        with pytest.raises(InputError, match="already being searched"):
            runner.submit_job("stream", True, {})
        wait_until(lambda: first.frame_count and stream.frame_count)
        assert second.state == "queued" and first.to_json()["remaining_s"] is not None
        for job in (second, first, stream):
            runner.cancel_job(job.id)
        wait_until(lambda: not runner.is_busy)
    assert [job.state for job in runner.jobs] == ["cancelled", "cancelled", "failed", "finished"]
    assert second.process is None
    assert crashing.errors == ["the search stopped unexpectedly: out of memory"]


def test_search_cannot_be_overwritten_or_left_while_it_runs(
    open_workspace, scripted_worker, tmp_path
):
    workspace = open_workspace()
    workspace.create_search(tmp_path, "first")
    for name, message in (("first", "already exists"), ("../up", "cannot"), ("", "cannot")):
        with pytest.raises(InputError, match=message):
            workspace.create_search(tmp_path, name)
    workspace.search.jobs.submit_job("card", False, {"crash": False})
    with pytest.raises(InputError, match="still being searched"):
        workspace.create_search(tmp_path, "second")
    assert not (tmp_path / "second").exists()


def test_listing_has_directories_then_matching_files(tmp_path):
    (root := tmp_path / "card").mkdir()
    (root / "z").mkdir()
    for name in ("clip10.MP4", "clip2.mp4", "._clip2.mp4", "notes.txt"):
        (root / name).touch()
    children = list_directory(root, "footage")["children"]
    assert [child["name"] for child in children] == ["z", "clip2.mp4", "clip10.MP4"]
    with pytest.raises(InputError, match="absent"):
        list_directory(root / "absent", "footage")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_sharing_opens_and_closes_a_second_address(serve, directory):
    server = serve(directory, is_app=True)
    assert "token=" in server.url and server.shared_url is None
    server.set_shared_address("127.0.0.2")
    opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    url = urlsplit(server.shared_url)
    with opener.open(url.geturl(), timeout=60) as response:
        assert url.hostname == "127.0.0.2" and b"main.js" in response.read()
    server.set_shared_address(None)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((url.hostname, url.port))


def test_second_launch_finds_the_running_application(run_command, home_directory):
    process, url = run_command("app")
    assert find_running_url() == url
    (path,) = home_directory.rglob("running-app.json")
    assert path.stat().st_mode & 0o077 == 0
    process.kill()
    process.wait()
    assert find_running_url() is None


def test_shortcuts_quote_the_interpreter():
    executable = "/opt/a b/$x/100%/python"
    _, script = build_shortcut("darwin", executable)
    assert shlex.split(script.splitlines()[1])[1:5] == [executable, "-P", "-m", "warmtrace"]
    entry = configparser.ConfigParser(interpolation=None)
    entry.read_string(build_shortcut("linux", executable)[1])
    assert entry["Desktop Entry"]["Exec"].startswith(r'"/opt/a b/\\$x/100%%/python" -P')
    assert r'"C:\a b\100%%\python.exe" -P' in build_shortcut("win32", r"C:\a b\100%\python.exe")[1]
