"""Routes for the local machine only: inspecting footage, choosing map files and running jobs."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, abort
from pydantic import Field, TypeAdapter

from warmtrace.core.color import COLOR_NAMES
from warmtrace.core.errors import InputError
from warmtrace.core.settings import Settings
from warmtrace.export.map.basemap import validate_basemap
from warmtrace.export.map.sources import MapFileKind, read_map_files, write_map_files
from warmtrace.footage.streams.url import is_stream_url, redact_url
from warmtrace.results.segments.reader import read_segment_file
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import (
    RequestModel,
    get_database,
    get_search,
    parse_body,
    require_local_request,
)
from warmtrace.storage.meta import read_settings
from warmtrace.storage.segments import write_segments
from warmtrace.telemetry.missing_fields import ONLY_ALTITUDE

blueprint = Blueprint("footage", __name__)
blueprint.before_request(require_local_request)


class _MapFiles(RequestModel):
    paths: list[Path]


class _Footage(RequestModel):
    card: Path | None = None
    thermal: str | None = None  # stream URLs
    visible: str | None = None
    telemetry: str | None = None
    flight: dict[str, Any] = Field(default_factory=dict)  # sections of the settings
    subject: dict[str, Any] = Field(default_factory=dict)


@blueprint.get("/options")
def get_options() -> Json:
    db = get_database()
    subject = read_settings(db).get("subject", {})
    kinds: tuple[MapFileKind, ...] = "terrain", "segments", "basemap"
    return {kind: list(map(str, read_map_files(db, kind))) for kind in kinds} | {
        "color_names": COLOR_NAMES,
        "colors": subject.get("colors", []),
        "temperature_c": subject.get("temperature_c"),
    }


@blueprint.post("/map-files/<any(terrain, segments, basemap):kind>")
def set_map_files(kind: MapFileKind) -> Json:
    from warmtrace.locate.terrain import Terrain

    db, paths = get_database(), parse_body(_MapFiles).paths
    if kind == "terrain" and paths:
        Terrain.open(paths)
    for path in paths if kind == "basemap" else ():
        validate_basemap(path)
    segments = (
        [s for path in paths for s in read_segment_file(path)] if kind == "segments" else None
    )
    with db.write_transaction():
        write_map_files(db, kind, paths)
        if segments is not None:
            write_segments(db, segments)
    get_search().invalidate_outputs()
    return get_options()


@blueprint.post("/inspection")
def inspect_card() -> Json:
    from warmtrace.footage.discovery.inspection import inspect_path

    body = parse_body(_Footage)
    if body.card is None:
        abort(400, "card is required")
    telemetry = Path(body.telemetry) if body.telemetry else None
    inspection = inspect_path(body.card, _build_settings(body), telemetry)
    if read_map_files(get_database(), "terrain"):
        for recording in inspection["recordings"]:
            recording["missing"] = [text for text in recording["missing"] if text != ONLY_ALTITUDE]
    return inspection


@blueprint.post("/jobs")
def start_job() -> Json:
    search, body = get_search(), parse_body(_Footage)
    streams = {c: url for c in ("thermal", "visible") if (url := getattr(body, c))}
    if (body.card is None) == (not streams):
        abort(400, "give either a card or a stream")
    for url in streams.values():
        if not is_stream_url(url):
            raise InputError(
                "a stream's address starts with rtsp://, rtmp://, udp://, tcp:// or usb:"
            )
    arguments = streams | {
        "cards": [str(body.card)] if body.card else [],
        "out": str(search.directory),
        "telemetry": body.telemetry or None,
        "terrain": list(map(str, read_map_files(get_database(), "terrain"))) or None,
        "settings": asdict(_build_settings(body)),
    }
    label = ", ".join(map(redact_url, streams.values())) or str(body.card)
    return {"id": search.jobs.submit_job(label, bool(streams), arguments).id}


@blueprint.post("/jobs/<int:job_id>/cancel")
def cancel_job(job_id: int) -> Json:
    get_search().jobs.cancel_job(job_id)
    return {}


def _build_settings(body: _Footage) -> Settings:
    """Return the search's stored settings, such as its method, with the form's sections."""
    sections = {"flight": body.flight, "subject": body.subject, "footage": {}}
    return TypeAdapter(Settings).validate_python(read_settings(get_database()) | sections)
