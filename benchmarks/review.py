"""The review page in Chromium, with 20 entries and with 2,000."""

import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.entries import record_search
from benchmarks.harness import BenchmarkSkipped, Table, open_temporary_paths

_TIMEOUT_MS = 120_000
_VERDICT_INTERVAL_MS = 500  # the page ignores a faster verdict as a double click
_VERDICT_COUNT = 3

_SCRIPT = """
const waitForFrame = () => new Promise(requestAnimationFrame);
window.waitUntil = async (condition) => {
    while (!condition()) await waitForFrame();
    return performance.now();
};
window.hasImages = (selector) => {
    const images = [...document.querySelectorAll(selector)];
    return images.length > 0 && images.every((image) => image.complete);
};
window.openedMs = waitUntil(() => hasImages(".card img, #crops img"));
window.getText = (selector) => document.querySelector(selector).textContent;
window.pressKey = async (key, selector) => {
    const [before, startMs] = [getText(selector), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    return (await waitUntil(() => getText(selector) !== before)) - startMs;
};
"""


def run(quick: bool) -> Iterator[Table]:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise BenchmarkSkipped("chromium is not on PATH")
    counts = 20, 200 if quick else 2000
    times_ms: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        paths = stack.enter_context(open_temporary_paths())
        urls = {count: _start_server(stack, record_search(next(paths), count)) for count in counts}
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
        for _ in range(2 if quick else 5):  # interleaved, so that other load affects both alike
            for count, url in urls.items():
                for name, time_ms in _measure_page(browser, url):
                    times_ms[name][count].append(time_ms)
    medians = {
        name: [statistics.median(by_count[count]) for count in counts]
        for name, by_count in times_ms.items()
    }
    yield Table(
        "The review page in Chromium (simulated), ms",
        ["Step", *(f"{count} entries" for count in counts), "Ratio"],
        [[name, small, large, large / small] for name, (small, large) in medians.items()],
        "Medians, until the images on screen are loaded. Each page starts with an empty cache.",
    )


def _start_server(stack: ExitStack, directory: Path) -> str:
    command = [sys.executable, "-m", "warmtrace", "review", directory, "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    stack.enter_context(server)
    stack.callback(server.kill)
    return server.stdout.readline().strip()


def _open_page(browser: Any, url: str) -> Any:
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(_TIMEOUT_MS)
    page.add_init_script(_SCRIPT)
    page.goto(url)
    return page


def _measure_page(browser: Any, url: str) -> Iterator[tuple[str, float]]:
    other_page = _open_page(browser, f"{url}#gallery")
    yield "Load the page at the gallery", other_page.evaluate("openedMs")
    page = _open_page(browser, url)
    yield "Load the page at the single view", page.evaluate("openedMs")
    for _ in range(_VERDICT_COUNT):
        page.wait_for_timeout(_VERDICT_INTERVAL_MS)
        progress = other_page.evaluate("getText('#progress')")
        start_ms = other_page.evaluate("performance.now()")
        yield "A verdict, and the next entry", page.evaluate("pressKey('r', '#title')")
        script = "(before) => waitUntil(() => getText('#progress') !== before)"
        yield "A verdict reaches another page", other_page.evaluate(script, progress) - start_ms
    script = """async () => {
        const startMs = performance.now();
        await pressKey("g", ".tabs [aria-current]");
        return (await waitUntil(() => hasImages(".card img"))) - startMs;
    }"""
    yield "Open the gallery from the single view", page.evaluate(script)
    page.close()
    other_page.close()
