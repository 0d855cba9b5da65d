"""The HTTP server: its listening sockets and their URLs."""

import errno
import logging
import socket
import threading
from typing import Any

import waitress
from flask import Flask
from waitress import wasyncore

from warmtrace.core.errors import InputError
from warmtrace.review.app import create_app
from warmtrace.review.auth import is_loopback, resolve_token
from warmtrace.review.workspace import Workspace

_DEFAULT_PORT = 8642
_LOOPBACK_ADDRESS = "127.0.0.1"
_WILDCARD_ADDRESSES = ("0.0.0.0", "::")
_THREAD_COUNT = 16  # each browser sends six requests at once, and a status poll must not queue
_MAX_BODY_BYTES = 1 << 22


class _Listener:
    def __init__(self, app: Flask, host: str, port: int | None) -> None:
        listening_socket = _create_socket(host, port)
        self.address, self.port = listening_socket.getsockname()[:2]
        self._channels: dict[int, Any] = {}
        self._server = waitress.create_server(
            app,
            self._channels,
            sockets=[listening_socket],
            threads=_THREAD_COUNT,
            max_request_body_size=_MAX_BODY_BYTES,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finish the requests in progress, then close every connection."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()


class ReviewServer:
    """With `is_app`, the local machine can also browse files, start searches and share the page.

    The application always has a token, since other users of this machine can reach loopback.
    """

    def __init__(
        self,
        workspace: Workspace,
        host: str = _LOOPBACK_ADDRESS,
        port: int | None = None,
        token: str | None = None,
        is_app: bool = False,
    ) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self.workspace = workspace
        self.stop = threading.Event()
        self._token = resolve_token(token, is_required=is_app or not is_loopback(host))
        self._app = create_app(workspace, self._token, self if is_app else None)
        self._lock = threading.Lock()
        self._primary = primary = _Listener(self._app, host, port)
        self._shared: _Listener | None = None
        self._local_address = primary.address if is_loopback(primary.address) else None
        if is_app and self._local_address is None:
            self._local_address = "::1" if primary.address == "::" else _LOOPBACK_ADDRESS
            if primary.address not in _WILDCARD_ADDRESSES:
                self._primary = _Listener(self._app, _LOOPBACK_ADDRESS, primary.port)
                self._shared = primary

    @property
    def url(self) -> str:
        """The link for this machine's browser."""
        return self._format_url(self._local_address or self._primary.address)

    @property
    def shared_url(self) -> str | None:
        """The link for other devices, if they can connect."""
        if self._shared:
            return self._format_url(self._shared.address)
        return None if self.can_share else self._format_url(self._primary.address)

    @property
    def can_share(self) -> bool:
        """False if the server already listens on the network for its whole lifetime."""
        return is_loopback(self._primary.address)

    def set_shared_address(self, address: str | None) -> None:
        """Also listen on `address`, or stop doing so if it is None."""
        with self._lock:
            if self._shared:
                self._shared.close()
                self._shared = None
            if address is not None:
                self._shared = _Listener(self._app, address, self._primary.port)

    def close(self) -> None:
        self.set_shared_address(None)
        self._primary.close()

    def _format_url(self, address: str) -> str:
        host = socket.gethostname() if address in _WILDCARD_ADDRESSES else address
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{self._primary.port}/" + (
            f"?token={self._token}" if self._token else ""
        )


def _create_socket(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, _DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _create_socket(host, 0)
        raise InputError(f"cannot listen on {host}: {error.strerror}") from error
