"""Routes for exports, the printable sheets and the report."""

from flask import Blueprint, Response, abort

from warmtrace.export.outputs import FORMATS, build_export, open_search
from warmtrace.export.report import render_report
from warmtrace.export.selection import Selection, SelectionLevel, build_manifest
from warmtrace.results.people import read_people
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import RequestModel, get_database, get_search, parse_query

blueprint = Blueprint("exports", __name__)

_DOCUMENT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
    )
}


class _SelectionQuery(RequestModel):
    level: SelectionLevel = "all"
    weak: bool = False


def _parse_selection(export_format: str) -> Selection:
    if export_format not in FORMATS:
        abort(404, f"there is no format {export_format!r}")
    query = parse_query(_SelectionQuery)
    return Selection(query.level, query.weak)


def _send_export(export_format: str, selection: Selection) -> Response:
    with open_search(get_search().directory) as (search, db):
        export = build_export(search, db, export_format, selection)
    attachment = {"Content-Disposition": f"attachment; filename={export.file_name}"}
    headers = _DOCUMENT_HEADERS if export_format == "sheet" else attachment
    return Response(export.content, headers=headers, mimetype=export.media_type)


@blueprint.get("/exports/<export_format>")
def get_export(export_format: str) -> Response:
    return _send_export(export_format, _parse_selection(export_format))


@blueprint.get("/exports/<export_format>/manifest")
def get_manifest(export_format: str) -> Json:
    selection = _parse_selection(export_format)
    db = get_database()
    with db.read_transaction():
        manifest = build_manifest(read_people(db, include_weak=True), selection, export_format)
    has_unplaced = bool(manifest.at_drone_ids or manifest.named_only_ids)
    return {"text": manifest.text, "has_unplaced": has_unplaced}


@blueprint.get("/people/<int:person_id>/sheet")
def get_sheet(person_id: int) -> Response:
    return _send_export("sheet", Selection(include_weak=True, person_ids=(person_id,)))


@blueprint.get("/report")
def get_report() -> Response:
    with open_search(get_search().directory) as (search, db):
        return Response(b"".join(render_report(search, db)), headers=_DOCUMENT_HEADERS)
