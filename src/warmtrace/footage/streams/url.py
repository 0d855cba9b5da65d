"""Recognizing stream URLs and redacting their credentials."""

import re

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_CAPTURE_DEVICE = re.compile(r"usb:|/dev/video[0-9]+$|/dev/v4l/", re.IGNORECASE)
_MASK = "***"
# Older cameras take their password in the path, as in /user=admin&password=secret.
_SECRET_IN_PATH = re.compile(r"((?:pass|pwd|token|key|secret|auth)\w*=)[^/&;]*", re.IGNORECASE)


def is_stream_url(value: object) -> bool:
    return isinstance(value, str) and bool(_SCHEME.match(value) or _CAPTURE_DEVICE.match(value))


def redact_url(url: str) -> str:
    """Mask the user, password and query of `url`. The password may contain any character."""
    scheme = _SCHEME.match(url)
    if scheme is None:
        return url
    userinfo, at_sign, location = url[scheme.end() :].rpartition("@")
    if "?" in userinfo and "=" in userinfo.partition("?")[2]:
        # The `@` either ends a password or is inside a query value, so both are masked.
        prefix = userinfo.partition("?")[0]
        return scheme[0] + (_MASK if ":" in prefix else prefix.rpartition("@")[2] + f"?{_MASK}")
    location, question_mark, _ = location.partition("?")
    location = _SECRET_IN_PATH.sub(rf"\1{_MASK}", location)
    query = f"?{_MASK}" if question_mark else ""
    return scheme[0] + (_MASK if userinfo else "") + at_sign + location + query
