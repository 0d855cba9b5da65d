"""Access control: the Host and Origin checks, the token, and the local-machine check."""

import hmac
import ipaddress
import re
import secrets
from urllib.parse import urlsplit

from flask import Flask, abort, redirect, request
from werkzeug import Response
from werkzeug.exceptions import Forbidden

from warmtrace.core.errors import InputError

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class MissingTokenError(Forbidden):
    """The request has no valid token."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def resolve_token(token: str | None, is_required: bool) -> str | None:
    """Validate `token`, or generate one if it is None and `is_required`."""
    if token is None:
        return secrets.token_urlsafe(12) if is_required else None
    if not re.fullmatch(r"[\w-]{12,}", token, re.ASCII):
        raise InputError("the token must be 12 or more letters, digits, - or _")
    return token


def is_local_request() -> bool:
    """The Host header must be loopback too, since a proxy or tunnel connects from loopback."""
    return is_loopback(request.remote_addr or "") and _has_loopback_host()


def _has_loopback_host() -> bool:
    return is_loopback(re.sub(r":\d+$", "", request.headers.get("Host", "")))


def install_guards(app: Flask, token: str | None) -> None:
    @app.before_request
    def check_request() -> Response | None:
        # DNS rebinding can point a site's name at 127.0.0.1, but cannot supply the token.
        if token is None and not _has_loopback_host():
            abort(403, "this server answers only to 127.0.0.1 and localhost")
        own_origin = f"http://{request.headers.get('Host', '')}"
        if request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "requests from other sites are refused")
        return None if token is None else _check_token(token)

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _check_token(token: str) -> Response | None:
    """Exchange a token in the query for a cookie; otherwise require the cookie."""
    # Browsers do not separate cookies by port, so each port has a cookie name of its own.
    cookie_name = f"warmtrace_token_{urlsplit(request.host_url).port}"
    if hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
        response = redirect("/")  # removes the token from the address bar
        response.set_cookie(cookie_name, token, httponly=True, samesite="Lax")
        return response
    if not hmac.compare_digest(request.cookies.get(cookie_name, "").encode(), token.encode()):
        raise MissingTokenError("open the whole link that warmtrace shows, with its token")
    return None
