"""The options and start-up that `warmtrace app` and `warmtrace review` share."""

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import click

DEFAULT_HOST = "127.0.0.1"
_SIGNAL_POLL_S = 0.5  # on Windows, Ctrl-C does not interrupt an untimed wait
_OPTIONS = (
    click.option(
        "--host",
        metavar="ADDRESS",
        default=DEFAULT_HOST,
        help="This computer's network address, to let a tablet in with a token.",
    ),
    click.option(
        "--port",
        type=click.IntRange(0, 65535),
        metavar="N",
        help="By default 8642, or any that is free.",
    ),
    click.option("--token", envvar="WARMTRACE_TOKEN", help="Your own, in place of a random one."),
    click.option(
        "--browser/--no-browser",
        default=None,
        help="Open the page. By default, only when run in a terminal.",
    ),
)


def add_server_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def should_open_browser(browser: bool | None) -> bool:
    return sys.stdout.isatty() if browser is None else browser


def announce_url(url: str, browser: bool | None) -> None:
    import webbrowser

    print(url, flush=True)
    if should_open_browser(browser):
        webbrowser.open(url)


def serve_page(
    directory: Path | None, browser: bool | None, is_app: bool = False, **server_options: Any
) -> None:
    """Print the page's URL to stdout, and serve until SIGINT, SIGTERM or the Quit button."""
    from warmtrace.review.instance import publish_url
    from warmtrace.review.server import ReviewServer
    from warmtrace.review.workspace import Workspace, add_recent_search

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        workspace = stack.enter_context(closing(Workspace()))
        if directory is not None:
            workspace.open_search(directory)
        server = ReviewServer(workspace, is_app=is_app, **server_options)
        stack.callback(server.close)
        stack.enter_context(suppress(KeyboardInterrupt))
        if is_app:
            stack.enter_context(publish_url(server.url))
            if directory is not None:
                add_recent_search(directory)
        if server.shared_url not in (None, server.url):
            print(f"On other devices: {server.shared_url}", file=sys.stderr)
        print("Verdicts are saved as you give them. Ctrl-C stops.", file=sys.stderr)
        announce_url(server.url, browser)
        while not server.stop.wait(_SIGNAL_POLL_S):
            pass
