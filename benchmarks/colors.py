"""Color search on real footage: the rank of people in a named color, and the extra time."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import warmtrace
from benchmarks.harness import Table, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.settings.subject import SubjectSettings
from warmtrace.results.people import Person

# Footage, labels, and the strong colors that people wear in it (model-labelled).
CASES = [
    ("visible/sard/val", "visible/sard/val.json", ["green", "blue"]),
    ("clips/wisard-erie/visible.mp4", "clips/wisard-erie/visible.json", ["pink"]),
]
TOP_COUNT = 10


def read_label_boxes(path: Path) -> dict[str, list[list[float]]]:
    """Return boxes by file name, which for a video is `name#frame`."""
    coco = json.loads(path.read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    label_boxes = defaultdict(list)
    for annotation in coco["annotations"]:
        label_boxes[names[annotation["image_id"]]].append(annotation["bbox"])
    return label_boxes


def is_on_person(entry: Person, label_boxes: dict[str, list[list[float]]]) -> bool:
    view = entry.views[0]
    labels = label_boxes.get(view.file_name) or label_boxes[f"{view.file_name}#{view.frame}"]
    people = boxes.from_ltwh(np.reshape(labels, (-1, 4)))
    center = boxes.get_centers(np.array(view.box))
    return bool(((people[:, :2] <= center) & (center <= people[:, 2:])).all(1).any())


def search_footage(footage: Path, colors: tuple[str, ...]) -> tuple[list[Person], float]:
    """Return the entries that have a search color, best first, and the CPU seconds."""
    settings = warmtrace.Settings(subject=SubjectSettings(colors))
    with tempfile.TemporaryDirectory() as directory:
        start_s = time.process_time()
        search = warmtrace.track(visible=footage, out=directory, settings=settings, threads=1)
        return [entry for entry in search.people if entry.color], time.process_time() - start_s


def run(quick: bool) -> Iterator[Table]:
    rows = []
    for footage_name, labels_name, colors in CASES[: 1 if quick else None]:
        footage = get_data_directory() / footage_name
        label_boxes = read_label_boxes(get_data_directory() / labels_name)
        plain_s = min(search_footage(footage, ())[1] for _ in range(1 if quick else 2))
        for color in colors[: 1 if quick else None]:
            entries, cpu_s = search_footage(footage, (color,))
            ranks = [n for n, entry in enumerate(entries, 1) if is_on_person(entry, label_boxes)]
            rows.append(
                [
                    footage_name,
                    color,
                    len(entries),
                    sum(entry.kind == "clue" for entry in entries),
                    ranks[0] if ranks else "none",
                    sum(rank <= TOP_COUNT for rank in ranks),
                    100 * (cpu_s / plain_s - 1),
                ]
            )
    columns = ["Footage", "Colour", "Entries with it", "Of those, clues", "First person's rank"]
    yield Table("Colour search", [*columns, "People in the first ten", "Extra CPU time, %"], rows)
