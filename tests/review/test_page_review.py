"""One reviewer in the single view, in a real browser."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from results.synthetic import (
    FlightPass,
    begin_run,
    get_offset_m,
    make_pair,
    make_recording,
    make_track,
    record_frames,
)
from review.browser import (
    VERDICT_GUARD_MS,
    click_button,
    expect,
    expect_entry,
    expect_message,
    press_verdict_key,
    read_entries,
    read_verdicts,
    write_note,
)

from warmtrace.core.detections import Temperature
from warmtrace.core.frame import Frame, FramePair


def test_keyboard_review_survives_a_killed_server(open_page, run_command, directory):
    process, url = run_command("review", directory)
    page = open_page(url, permissions=["clipboard-read"])
    expect(page.locator("#about")).to_contain_text("first <i>")
    assert page.locator("#crops img").first.evaluate("image => image.naturalWidth") == 128
    page.get_by_title("Copy: MGRS").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(
        r"Person 1, 32T MS \d{5} \d{5}, within \d+ m, last seen 2025-06-12 .*", copied
    )

    page.keyboard.press("Control+c")
    press_verdict_key(page, "r", 1)
    expect_message(page, "Saved: person 1 rejected")
    page.keyboard.press("z")
    expect_message(page, 'Undid "rejected" for person 1')
    press_verdict_key(page, "c", 1)
    expect_entry(page, 2)
    page.keyboard.press("n")
    page.keyboard.type("<b>curl</b>")
    page.keyboard.press("Escape")
    expect_message(page, "Saved: note")
    page.wait_for_timeout(VERDICT_GUARD_MS)
    page.keyboard.down("u")
    expect_entry(page, 3)
    page.wait_for_timeout(VERDICT_GUARD_MS)
    page.keyboard.down("u")  # auto-repeat
    page.keyboard.up("u")
    page.keyboard.press("ArrowLeft")
    expect_entry(page, 2)
    page.reload()
    expect(page.locator(".note p")).to_have_text("<b>curl</b>")
    expect(page.locator("#progress")).to_have_text("2 of 3 reviewed")

    process.kill()
    press_verdict_key(page, "r", 2)
    expect_message(page, "NOT saved")
    expect(page.locator("#banner")).to_contain_text("No connection")
    assert page.evaluate("tones.square") > 0
    assert read_verdicts(directory) == {1: "confirmed", 2: "unsure", 3: None}


def test_double_click_does_not_reject_the_next_entry(open_page, serve, directory):
    page = open_page(serve(directory).url)
    expect_entry(page, 1)
    page.wait_for_timeout(VERDICT_GUARD_MS)
    page.evaluate("() => { window.now = performance.now(); performance.now = () => window.now }")
    reject_button = page.locator(".verdict.rejected")
    reject_button.click()
    expect_message(page, "Saved: person 1 rejected")
    page.evaluate("window.now += 300")
    reject_button.click()
    page.evaluate("window.now += 200")
    page.locator(".verdict.unsure").click()
    expect_message(page, "Saved: person 2 unsure")
    assert read_verdicts(directory) == {1: "rejected", 2: "unsure", 3: None}


def test_undo_removes_only_the_last_note(open_page, serve, directory):
    page = open_page(serve(directory).url)
    write_note(page, "by the wall")
    expect(page.locator(".note p")).to_have_count(1)
    write_note(page, "s")
    expect(page.locator(".note p")).to_have_text(["by the wall", "s"])
    page.keyboard.press("z")
    expect(page.locator(".note p")).to_have_text(["by the wall"])
    page.keyboard.press("y")
    expect(page.locator(".note p")).to_have_text(["by the wall", "s"])


def test_release_0_3_search_opens_with_its_verdicts_and_notes(open_page, serve, tmp_path):
    dumps = Path(__file__).parents[1] / "storage"
    with closing(sqlite3.connect(tmp_path / "search.sqlite")) as connection:
        connection.executescript((dumps / "format-1-reviewed.sql").read_text("utf-8"))
    expected_entries = json.loads((dumps / "format-1-reviewed.json").read_bytes())[0]
    page = open_page(serve(tmp_path).url)
    for person_id, verdict, note, _ in expected_entries:
        page.locator("#list b").get_by_text(str(person_id), exact=True).click()
        expect_entry(page, person_id)
        expect(page.locator("h1 .badge")).to_have_text(re.compile(verdict or "likely|possible"))
        assert "\n".join(page.locator(".note p").all_text_contents()) == note
    expect(page.locator("path.coverage").first).to_be_attached()


def test_stale_tab_cannot_write_to_another_search(open_page, serve, directory, tmp_path):
    server = serve(directory)
    page = open_page(server.url)
    expect_entry(page, 1)
    page.route("**/status?*", lambda route: None)  # the tab has not yet noticed
    FlightPass({1: (0, 0)}).record_run(tmp_path / "other")
    server.workspace.open_search(tmp_path / "other")
    press_verdict_key(page, "r", 1)
    expect(page.get_by_role("alert")).to_contain_text("Another search is open")
    assert read_verdicts(tmp_path / "other") == {1: None}
    assert read_verdicts(directory)[1] is None


def test_merge_is_previewed_and_split_restores_each_verdict(open_page, serve, tmp_path):
    FlightPass({1: (-25, 0)}, east_m=-25).record_run(tmp_path, "rock")
    FlightPass({1: (24, 0)}, east_m=24, score=0.8, start_s=600).record_run(tmp_path, "person")
    page = open_page(serve(tmp_path).url)
    press_verdict_key(page, "r", 1)
    press_verdict_key(page, "c", 2)
    expect_message(page, "Saved: person 2 confirmed")
    confirmed = read_entries(tmp_path)[2]
    page.keyboard.press("m")
    page.get_by_label("Same person as number").fill("1")
    expect(page.locator("#merge-preview")).to_contain_text("They are 49 m apart")
    expect(page.locator("#merge-preview")).to_contain_text("0 m from person 2")
    page.keyboard.press("Enter")
    expect_message(page, "Saved: merged as person 1")
    (merged,) = read_entries(tmp_path).values()
    assert get_offset_m(merged) == pytest.approx((24, 0), abs=0.5)
    assert merged.error_m >= confirmed.error_m

    # The map's marker is at the exported position, where the open entry's circle is centered.
    expect(page.locator("path.entry-marker")).to_have_count(1)
    page.wait_for_function(
        """() => {
            const [marker, circle] = [".entry-marker", ".open-entry.center"].map(
                (selector) => document.querySelector(selector).getBoundingClientRect());
            const offset = marker.left + marker.right - circle.left - circle.right;
            return marker.width && Math.abs(offset) < 2;
        }"""
    )
    expect(page.locator("#coordinates")).to_contain_text(f"{merged.longitude:.6f}")

    page.get_by_role("button", name="Split off").last.click()
    expect_message(page, "Saved: split off")
    assert read_verdicts(tmp_path) == {1: "rejected", 2: "confirmed"}


def test_adding_inside_an_existing_box_confirms_that_entry(open_page, serve, tmp_path):
    FlightPass({1: (0, -8)}).record_run(tmp_path)  # in the center of the first frame
    page = open_page(serve(tmp_path).url, (800, 1180))

    def mark_first_frame(offset_px):
        click_button(page, "Add a missed person")
        page.get_by_label("Picture", exact=True).fill("0")
        expect(page.get_by_role("dialog")).to_contain_text("0:00.0")
        expect(page.locator(".box-label span")).to_have_text("1")
        stage = page.locator("#stage").bounding_box()
        page.mouse.click(
            stage["x"] + stage["width"] / 2 + offset_px, stage["y"] + stage["height"] / 2
        )
        click_button(page, "Add this person")
        return stage["width"]

    expect_entry(page, 1)
    stage_width = mark_first_frame(0)
    expect_message(page, "person 1 was already listed there")
    assert read_verdicts(tmp_path) == {1: "confirmed"}
    mark_first_frame(stage_width * 60 / 320)
    expect_entry(page, 2)
    assert get_offset_m(read_entries(tmp_path)[2]) == pytest.approx((10, -8), abs=0.3)


def test_photo_entry_names_its_photo_and_opens_at_full_resolution(open_page, serve, tmp_path):
    recorder = begin_run(tmp_path, make_recording("IMG_1", ("visible",), stills=True))
    image = np.full((1500, 3000), 90, np.uint8)
    track = replace(make_track(1, None), visible_box=(900, 700, 930, 740), seen_by=("visible",))
    for number, tracks in ((1, []), (2, [track])):
        frame = Frame(number, number, image, file_name=f"IMG_{number}.JPG", is_still=True)
        recorder.add_frame(FramePair(number, None, frame), tracks)
    recorder.finish_run(True)
    page = open_page(serve(tmp_path).url)
    expect(page.locator("#about")).to_contain_text("IMG_2.JPG")
    page.keyboard.press("f")
    expect(page.locator("#stage img[src$='original.jpg']")).to_have_js_property(
        "naturalWidth", 3000
    )
    click_button(page, "Zoom in close")
    expect(page.locator("#stage img").last).to_have_js_property("width", 3000)


def test_visible_only_entry_names_the_visible_file(open_page, serve, tmp_path):
    recorder = begin_run(tmp_path, make_recording("clip", ("thermal", "visible")))
    frame, box = make_pair(1).thermal, (40, 40, 50, 60)
    track = make_track(1, box, visible_box=box, seen_by=("visible",))
    recorder.add_frame(FramePair(0, frame, frame), [track])
    recorder.finish_run(True)
    page = open_page(serve(tmp_path).url)
    expect(page.locator("#about")).to_contain_text("clip.visible")
    expect(page.locator("#crops figcaption")).to_have_text(["Visible", "Thermal: not found here"])


def test_clues_colors_and_temperatures_are_shown(open_page, serve, tmp_path):
    person = make_track(1, (9, 9, 19, 29), color="red", temperature=Temperature(31.2, 12.0))
    record_frames(
        tmp_path, [[person, make_track(2, (90, 9, 99, 29), 0.3, is_clue=True, color="red")]]
    )
    page = open_page(serve(tmp_path).url)
    expect(page.locator("#appearance")).to_have_text("Wears red. 31 °C, on ground of 12 °C.")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", level=1)).to_have_text("Clue 2 red clue")


@pytest.mark.parametrize("size", [(390, 664), (844, 390)])
def test_phone_keeps_the_list_and_the_person_on_screen(open_page, serve, directory, size):
    page = open_page(serve(directory).url, size, is_mobile=True, has_touch=True)
    page.locator("#list button").nth(1).tap()
    expect_entry(page, 2)
    page.locator("#other-views").scroll_into_view_if_needed()
    for selector in (
        "#title",
        "#crops figure >> nth=0",
        "#list [aria-current]",
        ".verdict.confirmed",
    ):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.95)
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_export_names_its_contents_and_closes(open_page, serve, directory):
    page = open_page(serve(directory).url)
    press_verdict_key(page, "c", 1)
    expect_entry(page, 2)
    click_button(page, "Export")
    expect(page.locator("#manifest")).to_have_text(
        "Holds 1 confirmed, 1 likely. Left out: 1 possible."
    )
    click_button(page, "Confirmed only")
    page.get_by_role("button", name="GPX").click()
    expect(page.locator("#manifest")).to_contain_text("Holds 1 confirmed. Left out")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "people-confirmed.gpx"
    assert download.value.path().read_text().count("<wpt") == 1
    expect(page.get_by_role("dialog")).to_have_count(0)
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Print sheet").click()
    expect(popup.value.locator("body")).to_contain_text("Person 2")


def test_printed_report_has_every_warning_entry_and_map_coordinates(open_page, serve, tmp_path):
    warnings = tuple(f"warning number {index}" for index in range(9))
    recorder = begin_run(tmp_path, make_recording(warnings=warnings))
    for pair, tracks in FlightPass({1: (0, 0), 2: (8, 0)}).generate_pairs():
        recorder.add_frame(pair, tracks)
    recorder.finish_run(True)
    server = serve(tmp_path)
    page = open_page(server.url)
    press_verdict_key(page, "r", 1)
    expect_entry(page, 2)
    page.goto(f"{server.url}searches/{server.workspace.search.key}/report")
    page.emulate_media(media="print")
    for text in ("warning number 8", "Person 1 rejected", "46.5000°", "8.3000°", "MGRS 32T MS"):
        expect(page.get_by_text(text).first).to_be_visible()
