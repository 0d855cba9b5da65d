import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from results.synthetic import FlightPass
from review.browser import TIMEOUT_MS

from warmtrace.export import refresher
from warmtrace.review import open_search
from warmtrace.review.server import ReviewServer
from warmtrace.review.workspace import Workspace

# Counts tones by oscillator type, in place of playing them. Alarms are square waves.
RECORD_TONES = """
window.tones = { sine: 0, square: 0 };
OscillatorNode.prototype.start = function () { window.tones[this.type]++ };
OscillatorNode.prototype.stop = () => {};
"""


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    """Keeps shortcuts and the list of recent searches out of the real home directory."""
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home))
    return home


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    FlightPass({1: (0, 0), 2: (8, 0)}).record_run(directory, "first <i>")
    FlightPass({1: (0, 0), 3: (-8, 3)}, 4, (2, 1), score=0.4).record_run(directory, "second")
    return directory


@pytest.fixture
def directory(template_directory, tmp_path):
    """Person 1 was seen on both passes. 2 (likely) and 3 (possible) were each seen on one."""
    return shutil.copytree(template_directory, tmp_path / "found")


@pytest.fixture
def resources():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_workspace(resources, monkeypatch):
    """Returns a function that opens a results directory. It never rewrites the output files."""
    monkeypatch.setattr(refresher, "_POLL_INTERVAL_S", 3600)
    monkeypatch.setattr(open_search, "write_outputs", lambda directory: None)

    def create_workspace(directory=None):
        workspace = resources.enter_context(closing(Workspace()))
        if directory:
            workspace.open_search(directory)
        return workspace

    return create_workspace


@pytest.fixture
def serve(open_workspace, resources):
    """Returns a function that starts a server in this process, on a free loopback port."""

    def start_server(directory=None, port=0, **options):
        server = ReviewServer(open_workspace(directory), port=port, **options)
        return resources.enter_context(closing(server))

    return start_server


@pytest.fixture
def run_command(resources):
    """Returns a function that starts a server command, and returns its process and URL."""

    def start_process(*arguments):
        command = [sys.executable, "-m", "warmtrace", *arguments, "--port", "0"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        resources.enter_context(process)
        resources.callback(process.kill)
        return process, process.stdout.readline().strip()

    return start_process


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, timeout=180_000)


@pytest.fixture
def open_page(browser, resources):
    """Returns a function that opens a URL in a new browser profile.

    A script error, a content security policy violation or a request elsewhere fails the test.
    """
    faults = []

    def create_page(url, size=(1366, 768), **options):
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        resources.callback(context.close)
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(RECORD_TONES)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        local_prefixes = "http://127.0.0.1:", "data:", "file:"
        page.on("request", lambda r: r.url.startswith(local_prefixes) or faults.append(r.url))
        page.goto(url)
        return page

    yield create_page
    assert not faults
