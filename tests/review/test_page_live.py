"""The page while a scripted live search runs."""

import math
import time
from contextlib import closing

import pytest
from results.synthetic import FlightPass, begin_run, make_pair, make_recording, make_track
from review.browser import (
    click_button,
    expect,
    expect_entry,
    expect_message,
    press_verdict_key,
    read_entries,
    wait_until,
)

from warmtrace.alerts.dispatcher import AlertDispatcher
from warmtrace.results.ingest import annotation
from warmtrace.review import status
from warmtrace.search.live_monitor import LiveMonitor
from warmtrace.search.live_preview import LivePreview

BOX = 20, 20, 30, 40
OTHER_BOX = 90, 20, 99, 40


@pytest.fixture
def recorder(tmp_path):
    recorder = begin_run(tmp_path, make_recording(live=True))
    recorder.add_frame(make_pair(1), [])
    yield recorder
    recorder.finish_run(True)


@pytest.fixture
def page(open_page, serve, recorder, tmp_path, monkeypatch):
    monkeypatch.setattr(status, "_RUNNING_TIMEOUT_S", 3600)  # however slow the test machine is
    page = open_page(serve(tmp_path).url)
    click_button(page, "Tap to allow sound")
    expect(page.locator("#empty")).to_contain_text("Nobody has been found so far")
    return page


def record_frame(recorder, number, *tracks):
    recorder.add_frame(make_pair(number), tracks)
    recorder.flush()


def test_first_and_later_detections_sound_and_get_a_button(page, recorder):
    record_frame(recorder, 2, make_track(1, BOX, 0.6))
    expect(page.locator("#alert")).to_have_text("New: person 1")
    expect(page.locator("#accuracy")).to_contain_text("No position")
    assert page.evaluate("tones.sine") == 2
    record_frame(recorder, 3, make_track(2, OTHER_BOX, 0.9))
    expect(page.locator("#alert")).to_have_text("New: person 1 and 1 more")
    expect_entry(page, 1)
    assert page.evaluate("tones.sine") == 4


def test_rejected_entry_returns_when_its_score_rises(page, recorder):
    record_frame(recorder, 2, make_track(1, BOX, 0.09))
    page.get_by_label("Show 1 weak find").click()
    press_verdict_key(page, "r", 1)
    expect_message(page, "Saved: person 1 rejected")
    record_frame(recorder, 3, make_track(1, BOX, 0.74))
    expect(page.locator("#alert")).to_have_text("Look again: person 1")
    expect(page.locator(".subject")).to_contain_text("has since been seen more clearly")
    expect(page.locator("#progress")).to_have_text("0 of 1 reviewed")
    assert page.evaluate("tones.sine") == 2


def test_withdrawn_entry_stays_on_screen_and_its_alert_is_retracted(page, recorder, tmp_path):
    alerts_path = tmp_path / "alerts.jsonl"
    with closing(AlertDispatcher(alerts_path, None, print)) as alerts:

        def process_frame(number, *tracks):
            record_frame(recorder, number, *tracks)
            alerts.process_tracks(tmp_path, recorder, make_pair(number), tracks)

        process_frame(2, make_track(1, BOX), make_track(2, OTHER_BOX, 0.6))
        expect_entry(page, 1)
        wait_until(alerts_path.read_text)
        process_frame(3, make_track(1, BOX, overlay=True))
        expect(page.locator(".subject")).to_contain_text("Person 1 was withdrawn")
    expect_entry(page, 1)
    expect(page.locator(".verdict.rejected")).to_be_disabled()
    assert '"retracted"' in alerts_path.read_text()
    click_button(page, "Next entry")
    expect_entry(page, 2)


def test_open_entry_follows_a_walker(page, recorder, tmp_path):
    frames = list(
        FlightPass({1: lambda t: (2 * t - 8, 0)}, frames=17, speed_m_s=2).generate_pairs()
    )
    longitudes = []

    def is_new_position_shown():
        longitude = read_entries(tmp_path)[1].longitude
        text = page.locator("#coordinates").inner_text()
        return longitude not in longitudes and f"{longitude:.6f}" in text

    for part in (frames[2:8], frames[8:]):
        for pair, tracks in part:
            recorder.add_frame(pair, tracks)
        recorder.flush()
        expect_entry(page, 1)
        wait_until(is_new_position_shown)
        longitudes.append(read_entries(tmp_path)[1].longitude)
    page.get_by_title("Copy: Decimal degrees").click()
    expect_message(page, f"{longitudes[-1]:.6f}")
    assert longitudes[1] - longitudes[0] > 5e-5


def test_every_state_shows_and_sounds(page, recorder, tmp_path, monkeypatch):
    drawn_texts = []
    monkeypatch.setattr(annotation, "_draw_text", lambda _, text, *style: drawn_texts.append(text))
    arrivals_s = {"thermal": -math.inf, "visible": -math.inf}  # None while a camera is sending
    tone_counts = page.evaluate("tones")

    def expect_state(state, tone):
        expect(page.locator("#banner")).to_have_attribute("data-state", state)
        page.wait_for_function(
            "([tone, count]) => tones[tone] > count", arg=[tone, tone_counts[tone]]
        )
        tone_counts.update(page.evaluate("tones"))

    monitor = LiveMonitor(tmp_path, list(arrivals_s), print)
    monitor.get_arrival_time = lambda camera: arrivals_s[camera] or time.monotonic()
    with pytest.raises(RuntimeError), monitor:
        expect_state("waiting", "sine")
        arrivals_s.update(thermal=None, visible=None)
        expect_state("searching", "sine")

        # The live image is labeled with the list's number, not the track's.
        record_frame(recorder, 2, track := make_track(77, BOX))
        expect_entry(page, 1)
        with closing(LivePreview(tmp_path, recorder.run_id, ["thermal"])) as preview:
            preview.write_image(make_pair(2), [track])
            expect(page.locator("#live img")).to_have_js_property("naturalHeight", 360)
        assert "1 T" in drawn_texts

        arrivals_s["visible"] = time.monotonic()
        expect_state("camera_lost", "square")
        expect(page.locator("#banner")).to_contain_text("The visible camera is lost")
        arrivals_s["thermal"] = time.monotonic()
        expect_state("stream_lost", "square")
        expect(page.locator("#live")).to_contain_text("No live picture")
        raise RuntimeError
    expect_state("search_dead", "square")
    click_button(page, "Dismiss")
    expect(page.locator("#banner")).not_to_have_attribute("data-state", "search_dead")
    click_button(page, "Warnings")
    for text in ("the visible camera was lost", "the stream was lost", "stopped unexpectedly"):
        expect(page.get_by_role("dialog")).to_contain_text(text)
