"""The annotated image of a live search, which the review page displays."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from warmtrace.core.detections import Track
from warmtrace.core.frame import Camera, FramePair
from warmtrace.footage.files import LIVE_IMAGE_NAME
from warmtrace.results.ingest.annotation import Annotator
from warmtrace.storage.atomic_write import write_atomically
from warmtrace.storage.database import Database
from warmtrace.storage.jpeg import encode_jpeg
from warmtrace.storage.keys import make_track_key
from warmtrace.storage.tracks import read_active_person_ids


class LivePreview:
    """Labels each track with its entry's id, so that the image matches the list."""

    def __init__(self, directory: Path, run_id: int, cameras: Iterable[Camera]) -> None:
        self._path = directory / LIVE_IMAGE_NAME
        self._run_id = run_id
        self._annotator = Annotator(cameras)
        self._db = Database(directory)

    def write_image(self, pair: FramePair, tracks: Sequence[Track]) -> None:
        track_ids = {
            make_track_key(self._run_id, track.id): track.id
            for track in tracks
            if track.tier == "likely"
        }
        person_ids = read_active_person_ids(self._db, track_ids) if track_ids else {}
        labels = {track_ids[key]: str(person_id) for key, person_id in person_ids.items()}
        image = encode_jpeg(self._annotator.draw_tracks(pair, tracks, labels))
        with suppress(OSError):  # Windows refuses while the review server is reading it
            write_atomically(self._path, image)

    def close(self) -> None:
        self._db.close()
        with suppress(OSError):
            self._path.unlink()
