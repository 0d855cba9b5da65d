"""An alert as a terminal line and as a JSON line."""

import base64
import json
import math

from warmtrace.alerts.announcements import Alert
from warmtrace.export.person_format import build_properties
from warmtrace.results import formatting
from warmtrace.storage import jpeg
from warmtrace.storage.database import Database
from warmtrace.storage.images import TrackView, read_crop_jpeg

_MAX_CROP_SIDE_PX = 128
_MAX_CROP_BYTES = 6_000  # with two crops in base 64, a line stays under 20 kB for a weak radio link
_JPEG_QUALITIES = (85, 60, 30, 5)
_UNBOUNDED_PROPERTIES = ("note", "recordings")


def format_terminal_line(alert: Alert) -> str:
    person = alert.person
    if alert.retraction_reason is not None:
        return f"RETRACTED {person.kind} {person.id}: {alert.retraction_reason}"
    position_text = f"no position: {person.location.reason}"
    if position := person.position:
        degrees = formatting.format_decimal_degrees(position.latitude, position.longitude)
        position_text = f"{degrees}, within {math.ceil(position.error_m)} m"
    prefix = "ALERT likely" if person.tier == "likely" else "      possible"
    time = formatting.format_media_time(person.last_seen_s)
    suffix = " (rejected earlier, now clearer)" if person.is_reopened else ""
    line = f"{prefix} {person.kind} {person.id} at {time}: {position_text}{suffix}"
    return formatting.sanitize_text(line)


def format_json_line(db: Database, alert: Alert) -> str:
    properties = build_properties(alert.person)
    for name in _UNBOUNDED_PROPERTIES:
        del properties[name]
    if alert.retraction_reason is not None:
        event = {"event": "retracted", "retraction_reason": alert.retraction_reason}
        return json.dumps(event | properties | {"crops": {}})
    crops = {view.camera: _encode_close_up(db, view) for view in alert.person.views}
    return json.dumps({"event": "found"} | properties | {"crops": crops})


def _encode_close_up(db: Database, view: TrackView) -> str:
    """Return a small JPEG in base 64."""
    data = read_crop_jpeg(db, view.track, view.camera)
    assert data is not None
    (left, top, right, bottom), (x, y, _, _) = view.close_up, view.region
    image = jpeg.decode_jpeg(data)[top - y : bottom - y, left - x : right - x]
    image = jpeg.downscale_image(image, _MAX_CROP_SIDE_PX)
    for quality in _JPEG_QUALITIES:
        if len(data := jpeg.encode_jpeg(image, quality)) <= _MAX_CROP_BYTES:
            break
    return base64.b64encode(data).decode()
