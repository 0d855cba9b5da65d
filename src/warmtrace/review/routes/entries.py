"""Routes that read the search's status and its entries."""

from typing import Annotated

from flask import Blueprint, Response
from pydantic import Field

from warmtrace.results.outages import record_dead_searches
from warmtrace.results.people import get_person
from warmtrace.review import responses
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import RequestModel, get_database, get_search, parse_query
from warmtrace.storage.changes import get_revision
from warmtrace.storage.people import get_absence

blueprint = Blueprint("entries", __name__)


class _StatusQuery(RequestModel):
    reviewer: str = ""
    client: Annotated[str, Field(max_length=40)] = ""


class _ChangesQuery(RequestModel):
    since: Annotated[int, Field(ge=-1, lt=2**63)] = -1
    weak: bool = False


@blueprint.get("/status")
def get_status() -> Json:
    query = parse_query(_StatusQuery)
    return get_search().status.build_status(get_database(), query.reviewer, query.client)


@blueprint.post("/live/dismiss")
def dismiss_dead_searches() -> Json:
    record_dead_searches(get_database())
    return {}


@blueprint.get("/people")
def list_changes() -> Response:
    query = parse_query(_ChangesQuery)
    text = get_search().entries.encode_changes(get_database(), query.since, query.weak)
    return Response(text, mimetype="application/json")


@blueprint.get("/people/<int:person_id>")
def get_entry(person_id: int) -> Json:
    search, db = get_search(), get_database()
    with db.read_transaction():
        person = get_person(db, person_id)
        row = responses.build_row(person, search.entries.segments, get_revision(db))
        return row | responses.build_details(db, person, search.images)


@blueprint.get("/people/<int:person_id>/absence")
def get_entry_absence(person_id: int) -> Json:
    """An entry that is not absent is weak, and the page that asks is not showing weak entries."""
    absence = get_absence(get_database(), person_id)
    return {"merged_into": absence and absence.merged_into, "is_weak": absence is None}
