"""Cursor on Target events, and the data package in which TAK imports them."""

import io
import zipfile
from datetime import UTC, datetime, timedelta
from xml.etree.ElementTree import Element, SubElement, tostring

from warmtrace.export import person_format
from warmtrace.export.selection import Manifest, Marker
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.search import Search

_UNKNOWN = "9999999.0"
_DEFAULT_LIFETIME = timedelta(hours=24)
_CONTENTS_FILE_NAME = "contents.txt"


def encode_event(search_uid: str, marker: Marker, lifetime: timedelta = _DEFAULT_LIFETIME) -> bytes:
    """Return one event. Sent again, it moves the marker; with a zero `lifetime`, it removes it.

    ATAK accepts a file only if `<point` is within its first 256 characters, so the root element
    has no room for more attributes.
    """
    person, now = marker.person, datetime.now(UTC)
    event = Element(
        "event",
        version="2.0",
        uid=_make_event_uid(search_uid, marker),
        type="a-u-G",
        how="m-g",
        time=_format_time(now),
        start=_format_time(now),
        stale=_format_time(now + lifetime),
    )
    SubElement(
        event,
        "point",
        lat=f"{marker.latitude:.7f}",
        lon=f"{marker.longitude:.7f}",
        hae=_UNKNOWN,  # TAK then uses its own terrain
        ce=_UNKNOWN if marker.error_m is None else str(marker.error_m),
        le=_UNKNOWN,
    )
    detail = SubElement(event, "detail")
    SubElement(detail, "contact", callsign=marker.title)
    SubElement(detail, "remarks").text = "\n".join(person_format.format_description(person))
    if person.location.heading_deg is not None:
        course, speed = str(person.location.heading_deg), str(person.location.speed_m_s)
        SubElement(detail, "track", course=course, speed=speed)
    return tostring(event, "utf-8", xml_declaration=True)


def encode_data_package(search: Search, manifest: Manifest) -> bytes:
    """Return a version-2 TAK data package with one event per file."""
    root = Element("MissionPackageManifest", version="2")
    configuration, contents = SubElement(root, "Configuration"), SubElement(root, "Contents")
    name = f"warmtrace {sanitize_text(search.directory.resolve().name)}"
    SubElement(configuration, "Parameter", name="uid", value=search.uid)
    SubElement(configuration, "Parameter", name="name", value=name)
    SubElement(contents, "Content", ignore="false", zipEntry=_CONTENTS_FILE_NAME)

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_CONTENTS_FILE_NAME, f"{manifest.text}\n")
        for marker in manifest.markers:
            uid = _make_event_uid(search.uid, marker)
            archive.writestr(entry_name := f"{uid}/{uid}.cot", encode_event(search.uid, marker))
            content = SubElement(contents, "Content", ignore="false", zipEntry=entry_name)
            SubElement(content, "Parameter", name="uid", value=uid)
        archive.writestr("MANIFEST/manifest.xml", tostring(root, "utf-8", xml_declaration=True))
    return buffer.getvalue()


def _make_event_uid(search_uid: str, marker: Marker) -> str:
    return f"warmtrace-{search_uid}-{marker.person.id}"


def _format_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
