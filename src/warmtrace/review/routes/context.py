"""What a request handler can reach: the workspace, the addressed search and its database."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from flask import Flask, abort, current_app, g, request
from pydantic import BaseModel, ConfigDict

from warmtrace.results.formatting import sanitize_text
from warmtrace.review.auth import is_local_request
from warmtrace.review.open_search import OpenSearch
from warmtrace.review.responses import Json
from warmtrace.review.workspace import Workspace
from warmtrace.storage.database import Database

if TYPE_CHECKING:
    from warmtrace.review.server import ReviewServer

# For images whose URL changes whenever their content does.
CACHE_HEADERS = {"Cache-Control": "private, max-age=3600"}


class RequestModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


def install_context(app: Flask, workspace: Workspace, server: ReviewServer | None) -> None:
    app.extensions |= {"workspace": workspace, "server": server}

    @app.url_value_preprocessor
    def extract_search_key(endpoint: str | None, values: dict[str, Any] | None) -> None:
        g.search_key = values.pop("search_key", None) if values else None

    @app.teardown_request
    def release_resources(error: BaseException | None) -> None:
        if "resources" in g:
            g.resources.close()


def get_workspace() -> Workspace:
    return current_app.extensions["workspace"]


def get_server() -> ReviewServer:
    return current_app.extensions["server"]


def get_search() -> OpenSearch:
    """Return the open search, or abort with 410 if the URL names another one."""
    search = get_workspace().search
    if search is None or search.key != g.search_key:
        abort(410, "the search that this page showed is no longer open")
    return search


def get_database() -> Database:
    if "db" not in g:
        g.resources = ExitStack()
        g.db = g.resources.enter_context(get_search().connect())
    return g.db


def parse_body[T: RequestModel](model: type[T]) -> T:
    return model.model_validate(request.get_json())


def parse_query[T: RequestModel](model: type[T]) -> T:
    return model.model_validate(request.args.to_dict())


def require_local_request() -> None:
    if not is_local_request():
        abort(403, "only the computer that runs warmtrace can do this")


def describe_session() -> Json:
    search, is_local = get_workspace().search, is_local_request()
    can_manage = is_local and current_app.extensions["server"] is not None
    description = search and {
        "key": search.key,
        "name": sanitize_text(search.directory.name),
        "path": str(search.directory) if can_manage else None,
    }
    return {"search": description, "is_local": is_local, "can_manage": can_manage}
