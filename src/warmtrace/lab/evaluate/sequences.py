"""Finding labeled sequences, and the footage that belongs to their labels."""

import configparser
import os
from dataclasses import dataclass, field
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.footage.files import VIDEO_SUFFIXES
from warmtrace.lab.evaluate.ground_truth import EVALUATION_SPLITS, TARGET_FILE_NAME
from warmtrace.lab.labels import LabeledImage, find_yolo_images

_CAMERAS: tuple[Camera, ...] = ("thermal", "visible")
_LABEL_NAMES = ("gt.txt", "gt/gt.txt", "{camera}.txt", "{camera}.json", TARGET_FILE_NAME)


@dataclass(frozen=True)
class LabeledSequence:
    name: str
    label_path: Path
    camera: Camera | None  # whose pixels the labels are in
    sources: dict[Camera, Path] = field(default_factory=dict)
    fps: float | None = None  # of a directory of frames


def is_sequence_collection(path: Path) -> bool:
    return path.is_dir() and find_yolo_images(path, EVALUATION_SPLITS) is None


def find_sequences(root: Path, camera: Camera | None) -> tuple[list[LabeledSequence], list[str]]:
    """`root` itself if it has labels, else its subdirectories; and warnings."""
    if sequence := _read_sequence(root, camera):
        return [sequence], []
    directories = sorted(p for p in root.iterdir() if p.is_dir() and not p.name.startswith("."))
    candidates = {directory.name: _read_sequence(directory, camera) for directory in directories}
    sequences = [sequence for sequence in candidates.values() if sequence]
    if not sequences:
        names = ", ".join(name.format(camera=camera or "thermal") for name in _LABEL_NAMES)
        raise InputError(f"{root}: not a YOLO data set, and no directory in it has one of {names}")
    skipped = [name for name, sequence in candidates.items() if sequence is None]
    labels = f"{camera} labels" if camera else "labels"
    return sequences, [f"skipped, with no {labels}: {', '.join(skipped)}"] if skipped else []


def find_image_directory(label_path: Path, images: list[LabeledImage]) -> Path:
    """The directory that has all of a still-image data set."""
    if missing := [image.path for image in images if not image.path.is_file()]:
        raise InputError(f"{label_path}: its image {missing[0]} does not exist")
    if not images:
        raise InputError(f"{label_path}: lists no images")
    return Path(os.path.commonpath([image.path.absolute().parent for image in images]))


def _read_sequence(directory: Path, camera: Camera | None) -> LabeledSequence | None:
    sources = {name: path for name in _CAMERAS if (path := _find_footage(directory, name))}
    if not sources and (directory / "img1").is_dir():  # MOTChallenge's layout
        sources = {camera or "visible": directory / "img1"}
    if camera and sources and camera not in sources:
        return None
    for label_camera in [camera] if camera else list(sources) or _CAMERAS:
        for name in _LABEL_NAMES:
            if (path := directory / name.format(camera=label_camera)).is_file():
                is_known = bool(sources) or "{camera}" in name
                return LabeledSequence(
                    directory.absolute().name,
                    path,
                    label_camera if is_known else camera,
                    sources,
                    _read_frame_rate(directory / "seqinfo.ini"),
                )
    return None


def _find_footage(directory: Path, camera: Camera) -> Path | None:
    candidates = sorted(directory.glob(f"{camera}.*"))
    videos = [path for path in candidates if path.suffix.lower() in VIDEO_SUFFIXES]
    return videos[0] if videos else directory / camera if (directory / camera).is_dir() else None


def _read_frame_rate(path: Path) -> float | None:
    parser = configparser.ConfigParser()
    try:
        parser.read(path, "utf-8-sig")
        return parser.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path}: cannot read frameRate ({error})") from error
