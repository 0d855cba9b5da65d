"""Routes for the local machine only: files, searches, sharing and quitting."""

import socket
from pathlib import Path
from typing import Annotated

import psutil
import segno
from flask import Blueprint, Response, abort, jsonify, request
from pydantic import Field

from warmtrace.review import file_system, workspace
from warmtrace.review.auth import is_loopback
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import (
    RequestModel,
    get_server,
    get_workspace,
    parse_body,
    parse_query,
    require_local_request,
)
from warmtrace.review.shortcut import create_desktop_shortcut

blueprint = Blueprint("local", __name__)
blueprint.before_request(require_local_request)


class _FilesQuery(RequestModel):
    path: str = ""
    kind: str = "directory"


class _NewSearch(RequestModel):
    parent: str
    name: Annotated[str, Field(max_length=80)]


class _ExistingSearch(RequestModel):
    path: str


class _Sharing(RequestModel):
    address: str | None


@blueprint.get("/drives")
def list_drives() -> list[Json]:
    return file_system.list_drives()


@blueprint.get("/files")
def list_files() -> Json:
    query = parse_query(_FilesQuery)
    if query.kind not in file_system.SUFFIXES_BY_KIND:
        abort(400, f"there is no kind of file {query.kind!r}")
    return file_system.list_directory(Path(query.path or "~"), query.kind)


@blueprint.get("/searches")
def list_searches() -> Json:
    return {
        "recent": workspace.list_recent_searches(),
        "default_parent": str(workspace.get_default_parent()),
        "suggested_name": workspace.suggest_search_name(),
    }


@blueprint.post("/searches")
def create_search() -> Json:
    body = parse_body(_NewSearch)
    workspace.add_recent_search(get_workspace().create_search(Path(body.parent), body.name))
    return {}


@blueprint.post("/searches/open")
def open_search() -> Json:
    directory = Path(parse_body(_ExistingSearch).path)
    get_workspace().open_search(directory)
    workspace.add_recent_search(directory)
    return {}


@blueprint.route("/sharing", methods=["GET", "POST"])
def update_sharing() -> Json:
    server, interfaces = get_server(), _list_network_interfaces()
    if request.method == "POST":
        address = parse_body(_Sharing).address
        if address is not None and address not in interfaces:
            abort(400, f"{address} is not an address of this computer")
        server.set_shared_address(address)
    url = server.shared_url
    return {
        "addresses": [{"address": address, "name": name} for address, name in interfaces.items()],
        "url": url,
        "qr_code": url and segno.make_qr(url).png_data_uri(scale=4),
        "can_stop": server.can_share,
    }


@blueprint.post("/shortcut")
def create_shortcut() -> Json:
    return {"path": str(create_desktop_shortcut())}


@blueprint.post("/quit")
def quit_app() -> Response:
    get_workspace().require_idle()
    response = jsonify({})
    response.call_on_close(get_server().stop.set)
    return response


def _list_network_interfaces() -> dict[str, str]:
    """Return the names of the connected interfaces, by IPv4 address."""
    statistics = psutil.net_if_stats()
    return {
        entry.address: name
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and not is_loopback(entry.address)
        if name in statistics and statistics[name].isup
    }
