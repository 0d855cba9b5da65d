"""A reconnecting Cursor on Target client for the one URL that the user gave."""

import asyncio
import os
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from warmtrace.core.errors import InputError
from warmtrace.footage.streams.url import redact_url

# Plain "udp" would also listen on the receiver's own port.
_SCHEMES = {"udp": "udp+wo", "udp+broadcast": "udp+broadcast+wo", "tcp": "tcp", "tls": "tls"}
_TIMEOUT_S = 3.0
_RETRY_INTERVAL_S = 2.0
_POLL_INTERVAL_S = 0.05


class TakClient:
    """Sends on its own thread. While disconnected, it queues each marker's latest event only."""

    def __init__(self, cot_url: str, warn: Callable[[str], None]) -> None:
        self._label, self._warn = redact_url(cot_url), warn
        url = None
        with suppress(ValueError):
            parts = urlsplit(cot_url)
            if parts.scheme in _SCHEMES and parts.hostname and parts.port:
                url = f"{_SCHEMES[parts.scheme]}://{parts.netloc.rpartition('@')[2]}"
        if url is None:
            raise InputError(
                f"{self._label}: give --cot as udp://HOST:PORT, tcp://HOST:PORT or tls://HOST:PORT"
            )
        try:
            with warnings.catch_warnings(action="ignore"):  # about optional extras
                import pytak
        except ModuleNotFoundError as error:
            raise InputError("--cot needs pytak: pip install '.[tak]'") from error
        tls_options = {
            key: value for key, value in os.environ.items() if key.startswith("PYTAK_TLS_")
        }
        self._connect = lambda: pytak.protocol_factory(tls_options | {"COT_URL": url})
        self._pending: dict[int, bytes] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._is_down = False
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._reconnect_until_closed()), daemon=True
        )
        self._thread.start()

    def send_marker(self, person_id: int, message: bytes) -> None:
        with self._lock:
            self._pending[person_id] = message

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * _TIMEOUT_S)
        if self._pending:
            self._warn(f"{self._label}: {len(self._pending)} markers could not be sent")

    async def _reconnect_until_closed(self) -> None:
        while True:
            is_last_attempt = self._closed.is_set()
            try:
                return await self._send_pending()
            except Exception as error:  # pytak raises various types for bad certificates
                if not self._is_down:
                    cause = str(error) or "no answer"
                    self._warn(f"{self._label}: cannot send markers ({cause}); trying again")
                self._is_down = True
            if is_last_attempt:
                return
            self._closed.wait(_RETRY_INTERVAL_S)

    async def _send_pending(self) -> None:
        reader, writer = await asyncio.wait_for(self._connect(), _TIMEOUT_S)
        disconnect_task = reader and asyncio.create_task(_discard_input(reader))
        try:
            while True:
                await asyncio.sleep(_POLL_INTERVAL_S)
                is_closing = self._closed.is_set()
                if disconnect_task and disconnect_task.done():
                    raise ConnectionError("the server closed the connection")
                with self._lock:
                    pending = list(self._pending.items())
                for person_id, message in pending:
                    await asyncio.wait_for(
                        _write_message(writer, reader is None, message), _TIMEOUT_S
                    )
                    with self._lock:
                        if self._pending[person_id] is message:
                            del self._pending[person_id]
                if self._is_down and (pending or reader):
                    self._is_down = False
                    self._warn(f"{self._label}: sending markers again")
                if is_closing:
                    return
        finally:
            writer.close()


async def _write_message(writer: Any, is_datagram: bool, message: bytes) -> None:
    if is_datagram:
        await writer.send(message)
    else:
        writer.write(message)
        await writer.drain()


async def _discard_input(reader: asyncio.StreamReader) -> None:
    """A server sends everyone else's markers, and drops a client that does not read them."""
    with suppress(OSError):
        while await reader.read(1 << 16):
            pass
