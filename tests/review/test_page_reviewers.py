"""Several reviewers, each in a browser profile of their own."""

import pytest
from results.synthetic import FlightPass
from review.browser import (
    click_button,
    expect,
    expect_entry,
    expect_message,
    press_verdict_key,
    read_entries,
    read_verdicts,
    set_reviewer_name,
    wait_until,
    write_note,
)


@pytest.fixture
def pages(open_page, serve, directory):
    url = serve(directory).url
    pages = open_page(url), open_page(url)
    for page, name in zip(pages, ("Driver", "Spotter"), strict=True):
        set_reviewer_name(page, name)
    return pages


def test_notes_accumulate_and_undo_is_per_reviewer(pages, directory):
    driver, spotter = pages
    write_note(driver, "first")
    write_note(spotter, "second")
    press_verdict_key(driver, "c", 1)
    expect(spotter.get_by_role("heading", level=1)).to_contain_text("confirmed")
    expect(spotter.locator(".note p")).to_have_text(["first", "second"])
    spotter.keyboard.press("z")
    expect_message(spotter, "Undid the note")
    person = read_entries(directory)[1]
    assert (person.verdict, person.note) == ("confirmed", "Driver: first")

    spotter.locator("#reviewer").click()
    spotter.get_by_label("Your name").fill("Driver")
    expect(spotter.get_by_role("button", name="Save name")).to_be_disabled()


def test_note_follows_an_entry_that_another_reviewer_merges(pages, directory):
    driver, spotter = pages
    spotter.locator("#list button").nth(2).click()
    expect_entry(spotter, 3)
    spotter.get_by_label("Add a note").fill("half written")
    driver.keyboard.press("ArrowRight")
    expect_entry(driver, 2)
    driver.keyboard.press("m")
    driver.get_by_label("Same person as number").fill("3")
    click_button(driver, "Merge them")
    expect(spotter.get_by_role("alert")).to_contain_text("Person 3 is now part of person 2")
    expect(spotter.locator(".verdict.rejected")).to_be_disabled()
    click_button(spotter, "Open person 2")
    expect(spotter.locator(".note p")).to_have_text(["half written"])
    press_verdict_key(spotter, "u", 2)
    expect_message(spotter, "Saved: person 2 unsure")


def test_confirmation_is_never_replaced_unseen(pages, directory):
    driver, spotter = pages
    expect_entry(spotter, 1)
    held_routes = []
    spotter.route("**/status?*", lambda route: held_routes.append(route))
    wait_until(lambda: held_routes, spotter)  # from now on this page learns of no change
    press_verdict_key(driver, "c", 1)
    expect_entry(driver, 2)
    press_verdict_key(spotter, "r", 1)
    expect_message(spotter, "Another reviewer gave person 1 a different verdict")
    spotter.unroute("**/status?*")
    expect(spotter.locator(".subject")).to_contain_text("Driver: confirmed. Spotter: rejected")
    expect(driver.locator("#list button").first).to_contain_text("conflict")
    expect(driver.locator("#alert")).to_have_text("Reviewers disagree: person 1")
    assert read_verdicts(directory)[1] == "confirmed"

    press_verdict_key(spotter, "r", 1)
    expect(spotter.get_by_role("dialog")).to_contain_text("Driver confirmed this person")
    click_button(spotter, "Change it to rejected")
    expect_message(spotter, "Saved: person 1 rejected")
    assert read_verdicts(directory)[1] == "rejected"


def test_two_servers_keep_separate_tokens_in_one_browser(open_page, serve, directory, tmp_path):
    FlightPass({1: (0, 0)}).record_run(tmp_path / "other")
    first = serve(directory, token="the-first-token")
    second = serve(tmp_path / "other", token="the-second-token")
    first_url = first.url.partition("?")[0]
    page = open_page(first_url)
    expect(page.get_by_role("heading")).to_have_text("This page needs its token")
    page.get_by_label("Token").fill("the-first-token")
    click_button(page, "Open")
    expect(page.locator("#progress")).to_have_text("0 of 3 reviewed")
    page.goto(second.url)
    expect(page.locator("#progress")).to_have_text("0 of 1 reviewed")
    page.goto(first_url)
    expect(page.locator("#progress")).to_have_text("0 of 3 reviewed")
