"""Steps that the browser tests share."""

import time

import pytest

from warmtrace.results.people import read_people
from warmtrace.storage.database import Database

TIMEOUT_MS = 60_000
VERDICT_GUARD_MS = 450  # the page ignores a verdict on an entry that has only just appeared

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=TIMEOUT_MS)


def wait_until(condition, page=None):
    """With `page`, the browser's events are also processed while waiting."""
    deadline_s = time.monotonic() + TIMEOUT_MS / 1000
    while not condition():
        assert time.monotonic() < deadline_s, "timed out"
        page.wait_for_timeout(50) if page else time.sleep(0.05)


def expect_entry(page, person_id):
    expect(page.locator("#title")).to_have_text(f"Person {person_id}")


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def press_verdict_key(page, key, person_id):
    expect_entry(page, person_id)
    page.wait_for_timeout(VERDICT_GUARD_MS)
    page.keyboard.press(key)


def write_note(page, text):
    page.get_by_label("Add a note").fill(text)
    page.keyboard.press("Enter")
    expect_message(page, "Saved: note")


def set_reviewer_name(page, name):
    page.locator("#reviewer").click()
    page.get_by_label("Your name").fill(name)
    click_button(page, "Save name")


def read_entries(directory):
    with Database(directory) as db:
        return {person.id: person for person in read_people(db)}


def read_verdicts(directory):
    return {id_: person.verdict for id_, person in read_entries(directory).items()}
