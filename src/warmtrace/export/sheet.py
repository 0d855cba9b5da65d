"""The ground team's sheet: printable HTML with one page per entry."""

import base64
from datetime import datetime
from pathlib import Path

from warmtrace.export import person_format
from warmtrace.export.selection import Manifest
from warmtrace.results.formatting import sanitize_text
from warmtrace.results.people import Person
from warmtrace.results.person_images import MAX_CONTEXT_COUNT, render_context, render_crop
from warmtrace.results.search import Search
from warmtrace.storage.database import Database

_MAX_NOTE_LENGTH = 500  # so that the sheet stays on one page


def encode_sheet(search: Search, db: Database, manifest: Manifest) -> bytes:
    import jinja2

    source = (Path(__file__).with_name("templates") / "sheet.html").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    pages = (
        {
            "person": person,
            "crops": {view.camera: _to_data_uri(render_crop(db, view)) for view in person.views},
            "context": _render_context_uri(db, person) if rank < MAX_CONTEXT_COUNT else None,
            "note": _shorten_note(person),
        }
        for rank, person in enumerate(manifest.people)
    )
    return template.render(
        name=sanitize_text(search.directory.resolve().name),
        written_at=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        pages=pages,
        manifest=manifest,
        text=person_format,
    ).encode()


def _render_context_uri(db: Database, person: Person) -> str | None:
    return _to_data_uri(render_context(db, person.views[0])) if person.views else None


def _to_data_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _shorten_note(person: Person) -> str:
    """Return the notes on one line. If they are too long, the latest are kept."""
    note = " / ".join(filter(None, person.note.splitlines()))
    if len(note) <= _MAX_NOTE_LENGTH:
        return note
    return f"(earlier notes are in the report) …{note[-_MAX_NOTE_LENGTH:]}"
