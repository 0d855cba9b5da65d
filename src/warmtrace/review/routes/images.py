"""Routes for images. All but the live image come from the database, so no URL names a file."""

from flask import Blueprint, Response, abort

from warmtrace.core.frame import Camera
from warmtrace.footage.files import LIVE_IMAGE_NAME
from warmtrace.results.people import read_people
from warmtrace.review.responses import Json, build_frame
from warmtrace.review.routes.context import CACHE_HEADERS, get_database, get_search
from warmtrace.storage import images
from warmtrace.storage.images import ImageKey
from warmtrace.storage.tracks import read_active_person_ids

blueprint = Blueprint("images", __name__)

_FRAME_RULE = "/images/<int:run_id>/<any(thermal, visible):camera>/<int:frame>"


def _send_jpeg(data: bytes | None, headers: dict[str, str] | None = None) -> Response:
    return Response(data or abort(404), headers=headers, mimetype="image/jpeg")


@blueprint.get("/crops/<int:track>/<camera>.jpg")
def get_crop(track: int, camera: str) -> Response:
    return _send_jpeg(images.read_crop_jpeg(get_database(), track, camera), CACHE_HEADERS)


@blueprint.get("/loops/<int:track>.jpg")
def get_loop(track: int) -> Response:
    return _send_jpeg(images.read_loop_jpeg(get_database(), track))


@blueprint.get("/images")
def list_frames() -> list[Json]:
    return [
        build_frame(image) for image in images.list_images(get_database()) if not image.is_small
    ]


@blueprint.get(f"{_FRAME_RULE}.jpg")
def get_frame(run_id: int, camera: Camera, frame: int) -> Response:
    key = ImageKey(run_id, camera, frame)
    return _send_jpeg(images.read_image_jpeg(get_database(), key), CACHE_HEADERS)


@blueprint.get(f"{_FRAME_RULE}/original.jpg")
def get_original_frame(run_id: int, camera: Camera, frame: int) -> Response:
    db, key = get_database(), ImageKey(run_id, camera, frame)
    return _send_jpeg(images.read_full_resolution_jpeg(db, key) or images.read_image_jpeg(db, key))


@blueprint.get(f"{_FRAME_RULE}/people")
def list_people_in_frame(run_id: int, camera: Camera, frame: int) -> list[Json]:
    db = get_database()
    with db.read_transaction():
        boxes = images.read_image_boxes(db, ImageKey(run_id, camera, frame))
        person_ids = read_active_person_ids(db, boxes)
        people = {person.id: person for person in read_people(db, set(person_ids.values()))}
    return [
        {"id": person_id, "status": people[person_id].status, "box": boxes[track]}
        for track, person_id in person_ids.items()
        if not people[person_id].is_weak
    ]


@blueprint.get("/live.jpg")
def get_live_image() -> Response:
    path = get_search().directory / LIVE_IMAGE_NAME
    return _send_jpeg(path.read_bytes() if path.is_file() and not path.is_symlink() else None)
