"""People of every size in video: labeled stills, rescaled as by a zoom, with a slow drift."""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.harness import Cell, Table, format_percent, get_data_directory
from warmtrace import Pipeline
from warmtrace.core import boxes
from warmtrace.core.frame import Camera
from warmtrace.core.types import Array, ImageArray
from warmtrace.lab.labels import read_coco

_SETS: tuple[tuple[Camera, str, tuple[int, int]], ...] = (
    ("thermal", "pop", (640, 512)),
    ("visible", "sard", (960, 540)),
)
_LENGTHS_PX = (6, 10, 150, 250, 450)
_MIN_SOURCE_LENGTH_PX = 30  # smaller people are only a blur when enlarged
_FRAME_COUNT, _FPS, _DRIFT_PX = 8, 5, 3
_IOU = 0.25


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    person_count = 1 if quick else 12
    rows: list[list[Cell]] = []
    for camera, name, size in _SETS:
        people = list(sample_people(camera, name, person_count))
        fractions = [
            np.mean([is_tracked(camera, *person, length_px, size) for person in people])
            for length_px in _LENGTHS_PX
        ]
        rows.append([f"{camera}/{name}/val", *map(format_percent, fractions)])
    note = f"Percent `likely`, of {person_count} people, each in view for {_FRAME_COUNT / _FPS} s."
    yield Table("Person size", ["Stills", *(f"{n} px" for n in _LENGTHS_PX)], rows, note)


def sample_people(camera: Camera, name: str, count: int) -> Iterator[tuple[ImageArray, Array]]:
    """Yield an image and one person's box, evenly spaced over the set."""
    people = [
        (image.path, box)
        for image in read_coco(get_data_directory() / camera / name / "val.json")
        for box in image.people
        if boxes.get_sizes(box).max() >= _MIN_SOURCE_LENGTH_PX
    ]
    flag = cv2.IMREAD_GRAYSCALE if camera == "thermal" else cv2.IMREAD_COLOR
    for index in np.linspace(0, len(people) - 1, count).astype(int):
        yield cv2.imread(people[index][0], flag), people[index][1]


def is_tracked(
    camera: Camera, image: ImageArray, box: Array, length_px: int, size: tuple[int, int]
) -> bool:
    """Return whether the person in `box`, scaled to `length_px`, ends as a `likely` track."""
    scale = length_px / boxes.get_sizes(box).max()
    if scale < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        box, scale = box * scale, 1.0
    pipeline, tiers, matched_ids = Pipeline(), {}, set()
    for index in range(_FRAME_COUNT):
        center = np.array(size) / 2 + _DRIFT_PX * index
        matrix = np.c_[scale * np.eye(2), center - scale * boxes.get_centers(box)]
        frame = cv2.warpAffine(image, matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        expected = boxes.from_centers(center, scale * boxes.get_sizes(box))[None]
        for track in pipeline.update(index / _FPS, **{camera: frame}):
            tiers[track.id] = track.tier
            tracked = track.get_box(camera)
            if tracked and boxes.compute_iou(expected, np.array([tracked])).item() >= _IOU:
                matched_ids.add(track.id)
    tiers |= {track.id: track.tier for track in pipeline.finish()}
    return any(tiers[track_id] == "likely" for track_id in matched_ids)
