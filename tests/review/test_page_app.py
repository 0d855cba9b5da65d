"""`warmtrace app`, from a card or a stream to an export, with no terminal after the launch."""

import json
import socket
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from review.browser import (
    click_button,
    expect,
    expect_entry,
    expect_message,
    press_verdict_key,
    wait_until,
)

from warmtrace.lab.simulate.flight import THERMAL
from warmtrace.lab.simulate.geometry import to_degrees
from warmtrace.lab.simulate.scenes import scene
from warmtrace.lab.stream_server import StreamPublisher, encode_low_latency, find_free_port
from warmtrace.review import file_system, jobs
from warmtrace.storage.database import Database
from warmtrace.storage.runs import list_recordings


@pytest.fixture(scope="module")
def flight():
    return scene("crossing", visible=None, duration_s=1.4, thermal=replace(THERMAL, fps=5.0))


def choose_file(page, label, path):
    page.get_by_role("group", name=label).get_by_role("button", name="Choose…").click()
    expect(page.get_by_role("dialog").locator(".file-list")).to_have_attribute("aria-busy", "false")
    page.get_by_label("Folder", exact=True).fill(str(path.parent))
    click_button(page, "Go")
    click_button(page, path.name)


def test_card_to_export(open_page, serve, flight, tmp_path, home_directory, monkeypatch):
    files = flight.write(tmp_path / "SD_CARD" / "DCIM")
    flight.write_terrain(tmp_path / "terrain.tif")
    ring = [to_degrees(*p)[::-1] for p in ((-30, -20), (90, -20), (90, 20), (-30, 20), (-30, -20))]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    feature = {"type": "Feature", "properties": {"title": "<i>A1"}, "geometry": geometry}
    collection = {"type": "FeatureCollection", "features": [feature]}
    (tmp_path / "segments.json").write_text(json.dumps(collection))
    subtitles = files.video("thermal").with_suffix(".SRT")
    subtitles.write_text(subtitles.read_text().replace("gb_pitch", "unknown"))
    card = SimpleNamespace(mountpoint=str(tmp_path / "SD_CARD"), opts="rw", fstype="exfat")
    monkeypatch.setattr(file_system.psutil, "disk_partitions", lambda: [card])

    server = serve(is_app=True)
    page = open_page(server.url)
    page.get_by_label("Name of the search").fill("Ridge")
    click_button(page, "Create")
    page.get_by_role("button", name="SD_CARD").click()
    expect(page.locator("#inspection")).to_contain_text('set "Camera tilt (°)" below')
    page.get_by_label("Camera tilt").fill(str(round(flight.route(0).pitch_deg)))
    page.get_by_label("Camera heading").fill("0")
    page.keyboard.press("Tab")
    expect(page.locator("#inspection .badge")).to_have_text("Ready")
    choose_file(page, "Terrain", tmp_path / "terrain.tif")
    expect(page.get_by_role("button", name="terrain.tif")).to_be_visible()
    choose_file(page, "Search segments", tmp_path / "segments.json")
    expect(page.get_by_role("button", name="segments.json")).to_be_visible()
    click_button(page, "red")
    click_button(page, "Start searching")

    # Which entry is listed first depends on the timing, so reopen the page on the first person.
    expect(page.locator("#banner")).to_contain_text("Finished searching")
    page.evaluate("location.hash = 1")
    page.reload()
    expect_entry(page, 1)
    expect(page.locator("#accuracy")).to_contain_text("In segment <i>A1")
    press_verdict_key(page, "c", 1)
    expect_message(page, "Saved: person 1 confirmed")
    click_button(page, "Map")
    expect(page.locator(".segment-label span")).to_have_text("<i>A1")
    expect(page.get_by_role("button", name="Gap 1")).to_be_visible()
    expect(page.locator(".tiles-terrain .leaflet-tile-loaded").first).to_be_attached()
    expect(page.locator("#banner")).to_contain_text("Finished searching")
    click_button(page, "Footage")
    expect(page.locator(".job")).to_have_attribute("data-state", "finished")
    expect(page.get_by_role("button", name="red", exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )

    click_button(page, "Export")
    click_button(page, "Confirmed only")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    features = json.loads(download.value.path().read_bytes())["features"]
    (marker,) = [f["geometry"] for f in features if (f["geometry"] or {}).get("type") == "Point"]
    assert marker["coordinates"][1::-1] == pytest.approx(to_degrees(0, 0), abs=2e-4)

    (home_directory / "Desktop").mkdir()
    click_button(page, "All searches")
    expect(page.get_by_role("button", name="Ridge")).to_contain_text("Open now")
    click_button(page, "Create a desktop shortcut")
    expect(page.locator("main .notice")).to_contain_text(str(home_directory / "Desktop"))
    click_button(page, "Quit warmtrace")
    assert server.stop.wait(60)


def test_crashed_job_raises_an_alarm_in_every_view(open_page, serve, directory, monkeypatch):
    command = [sys.executable, "-S", "-c", "input(); raise SystemExit('out of memory')"]
    monkeypatch.setattr(jobs, "_WORKER_COMMAND", command)
    server = serve(directory, is_app=True)
    page = open_page(server.url)
    click_button(page, "Gallery")
    expect(page.locator(".card")).to_have_count(3)
    server.workspace.search.jobs.submit_job("card", False, {})
    expect(page.locator("#banner.alarm")).to_contain_text("stopped unexpectedly: out of memory")
    assert page.evaluate("tones.square") > 0
    click_button(page, "Dismiss")
    expect(page.locator("#banner")).to_have_count(0)


def test_killed_stream_search_alarms_and_leaves_a_true_report(open_page, serve, flight, tmp_path):
    image = flight.render_image("thermal", 1)
    images = [np.roll(image, 2 * min(index, 6 - index), 1) for index in range(6)]
    clip = encode_low_latency(tmp_path / "clip.mp4", images, 3)
    url = f"udp://127.0.0.1:{find_free_port(socket.SOCK_DGRAM)}"
    server = serve(is_app=True)
    directory = server.workspace.create_search(tmp_path, "live")
    page = open_page(f"{server.url}#footage")
    click_button(page, "Live stream")
    page.get_by_label("Thermal stream").fill("drone.local")
    click_button(page, "Start searching")
    expect(page.get_by_role("alert")).to_contain_text("starts with rtsp://")
    page.get_by_label("Thermal stream").fill(url)
    click_button(page, "Start searching")
    expect(page.locator("#banner")).to_contain_text("Waiting for video")

    with closing(StreamPublisher(clip, url)):
        expect(page.locator("#alert")).to_contain_text("New: person")
        expect(page.locator("#live img")).to_have_js_property("naturalWidth", 640)
        report_path = directory / "report.html"
        wait_until(lambda: report_path.exists() and "Person 1" in report_path.read_text("utf-8"))
        server.workspace.search.jobs.jobs[0].process.kill()
    expect(page.locator("#banner")).to_contain_text("The search has stopped")
    with Database(directory) as db:
        assert list_recordings(db)[0].current_run.state == "begun"
    page.goto(report_path.as_uri())
    expect(page.locator("body")).to_contain_text("was still running when this was written")
    expect(page.locator("article").first).to_contain_text("likely")
