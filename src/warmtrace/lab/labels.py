"""Labeled images, from a COCO file or a YOLO data set."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.core.types import Array, Boxes
from warmtrace.footage.files import IMAGE_SUFFIXES
from warmtrace.lab.categories import Categories, select_categories

_YOLO_COLUMN_COUNT = 5
_MAX_YOLO_COORDINATE = 1.5  # boxes may overhang the image; larger values are pixels
_EXIF_ORIENTATION = 0x0112
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


@dataclass(frozen=True)
class LabeledImage:
    """One image's ground truth, in its own pixels."""

    path: Path
    people: Boxes
    ignored: Boxes  # regions where a detection is neither a true nor a false positive
    group: str = ""  # the day, clip or site; data sets are split by group, never by image
    image_id: int | str = 0


class Dataset(NamedTuple):
    images: list[LabeledImage]
    categories: Categories


def read_labels(path: Path) -> list[LabeledImage]:
    """Training labels: a COCO file, a directory with `train.json`, or a YOLO data set."""
    if path.is_file():
        return read_coco(path)
    if (path / "train.json").is_file():
        return read_coco(path / "train.json")
    if directory := find_yolo_images(path, ["train"]):
        return read_yolo_dataset(directory).images
    raise InputError(
        f"{path}: not a COCO file, a directory with train.json, or a YOLO data set "
        "(images/ and labels/)"
    )


def read_coco(path: Path) -> list[LabeledImage]:
    return read_coco_dataset(path).images


def read_coco_dataset(path: Path, person_categories: Collection[str] = ()) -> Dataset:
    """Images are in the directory named like the file, in `images/`, or beside the file."""
    try:
        coco = json.loads(path.read_bytes())
        names = {category["id"]: category["name"] for category in coco.get("categories", [])}
        annotations = coco["annotations"]
        box_counts = Counter(dict.fromkeys(names.values(), 0))
        only_name = next(iter(names.values())) if len(names) == 1 else None
        annotation_names = [
            only_name or names.get(id_ := item.get("category_id", 1), f"category {id_}")
            for item in annotations
        ]
        box_counts.update(annotation_names)
        categories = select_categories(path, box_counts, person_categories)
        rows = defaultdict(list)
        for annotation, name in zip(annotations, annotation_names, strict=True):
            if name in categories.counted:
                key = annotation["image_id"], bool(annotation.get("iscrowd"))
                rows[key].append(annotation["bbox"])
        directories = [path.with_suffix(""), path.parent / "images", path.parent]
        images = [
            LabeledImage(
                _find_image(image["file_name"], directories),
                boxes.from_ltwh(np.array(rows[image["id"], False], float).reshape(-1, 4)),
                boxes.from_ltwh(np.array(rows[image["id"], True], float).reshape(-1, 4)),
                str(image.get("group", "")),
                image["id"],
            )
            for image in coco["images"]
        ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a COCO label file ({error!r})") from error
    return Dataset(images, categories)


def _find_image(name: str, directories: list[Path]) -> Path:
    candidates = [directory / name for directory in directories]
    return next((path for path in candidates if path.exists()), candidates[0])


def find_yolo_images(path: Path, splits: Collection[str]) -> Path | None:
    """The image directory of a YOLO data set, preferring the first of `splits` that exists.

    `path` is the data set's root or its YAML file, or one split's image or label directory.
    """
    root = path.parent if path.suffix.lower() in (".yaml", ".yml") and path.is_file() else path
    root = root.absolute()
    candidates = [root / part for s in splits for part in (f"images/{s}", f"{s}/images")]
    candidates += [root / "images", root, _replace_part(root, "labels", "images")]
    for directory in candidates:
        labels = _replace_part(directory, "images", "labels")
        if labels != directory and directory.is_dir() and labels.is_dir():
            return directory
    return None


def read_yolo_dataset(image_directory: Path, person_categories: Collection[str] = ()) -> Dataset:
    """Class names come from a YAML file or `classes.txt`. Without them, class 0 is the person."""
    from PIL import Image

    label_directory = _replace_part(image_directory, "images", "labels")
    names = _read_yolo_names(label_directory) or {0: "person"}
    paths = sorted(p for p in image_directory.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES)
    tables = [
        _read_yolo_rows(label_directory / path.relative_to(image_directory).with_suffix(".txt"))
        for path in paths
    ]
    row_names = [[names.get(int(n), f"class {n:g}") for n in table[:, 0]] for table in tables]
    box_counts = Counter(dict.fromkeys(names.values(), 0))
    box_counts.update(name for image_names in row_names for name in image_names)
    categories = select_categories(label_directory, box_counts, person_categories)

    images: list[LabeledImage] = []
    for path, table, image_names in zip(paths, tables, row_names, strict=True):
        try:
            with Image.open(path) as image:
                orientation = image.getexif().get(_EXIF_ORIENTATION)
                size = np.array(image.size)[
                    :: -1 if orientation in _TRANSPOSING_ORIENTATIONS else 1
                ]
        except OSError as error:
            raise InputError(f"{path}: not a readable image ({error})") from error
        rows = table[np.array([name in categories.counted for name in image_names], bool)]
        people = boxes.from_centers(rows[:, 1:3] * size, rows[:, 3:] * size)
        images.append(LabeledImage(path, people, np.zeros((0, 4)), image_id=len(images) + 1))
    return Dataset(images, categories)


def _replace_part(path: Path, old: str, new: str) -> Path:
    """Replace the directory `old`, if it is the last or second-last part of `path`."""
    if path.name == old:
        return path.with_name(new)
    return path.parent.with_name(new) / path.name if path.parent.name == old else path


def _read_yolo_rows(path: Path) -> Array:
    """An image without a label file is background."""
    try:
        lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
        rows = np.array([line.split() for line in lines if line.strip()], float)
        if rows.size and not (
            rows.shape[1] == _YOLO_COLUMN_COUNT
            and np.isfinite(rows).all()
            and rows[:, 1:].max() <= _MAX_YOLO_COORDINATE
        ):
            raise ValueError("expected class, center x, center y, width and height, from 0 to 1")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a YOLO label file ({error})") from error
    return rows.reshape(-1, _YOLO_COLUMN_COUNT)


def _read_yolo_names(label_directory: Path) -> dict[int, str]:
    """From the nearest names file, up to the data set's root."""
    import yaml

    for directory in (label_directory, *label_directory.parents[:2]):
        for path in (*sorted(directory.glob("*.y*ml")), *directory.glob("classes.txt")):
            try:
                text = path.read_text("utf-8-sig")
                content = (
                    yaml.safe_load(text) if path.suffix != ".txt" else {"names": text.splitlines()}
                )
                names = content.get("names") if isinstance(content, dict) else None
                if names:
                    items = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(index): str(name).strip() for index, name in items}
            except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
                raise InputError(f"{path}: cannot read the class names ({error})") from error
    return {}
