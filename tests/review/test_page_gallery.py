"""The gallery and the map."""

import pytest
from results.synthetic import get_offset_m, make_track, record_frames
from review.browser import (
    click_button,
    expect,
    expect_entry,
    expect_message,
    press_verdict_key,
    read_entries,
    read_verdicts,
)


def test_bulk_reject_spares_confirmed_entries_and_is_one_undo_step(open_page, serve, directory):
    page = open_page(serve(directory).url)
    press_verdict_key(page, "c", 1)
    expect_entry(page, 2)
    page.keyboard.press("g")
    page.get_by_label("Select person 1").click()
    page.get_by_label("Select person 3").click(modifiers=["Shift"])
    page.get_by_role("button", name="Reject 3 selected").click()
    expect_message(page, "Saved: 2 entries rejected. 1 left alone")
    assert read_verdicts(directory) == {1: "confirmed", 2: "rejected", 3: "rejected"}
    page.keyboard.press("z")
    expect_message(page, 'Undid "rejected" for 2 entries')
    assert read_verdicts(directory) == {1: "confirmed", 2: None, 3: None}

    for name, value, expected_ids in [
        ("verdict", "none", ["2", "3"]),
        ("tier", "possible", ["3"]),
        ("camera", "visible", []),
        ("recording", "second", ["1", "3"]),
    ]:
        page.get_by_label(f"Filter by {name}").select_option(value)
        expect(page.locator(".card-caption b")).to_have_text(expected_ids)
        page.get_by_label(f"Filter by {name}").select_option("")


def test_long_list_renders_and_selects_only_what_is_on_screen(open_page, serve, tmp_path):
    tracks = [make_track(n, (9, 9, 19, 29), 0.01 if n > 300 else 0.9) for n in range(1, 306)]
    record_frames(tmp_path, [tracks])
    page = open_page(f"{serve(tmp_path).url}#299")
    press_verdict_key(page, "r", 299)
    expect_entry(page, 300)
    expect(page.locator("#list [aria-current]")).to_be_in_viewport()
    assert page.locator("#list button").count() < 30

    click_button(page, "Gallery")
    click_button(page, "Select all on screen")
    assert 0 < page.locator(".card.selected").count() <= page.locator(".card").count() < 40
    expect(page.locator(".card.selected").last).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Show 5 weak finds").check()
    expect(page.locator("#match-count")).to_have_text("305 of 305")
    page.locator("#gallery").evaluate("element => element.scrollTo(0, element.scrollHeight)")
    expect(page.locator(".card").last).to_contain_text("weak")


def test_map_shows_its_layers_and_moves_a_person(open_page, serve, directory):
    page = open_page(serve(directory).url + "#map")
    for selector in (
        "path.coverage",
        "path.flight",
        "path.grid-line",
        ".tiles-thermal .leaflet-tile-loaded",
    ):
        expect(page.locator(selector).first).to_be_attached()
    expect(page.locator(".grid-label").filter(has_text="46.5000°")).to_have_count(1)
    page.get_by_label("Thermal footage").uncheck()
    expect(page.locator(".tiles-thermal")).to_have_count(0)

    click_button(page, "Move")
    target = page.locator("path.entry-marker.possible").bounding_box()
    page.mouse.click(target["x"] + target["width"] / 2, target["y"] + target["height"] / 2)
    page.get_by_label("Within (m)").fill("7")
    click_button(page, "Save position")
    expect_message(page, "Saved: the position of person 1")
    entries = read_entries(directory)
    assert get_offset_m(entries[1]) == pytest.approx(get_offset_m(entries[3]), abs=0.6)
    assert entries[1].error_m == 7


def test_entry_without_telemetry_is_placed_by_typing(open_page, serve, tmp_path):
    record_frames(tmp_path, [[make_track(1, (9, 9, 19, 29))]])
    page = open_page(serve(tmp_path).url)
    click_button(page, "Place on map")
    page.get_by_label("Latitude, longitude").fill("-33.5, 151.25")
    click_button(page, "Save position")
    expect_message(page, "Saved: the position")
    click_button(page.locator("aside"), "Review")
    expect(page.locator("#coordinates")).to_contain_text("-33.500000, 151.250000")
    expect(page.locator("#accuracy")).to_contain_text("Placed on the map by")
