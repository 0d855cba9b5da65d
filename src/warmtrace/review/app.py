"""The Flask application: static files, error responses and the blueprints."""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from warmtrace.core.errors import InputError
from warmtrace.review.auth import MissingTokenError, install_guards
from warmtrace.review.routes import actions, context, entries, exports, footage, images, local, maps
from warmtrace.review.workspace import Workspace

if TYPE_CHECKING:
    from warmtrace.review.server import ReviewServer

_MAX_CONTENT_BYTES = 1 << 20
# `mimetypes` reads the Windows registry, where other programs may have mapped .js to text/plain.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class _SqliteIntegerConverter(IntegerConverter):
    regex = r"[0-9]{1,18}"  # fits in 63 bits


def create_app(
    workspace: Workspace, token: str | None, server: ReviewServer | None = None
) -> Flask:
    """The routes that reach the file system exist only if `server` is given."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_CONTENT_BYTES
    app.url_map.converters["int"] = _SqliteIntegerConverter
    context.install_context(app, workspace, server)
    install_guards(app, token)
    _install_error_handlers(app)

    @app.get("/")
    @app.get("/static/<path:name>")
    def get_static_file(name: str = "index.html") -> ResponseReturnValue:
        media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix, "text/plain")
        return send_from_directory("static", name, mimetype=media_type)

    @app.get("/session")
    def get_session() -> ResponseReturnValue:
        return context.describe_session()

    search_routes = Blueprint("search", __name__, url_prefix="/searches/<search_key>")
    for module in (entries, actions, images, maps, exports, *([footage] if server else [])):
        search_routes.register_blueprint(module.blueprint)
    app.register_blueprint(search_routes)
    if server:
        app.register_blueprint(local.blueprint, url_prefix="/local")
    return app


def _install_error_handlers(app: Flask) -> None:
    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def handle_refusal(error: Exception) -> ResponseReturnValue:
        return _build_error_response(str(error), 409)

    @app.errorhandler(ValidationError)
    def handle_invalid_request(error: ValidationError) -> ResponseReturnValue:
        first = error.errors()[0]
        return _build_error_response(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 400)

    @app.errorhandler(HTTPException)
    def handle_http_error(error: HTTPException) -> ResponseReturnValue:
        needs_token = isinstance(error, MissingTokenError)
        return _build_error_response(error.description or "", error.code or 500, needs_token)


def _build_error_response(text: str, status: int, needs_token: bool = False) -> ResponseReturnValue:
    """Return a page to a browser that is navigating, and JSON to anything else."""
    if request.accept_mimetypes.best_match(["application/json", "text/html"]) != "text/html":
        return {"error": text, "needs_token": needs_token}, status
    page = render_template("error.html", text=text, needs_token=needs_token)
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
    )
    return page, status, {"Content-Security-Policy": policy}
