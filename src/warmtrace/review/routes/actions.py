"""Routes for reviewers' actions. Each is committed before its response is sent."""

from typing import Annotated

from flask import Blueprint
from pydantic import Field

from warmtrace.core.frame import Camera
from warmtrace.export import person_format
from warmtrace.results.editing import actions, history, manual_entry, merge_split
from warmtrace.review.responses import Json
from warmtrace.review.routes.context import RequestModel, get_database, parse_body
from warmtrace.storage.images import ImageKey
from warmtrace.storage.people import Verdict

blueprint = Blueprint("actions", __name__)

type _Pixel = Annotated[float, Field(gt=-1e6, lt=1e6)]


class _Action(RequestModel):
    reviewer: str = ""


class _SeenEntry(RequestModel):
    """An entry as the page displayed it."""

    id: Annotated[int, Field(ge=0, lt=2**63)]
    verdict: Verdict | None
    score: Annotated[float, Field(ge=0, le=1)]


class _VerdictAction(_Action):
    verdict: Verdict
    seen: Annotated[list[_SeenEntry], Field(min_length=1)]
    is_bulk: bool = False


class _NoteAction(_Action):
    text: str


class _PositionAction(_Action):
    latitude: float
    longitude: float
    error_m: float


class _AddAction(_Action):
    box: tuple[_Pixel, _Pixel, _Pixel, _Pixel]


@blueprint.post("/verdicts")
def set_verdicts() -> Json:
    body = parse_body(_VerdictAction)
    # A gallery selection never replaces a confirmation, even if it holds a single entry.
    seen = [entry for entry in body.seen if not (body.is_bulk and entry.verdict == "confirmed")]
    return actions.set_verdicts(
        get_database(),
        body.reviewer,
        [entry.id for entry in seen],
        body.verdict,
        seen_verdicts={entry.id: entry.verdict for entry in seen},
        seen_scores={entry.id: entry.score for entry in seen},
    )._asdict()


@blueprint.post("/people/<int:person_id>/notes")
def add_note(person_id: int) -> Json:
    body = parse_body(_NoteAction)
    return {"id": actions.add_note(get_database(), body.reviewer, person_id, body.text)}


@blueprint.post("/people/<int:person_id>/position")
def set_position(person_id: int) -> Json:
    body = parse_body(_PositionAction)
    position = body.latitude, body.longitude, body.error_m
    return {"id": actions.set_position(get_database(), body.reviewer, person_id, *position)}


@blueprint.get("/people/<int:person_id>/merge/<int:other_id>")
def preview_merge(person_id: int, other_id: int) -> Json:
    person, distance_m, shift_m = merge_split.preview_merge(get_database(), person_id, other_id)
    return {
        "id": person.id,
        "status": person.status,
        "coordinates": person_format.format_coordinates(person),
        "accuracy": person_format.format_accuracy(person),
        "distance_m": distance_m,
        "shift_m": shift_m,
    }


@blueprint.post("/people/<int:person_id>/merge/<int:other_id>")
def merge_people(person_id: int, other_id: int) -> Json:
    reviewer = parse_body(_Action).reviewer
    return {"id": merge_split.merge_people(get_database(), reviewer, person_id, other_id)}


@blueprint.post("/people/<int:person_id>/split/<int:track>")
def split_track(person_id: int, track: int) -> Json:
    reviewer = parse_body(_Action).reviewer
    return {"id": merge_split.split_track(get_database(), reviewer, person_id, track)}


@blueprint.post("/images/<int:run_id>/<any(thermal, visible):camera>/<int:frame>/people")
def add_person(run_id: int, camera: Camera, frame: int) -> Json:
    body, key = parse_body(_AddAction), ImageKey(run_id, camera, frame)
    person_id, is_new = manual_entry.add_person(get_database(), body.reviewer, key, body.box)
    return {"id": person_id, "is_new": is_new}


@blueprint.post("/<any(undo, redo):direction>")
def step_history(direction: str) -> Json:
    replay = history.undo_action if direction == "undo" else history.redo_action
    action = replay(get_database(), parse_body(_Action).reviewer)
    return {"kind": action.kind, "ids": action.person_ids}
