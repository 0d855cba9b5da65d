"""Per-protocol FFmpeg options that open a live stream with low latency and a timeout."""

import ipaddress
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

import av
from av.container import InputContainer

from warmtrace.core.errors import InputError
from warmtrace.footage.streams.url import redact_url

_OPEN_TIMEOUT_S = 3.0
READ_TIMEOUT_S = 2.0
_MINIMAL_PROBE = {"probesize": "32", "analyzeduration": "0"}
_MPEGTS_PROBE = {"probesize": "1000000", "analyzeduration": "100000"}  # must include a PAT and PMT
_EXTENDED_PROBE = {"probesize": "2000000", "analyzeduration": "1500000"}
_CAPTURE_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
# AVFoundation opens a device only at one of its exact frame rates, and FFmpeg asks for 29.97.
# The last two are those of export-restricted thermal cores.
_AVFOUNDATION_FRAME_RATES = (
    *("30", "25", "30000/1001", "60", "50", "60000/1001", "24", "20", "15", "10"),
    *("9", "7.5"),
)
_URL_HINT = "use rtsp://, rtmp://, udp://HOST:PORT, tcp://HOST:PORT or usb:NUMBER"
_ERROR_REASONS = {
    av.error.ExitError: "no answer",
    av.error.HTTPUnauthorizedError: "the user name or password was refused",
    av.error.HTTPForbiddenError: "access was refused",
    av.error.HTTPNotFoundError: "the server has no stream of that name",
    av.error.InvalidDataError: "the data received is not a video stream",
    av.error.EOFError: "the connection was closed",
    ConnectionRefusedError: "connection refused: no server is listening there",
}


@dataclass(frozen=True)
class Endpoint:
    label: str  # the redacted URL
    url: str = field(repr=False)
    container_format: str | None
    options: dict[str, str]
    is_listener: bool = False  # a UDP port, where the sender may start at any time

    @classmethod
    def parse(cls, address: str) -> Endpoint:
        label = redact_url(address)
        scheme, separator, remainder = address.partition("://")
        if not separator:
            return _parse_capture_device(address)
        scheme = scheme.lower()
        url = f"{scheme}://{_quote_userinfo(remainder)}"
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise InputError(f"{label}: not a valid address: {_URL_HINT}") from None
        if scheme in ("rtsp", "rtsps") and host:
            # Over UDP a busy laptop drops packets, which corrupts frames until the next key frame.
            return cls(label, url, "rtsp", _MINIMAL_PROBE | {"rtsp_flags": "prefer_tcp"})
        if scheme in ("rtmp", "rtmps") and host:
            options = _MINIMAL_PROBE | {"rtmp_live": "live", "rtmp_buffer": "0"}
            return cls(label, url, "flv", options)
        if scheme == "tcp" and host and port:
            return cls(label, url, "mpegts", _MPEGTS_PROBE)
        if scheme == "udp" and port:
            options = _MPEGTS_PROBE | {"overrun_nonfatal": "1", "buffer_size": "4194304"}
            if host and not _is_multicast(host):  # by default FFmpeg binds to every interface
                options["localaddr"] = host
            return cls(label, url, "mpegts", options, is_listener=True)
        raise InputError(f"{label}: not a stream address that can be read: {_URL_HINT}")

    def open(self, extended_probe: bool) -> InputContainer:
        """`extended_probe` finds a video track whose first packet comes after audio packets."""
        options = self.options | (_EXTENDED_PROBE if extended_probe else {})
        if self.container_format == "avfoundation":
            for frame_rate in _AVFOUNDATION_FRAME_RATES:
                with suppress(av.FFmpegError):
                    return self._open_container(options | {"framerate": frame_rate})
        return self._open_container(options)

    def _open_container(self, options: dict[str, str]) -> InputContainer:
        return av.open(
            self.url,
            "r",
            format=self.container_format,
            container_options=options,
            timeout=(_OPEN_TIMEOUT_S, READ_TIMEOUT_S),
        )


def describe_error(error: Exception) -> str:
    """Return the cause of `error` without its message, which contains the URL's password."""
    reasons = (reason for kind, reason in _ERROR_REASONS.items() if isinstance(error, kind))
    return next(reasons, str(getattr(error, "strerror", None) or "failed").lower())


def _quote_userinfo(authority_and_path: str) -> str:
    """Percent-encode a password typed verbatim, where `/`, `?` or `#` would end the authority."""
    userinfo, at_sign, location = authority_and_path.rpartition("@")
    if re.match(r"[^:/?#]+:(?![0-9]+[/?])", userinfo):
        return quote(userinfo, safe=":%") + at_sign + location
    return authority_and_path


def _is_multicast(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_multicast
    return False


def _parse_capture_device(address: str) -> Endpoint:
    device = re.sub("^usb:", "", address, flags=re.IGNORECASE)
    capture_format = _CAPTURE_FORMATS.get(sys.platform)
    if not any(capture_format in names.split(",") for names in av.formats_available):
        raise InputError(f"{address}: this build of PyAV cannot read capture devices")
    if capture_format == "v4l2":
        device = f"/dev/video{device}" if device.isdigit() else device
        if not Path(device).exists():
            raise InputError(f"{address}: no such capture device ({device}): is it plugged in?")
    url = f"video={device}" if capture_format == "dshow" else device
    return Endpoint(address, url, capture_format, {})
