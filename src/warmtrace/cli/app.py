"""`warmtrace app`."""

from pathlib import Path
from typing import Any

import click

from warmtrace.cli import options
from warmtrace.cli.serving import (
    DEFAULT_HOST,
    add_server_options,
    announce_url,
    serve_page,
    should_open_browser,
)


@click.command()
@click.argument("directory", metavar="[DIR]", type=options.PATH, required=False)
@click.option("--create-shortcut", is_flag=True, help="Put a shortcut on the desktop, and exit.")
@add_server_options
def app(
    directory: Path | None, create_shortcut: bool, browser: bool | None, **server_options: Any
) -> None:
    """Search a card or a stream, review it and export, in a browser.

    DIR is an earlier search to open at once.
    """
    from warmtrace.review.instance import find_running_url
    from warmtrace.review.shortcut import create_desktop_shortcut

    has_options = directory or server_options != {"host": DEFAULT_HOST, "port": None, "token": None}
    if create_shortcut:
        print(create_desktop_shortcut())
    elif not has_options and should_open_browser(browser) and (url := find_running_url()):
        announce_url(url, browser)
    else:
        serve_page(directory, browser, is_app=True, **server_options)
