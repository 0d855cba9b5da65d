"""`warmtrace.detect_people`: detection in each image on its own, as a COCO results list."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2

from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.rig import Rig
from warmtrace.core.settings import MethodName, Settings
from warmtrace.footage.failures import describe_failure
from warmtrace.footage.images.source import ImageSource
from warmtrace.footage.source import Source
from warmtrace.pipeline import Pipeline, load_rig
from warmtrace.search.inputs import resolve_inputs
from warmtrace.search.options import PathLike, resolve_settings, resolve_thread_count
from warmtrace.search.paired_source import create_paired_source
from warmtrace.search.progress import Progress


@dataclass
class DetectionResult:
    entries: list[dict[str, Any]] = field(default_factory=list)
    image_count: int = 0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # what could not be read
    skipped: list[dict[str, str]] = field(default_factory=list)  # each with `path` and `reason`


def detect_people(
    *,
    thermal: PathLike | None = None,
    visible: PathLike | None = None,
    rig: Rig | PathLike | None = None,
    method: MethodName | None = None,
    settings: Settings | PathLike | None = None,
    min_score: float = 0.01,
    threads: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> DetectionResult:
    """Raises InputError if nothing can be read."""
    settings, progress = resolve_settings(settings, method), progress or Progress()
    rig, thread_count = load_rig(rig), resolve_thread_count(threads)
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score must be from 0 to 1, got {min_score}")
    cv2.setNumThreads(thread_count)
    inputs = resolve_inputs([], thermal, visible, None, settings)
    if inputs.recordings[0].is_live:
        raise InputError("a stream has no end, so it cannot be listed: use `warmtrace track`")
    skipped = [{"path": str(file.path), "reason": file.reason} for file in inputs.skipped]
    result = DetectionResult(errors=inputs.errors, skipped=skipped)
    roots = [Path(src) for src in (thermal, visible) if src]
    frame_counts = [recording.frame_count or 0 for recording in inputs.recordings]
    progress.start(sum(frame_counts) if all(frame_counts) else None)
    id_offset = 0
    for recording, frame_count in zip(inputs.recordings, frame_counts, strict=True):
        try:
            paired = create_paired_source(recording, rig)
            result.warnings += paired.warnings
            pipeline = Pipeline(settings, paired.rig, threads=thread_count, device=device)
            for pair in paired.read_pairs(thread_count):
                for camera, detections in pipeline.detect_pair(pair).items():
                    result.entries += _create_coco_entries(
                        detections[detections.scores >= min_score],
                        id_offset + pair.frames[camera].number,
                        _get_file_name(pair.frames[camera], recording.sources[camera], roots),
                        camera,
                    )
                del pair  # a decoded photo can take 200 MB
                result.image_count += 1
                progress.advance(1)
        except InputError as error:
            result.errors.append(str(error))
        except Exception as error:
            result.errors.append(describe_failure(recording.path, error))
        id_offset += frame_count
    if not result.image_count:
        raise InputError("; ".join(dict.fromkeys(result.errors)) or "found no images")
    return result


def _get_file_name(frame: Frame, source: Source, roots: list[Path]) -> str:
    """An image in a subdirectory is named by its path below the input directory."""
    directory = Path(source.label)
    if isinstance(source, ImageSource) and directory not in roots:
        root = max(
            (root for root in roots if root in directory.parents), key=lambda r: len(r.parts)
        )
        return (directory.relative_to(root) / frame.file_name).as_posix()
    return frame.file_name


def _create_coco_entries(
    detections: Detections, image_id: int, file_name: str, camera: Camera
) -> Iterator[dict[str, Any]]:
    common = {"image_id": image_id, "file_name": file_name, "camera": camera, "category_id": 1}
    ltwh_boxes = boxes.to_ltwh(detections.boxes.astype(float)).round(2).tolist()
    for score, box in sorted(
        zip(detections.scores.tolist(), ltwh_boxes, strict=True), reverse=True
    ):
        yield common | {"bbox": box, "score": round(score, 5)}
