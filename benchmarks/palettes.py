"""The same thermal images in each palette, searched with no option: AP50."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Table, format_percent, get_cache_directory, get_data_directory
from warmtrace import detect_people
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.lab.evaluate.detection import compute_ap
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.palettes import apply_palette

PALETTES = ("white-hot", "black-hot", "ironbow", "rainbow")


def run(quick: bool) -> Iterator[Table]:
    labels_path = get_data_directory() / "thermal" / "hit-uav" / "val.json"
    truth = read_coco(labels_path)[:: 12 if quick else 1]

    def write_images(palette: str, directory: Path) -> None:
        for image in truth:
            false_color = apply_palette(cv2.imread(str(image.path), cv2.IMREAD_GRAYSCALE), palette)
            cv2.imwrite(
                str(directory / image.path.name), false_color, (cv2.IMWRITE_JPEG_QUALITY, 92)
            )

    scores = {}
    for palette in PALETTES:
        directory = get_cache_directory(
            f"palette-{palette}-{len(truth)}", partial(write_images, palette)
        )
        entries = detect_people(thermal=directory, min_score=0.01, threads=1).entries
        detections = []
        for image in truth:
            image_rows = [
                [*e["bbox"], e["score"]] for e in entries if e["file_name"] == image.path.name
            ]
            rows = np.array(image_rows).reshape(-1, 5)
            detections.append(Detections(boxes.from_ltwh(rows[:, :4]), rows[:, 4]))
        scores[palette] = compute_ap(truth, detections)
    rows = [
        (p, format_percent(ap), f"{100 * (ap - scores['white-hot']):+.1f}")
        for p, ap in scores.items()
    ]
    yield Table(
        f"Palettes, on {len(truth)} images of hit-uav/val",
        ("Palette", "AP50", "Against white-hot"),
        rows,
        "Each copy is saved as a JPEG with no metadata. The color tables imitate the makers'.",
    )
