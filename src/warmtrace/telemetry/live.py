"""Position and gimbal angles from a live MAVLink link. Nothing is ever sent to the drone."""

import socket
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Pose
from warmtrace.core.settings.flight import FlightSettings

if TYPE_CHECKING:
    from warmtrace.core.frame import Camera

_SCHEMES = {"udp": "udp", "udpin": "udp", "tcp": "tcp"}
_CONNECT_TIMEOUT_S = 3.0
_POLL_INTERVAL_S = 0.2
_IDLE_TIMEOUT_S = 5.0  # a TCP connection with no data for this long is reopened
_VIDEO_DELAY_S = 0.3  # video arrives about this much later than telemetry
_TIMING_STD_S = 0.3
_HISTORY_S = 30.0
_MIN_RETRY_S, _MAX_RETRY_S = 0.25, 2.0


def open_live_telemetry(address: str, flight: FlightSettings) -> LiveTelemetry:
    """`udp://HOST:PORT` listens there; `tcp://HOST:PORT` connects, and reconnects."""
    scheme, _, rest = address.partition(":")
    with suppress(ValueError):
        parts = urlsplit("//" + rest.lstrip("/"))
        if scheme.lower() in _SCHEMES and parts.hostname and parts.port:
            return LiveTelemetry(_SCHEMES[scheme.lower()], parts.hostname, parts.port, flight)
    raise InputError(
        "live telemetry needs an address like udp://127.0.0.1:14550 or tcp://HOST:5760"
    )


class LiveTelemetry:
    def __init__(self, scheme: str, host: str, port: int, flight: FlightSettings) -> None:
        self.label = f"{scheme}://{host}:{port}"
        try:
            from warmtrace.telemetry.formats.mavlink import MessageDecoder, dialect
        except ModuleNotFoundError as error:
            raise InputError(
                f"{self.label}: MAVLink needs pymavlink: pip install '.[logs]'"
            ) from error
        self._parser = dialect.MAVLink(None)
        self._parser.robust_parsing = True
        self._decoder = MessageDecoder()
        self._decoder.telemetry.timing_std_s = _TIMING_STD_S
        self._flight, self._is_tcp, self._address = flight, scheme == "tcp", (host, port)
        try:
            connection = self._open_socket()
        except OSError as error:
            raise InputError(f"{self.label}: {error.strerror or error}") from error
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(
            target=self._receive_with_reconnect, args=[connection], daemon=True
        )
        self._thread.start()

    def get_latest_pose(
        self, camera: Camera = "thermal", size: tuple[int, int] = (640, 512)
    ) -> Pose | None:
        """Return the pose for a frame that arrives now; None about 1 s after the last message."""
        offset_s = self._flight.clock_offset_s
        time_s = time.monotonic() + (-_VIDEO_DELAY_S if offset_s is None else offset_s)
        with self._lock:
            telemetry = self._decoder.telemetry
            telemetry.camera_context = camera, size, self._flight
            return telemetry.at(time_s)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _open_socket(self) -> socket.socket:
        if self._is_tcp:
            connection = socket.create_connection(self._address, _CONNECT_TIMEOUT_S)
        else:
            connection = socket.socket(type=socket.SOCK_DGRAM)
            try:
                connection.bind(self._address)
            except OSError:
                connection.close()
                raise
        connection.settimeout(_POLL_INTERVAL_S)
        return connection

    def _receive_with_reconnect(self, connection: socket.socket) -> None:
        while True:
            with connection, suppress(OSError):
                self._receive_until_closed(connection)
            retry_s = _MIN_RETRY_S
            while not self._closed.wait(retry_s):
                with suppress(OSError):
                    connection = self._open_socket()
                    break
                retry_s = min(2 * retry_s, _MAX_RETRY_S)
            else:
                return

    def _receive_until_closed(self, connection: socket.socket) -> None:
        received_s = time.monotonic()
        while not self._closed.is_set():
            try:
                data = connection.recv(65536)
            except TimeoutError:
                if self._is_tcp and time.monotonic() - received_s > _IDLE_TIMEOUT_S:
                    return
                continue
            if self._is_tcp and not data:
                return
            received_s = time.monotonic()
            self._handle_data(received_s, data)

    def _handle_data(self, time_s: float, data: bytes) -> None:
        messages = self._parser.parse_buffer(data) or []
        with self._lock:
            telemetry = self._decoder.telemetry
            for message in messages:
                self._decoder.handle_message(time_s, message)
            if len(telemetry.position.times_s) == 1:  # later, take-off level may be in mid-air
                telemetry.infer_home()
            for channel in telemetry.channels:
                channel.discard_before(time_s - _HISTORY_S)
