"""An in-memory index of the stored frames, by their extent on the ground."""

import threading

import cv2
import numpy as np

from warmtrace.core import homography
from warmtrace.core.types import Array
from warmtrace.export.map.mosaic import is_georeferenced
from warmtrace.export.map.window import Bounds
from warmtrace.locate.geodesy import degrees_to_meters
from warmtrace.locate.position import Position
from warmtrace.results.people import Person
from warmtrace.storage.database import Database
from warmtrace.storage.images import ImageInfo, list_images
from warmtrace.storage.runs import list_current_run_ids

_MAX_VIEW_COUNT = 60
_MIN_RADIUS_M = 4.0
# A frame from the same pass shares most of the position's error.
_SAME_PASS_MARGIN_S = 10.0
_SAME_PASS_ERROR_FRACTION = 0.25


class ImageIndex:
    """Thread-safe. Each query first reads the frames that were stored since the last one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run_ids: list[int] = []
        self._last_row_id = 0
        self._images: list[ImageInfo] = []
        self._bounds: Array = np.zeros((0, 4))  # south, west, north, east

    def find_images(self, db: Database, bounds: Bounds) -> list[ImageInfo]:
        """Return the frames whose bounding rectangle on the ground intersects `bounds`."""
        images, image_bounds = self._refresh(db)
        south, west, north, east = image_bounds.T
        offsets = ((west + east - bounds.west - bounds.east) / 2 + 180) % 360 - 180
        overlaps_in_longitude = 2 * abs(offsets) <= east - west + bounds.east - bounds.west
        mask = overlaps_in_longitude & (south <= bounds.north) & (bounds.south <= north)
        return [images[index] for index in np.flatnonzero(mask)]

    def get_versions(self, db: Database) -> dict[str, int]:
        """Return a number for each camera that changes when it gains a frame."""
        images, _ = self._refresh(db)
        return {image.key.camera: image.row_id for image in images}

    def find_views(self, db: Database, person: Person) -> list[tuple[ImageInfo, list[float]]]:
        """Return the frames that show `person`'s position, in time order, each with a box on it."""
        if (position := person.position) is None:
            return []
        images = self.find_images(db, Bounds(*2 * (position.latitude, position.longitude)))
        if len(images) > _MAX_VIEW_COUNT:  # as after a long hover
            images = [
                images[i] for i in np.linspace(0, len(images) - 1, _MAX_VIEW_COUNT, dtype=int)
            ]
        images.sort(key=lambda image: (image.key.run_id, image.time_s, image.key))
        return [(image, box) for image in images if (box := _project_box(image, person, position))]

    def _refresh(self, db: Database) -> tuple[list[ImageInfo], Array]:
        with self._lock:
            if (run_ids := list_current_run_ids(db)) != self._run_ids:
                self._run_ids, self._last_row_id = run_ids, 0
                self._images, self._bounds = [], self._bounds[:0]
            bounds = []
            for image in sorted(list_images(db, self._last_row_id), key=lambda image: image.row_id):
                self._last_row_id = image.row_id
                if is_georeferenced(image):
                    self._images.append(image)
                    bounds.append(Bounds.from_points(np.asarray(image.grid)[:, 2:]))
            if bounds:
                self._bounds = np.vstack([self._bounds, bounds])
            return list(self._images), self._bounds


def _project_box(image: ImageInfo, person: Person, position: Position) -> list[float] | None:
    """Return the box of the position's error circle, or None if its center is out of the frame."""
    is_same_pass = any(
        track.recording == image.recording
        and track.first_s - _SAME_PASS_MARGIN_S < image.time_s < track.last_s + _SAME_PASS_MARGIN_S
        for track in person.tracks
    )
    error_m = position.error_m * (_SAME_PASS_ERROR_FRACTION if is_same_pass else 1)
    grid = np.asarray(image.grid)
    offsets_m = degrees_to_meters(position.latitude, position.longitude, grid[:, 3], grid[:, 2])
    to_pixels, _ = cv2.findHomography(np.stack(offsets_m, axis=1), grid[:, :2].copy())
    if to_pixels is None:
        return None
    square = max(error_m, _MIN_RADIUS_M) * np.array([[-1.0, -1, 1, 1]])
    box = homography.transform_boxes(to_pixels, square)[0]
    center = (box[:2] + box[2:]) / 2
    return box.round(1).tolist() if ((center >= 0) & (center <= image.size)).all() else None
