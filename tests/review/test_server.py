"""The server's routes and guards, without a browser."""

import json
import mimetypes
import os
import signal
import threading
from contextlib import suppress
from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from results.synthetic import make_track, record_frames
from review.browser import read_verdicts

from warmtrace.core.errors import InputError
from warmtrace.review.app import create_app
from warmtrace.review.auth import resolve_token

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and links")


@pytest.fixture
def workspace(open_workspace, directory):
    return open_workspace(directory)


@pytest.fixture
def client(workspace):
    return create_app(workspace, None).test_client()


@pytest.fixture
def base(workspace):
    return f"/searches/{workspace.search.key}"


def build_verdict(person_id, verdict="confirmed"):
    return {"verdict": verdict, "seen": [{"id": person_id, "verdict": None, "score": 0.9}]}


def request_json(url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return json.load(response)


def get_search_url(url):
    return f"{url}searches/{request_json(f'{url}session')['search']['key']}"


def test_change_feed_sends_only_changed_and_removed_entries(client, base):
    snapshot = client.get(f"{base}/people").json
    assert snapshot["is_snapshot"] and sorted(row["id"] for row in snapshot["rows"]) == [1, 2, 3]
    assert client.post(f"{base}/people/3/merge/2", json={}).json == {"id": 2}
    changes = client.get(f"{base}/people?since={snapshot['revision']}").json
    rows = {row["id"]: row for row in changes["rows"]}
    assert changes["removed"] == [3] and sorted(rows[2]["recordings"]) == ["first _i_", "second"]
    assert client.get(f"{base}/people?since={changes['revision']}").json["rows"] == []


def test_other_views_point_at_the_spot_in_both_recordings(client, base):
    views = client.get(f"{base}/people/2").json["other_views"]
    assert {view["label"].partition(".")[0] for view in views} == {"first <i>", "second"}
    left, top, right, bottom = views[0]["box"]
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((208, 80), abs=1)
    assert client.get(f"{base}/{views[0]['image']}.jpg").data[:2] == b"\xff\xd8"


def test_invalid_requests_are_explained_and_change_nothing(client, base):
    grid = "grid?format=MGRS&width=900&south=1&west=1"
    for path, body, expected_status in [
        ("verdicts", build_verdict(1, "maybe"), 400),
        ("verdicts", ["confirmed"], 400),
        ("verdicts", build_verdict(99), 409),
        ("verdicts", build_verdict(10**30), 400),
        ("verdicts", build_verdict(1) | {"reviewer": "x" * 41}, 409),
        (f"people/{10**30}/notes", {"text": "x"}, 404),
        ("people/1/notes", {"text": "x" * 3000}, 409),
        ("people/1/notes", {"text": "x" * 2_000_000}, 413),
        ("people/1/merge/2", {}, 409),
        ("people/2/split/1", {}, 409),
        ("people/1/position", {"latitude": 91, "longitude": 0, "error_m": 5}, 409),
        ("images/1/thermal/1/people", {"box": [900, 0, 910, 9]}, 409),
        ("images/1/thermal/1/people", {"box": [0, 0, float("nan"), 9]}, 400),
        ("exports/pdf", None, 404),
        ("exports/gpx?level=some", None, 400),
        ("tiles/thermal/99/0/0", None, 404),
        ("tiles/thermal/2/0/4", None, 404),
        (f"{grid}&north=1&east=2", None, 400),
        (f"{grid}&north=80&east=1.00001", None, 400),
    ]:
        response = client.open(
            f"{base}/{path}", method="GET" if body is None else "POST", json=body
        )
        assert (path, response.status_code) == (path, expected_status) and response.json["error"]
    assert "nothing to undo" in client.post(f"{base}/undo", json={}).json["error"]


def test_other_hosts_and_origins_are_refused(client, base):
    for headers, expected_status in [
        ({"Host": "127.0.0.1:8642", "Origin": "http://127.0.0.1:8642"}, 200),
        ({"Host": "[::1]:8642"}, 200),
        ({"Host": "site.example:8642"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Host": "localhost:8642", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert client.get(f"{base}/status", headers=headers).status_code == expected_status
        response = client.post(f"{base}/verdicts", json=build_verdict(1), headers=headers)
        assert response.status_code == expected_status


@requires_posix
def test_no_file_outside_the_results_is_served(client, base, directory):
    (directory.parent / "private.jpg").write_text("private")
    (directory / "live.jpg").symlink_to(directory.parent / "private.jpg")
    for path in (
        f"{base}/live.jpg",
        "/../private.jpg",
        "/static/../app.py",
        f"{base}/exports/..%2fprivate.jpg",
        "/local/files",
        f"{base}/options",
    ):
        assert client.get(path).status_code == 404


def test_token_guards_every_route(workspace, base):
    assert resolve_token(None, is_required=False) is None
    with pytest.raises(InputError, match="12 or more"):
        resolve_token("", is_required=True)
    token = resolve_token(None, is_required=True)
    client = create_app(workspace, token).test_client()
    for path in ("/", "/session", "/static/main.js", f"{base}/exports/csv", "/?token=wrong%C3%A9"):
        assert client.get(path).status_code == 403
    assert client.get(f"/?token={token}").location == "/"
    assert "id,score" in client.get(f"{base}/exports/csv").text


@pytest.mark.parametrize(
    ("remote_address", "host"),
    [("192.0.2.7", "192.0.2.1"), ("192.0.2.7", "localhost"), ("127.0.0.1", "tunnel.example")],
)
def test_token_holder_on_the_network_can_only_review(workspace, base, remote_address, host):
    app = create_app(workspace, "a-long-enough-token", server=object())
    client = app.test_client()  # calls the application directly, with no socket
    options = {"environ_base": {"REMOTE_ADDR": remote_address}, "base_url": f"http://{host}"}
    client.get("/?token=a-long-enough-token", **options)
    session = client.get("/session", **options).json
    assert not session["can_manage"] and session["search"]["path"] is None
    assert client.post(f"{base}/verdicts", json=build_verdict(1), **options).status_code == 200

    urls = app.url_map.bind("localhost")
    values = {"search_key": workspace.search.key, "kind": "terrain", "job_id": 1}
    rules = [
        r for r in app.url_map.iter_rules() if r.endpoint.startswith(("local", "search.footage"))
    ]
    assert len(rules) > 10
    for rule in rules:
        for method in rule.methods & {"GET", "POST"}:
            path = urls.build(rule.endpoint, values, method, append_unknown=False)
            assert client.open(path, method=method, json={}, **options).status_code == 403


def test_scripts_are_javascript_whatever_the_system_says(client, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    with client.get("/static/main.js") as response:
        assert response.mimetype == "text/javascript"


def test_directory_without_a_search_is_refused(cli, tmp_path):
    result = cli("review", tmp_path)
    assert result.returncode == 1 and "not a results directory" in result.stderr


@requires_posix
def test_sigkill_keeps_every_acknowledged_verdict(run_command, tmp_path):
    record_frames(tmp_path, [[make_track(n, (n, 9, n + 9, 29)) for n in range(1, 301)]])
    process, url = run_command("review", tmp_path)
    assert url.startswith("http://127.0.0.1:")
    verdicts_url, saved_ids = f"{get_search_url(url)}/verdicts", set()
    with suppress(OSError, HTTPException):
        for person_id in range(1, 301):
            saved_ids.update(request_json(verdicts_url, build_verdict(person_id))["changed_ids"])
            if person_id == 20:
                threading.Timer(0.02, process.kill).start()
    assert process.wait() == -signal.SIGKILL and len(saved_ids) >= 20
    assert saved_ids <= {id_ for id_, verdict in read_verdicts(tmp_path).items() if verdict}


@requires_posix
def test_sigterm_writes_the_verdicts_to_the_files(run_command, directory):
    process, url = run_command("review", directory)
    request_json(f"{get_search_url(url)}/verdicts", build_verdict(3))
    process.terminate()
    assert process.wait(60) == 0
    first_row = (directory / "people.csv").read_text("utf-8").splitlines()[1]
    assert first_row.startswith("3,0.4,likely,confirmed")
