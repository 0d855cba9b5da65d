"""Scoring several methods or results over several sequences."""

import json
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from warmtrace.core.errors import InputError
from warmtrace.core.frame import Camera
from warmtrace.core.settings import MethodName, Settings
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.lab.categories import Categories
from warmtrace.lab.evaluate.ground_truth import GroundTruth, read_ground_truth, read_task
from warmtrace.lab.evaluate.sequences import (
    LabeledSequence,
    find_image_directory,
    find_sequences,
    is_sequence_collection,
)
from warmtrace.lab.evaluate.tasks import Metric, Task, TaskKind, pool_tasks
from warmtrace.methods.base import REQUIRED_CAMERA
from warmtrace.search.progress import Progress

POOLED = "(pooled)"


@dataclass(frozen=True)
class EvaluationOptions:
    iou_threshold: float = 0.5
    camera: Camera | None = None
    person_categories: Collection[str] = ()
    # For running methods
    methods: Sequence[MethodName] = ()
    detect_only: bool = False
    settings: Settings = field(default_factory=Settings)
    thread_count: int | None = None
    output_directory: Path | None = None


@dataclass(frozen=True)
class ScoredRun:
    sequence: str
    method: str
    task: Task
    metrics: list[Metric]
    duration_s: float | None = None  # if the method was run here


@dataclass
class Comparison:
    runs: list[ScoredRun] = field(default_factory=list)
    categories: Categories = field(default_factory=Categories)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def group_runs(self) -> dict[TaskKind, list[ScoredRun]]:
        """The runs of each kind of task, as their metrics differ between kinds."""
        groups: dict[TaskKind, list[ScoredRun]] = {}
        for run in self.runs:
            groups.setdefault(run.task.kind, []).append(run)
        return groups


def pool_runs(runs: list[ScoredRun]) -> list[ScoredRun]:
    """One run per method, over the sequences that all the methods have."""
    methods = dict.fromkeys(run.method for run in runs)
    shared = set.intersection(*({r.sequence for r in runs if r.method == m} for m in methods))
    pooled = []
    for method in methods if shared else ():
        parts = [run for run in runs if run.method == method and run.sequence in shared]
        if len(parts) == 1:
            pooled += parts
            continue
        task = pool_tasks([run.task for run in parts])
        duration_s = sum(run.duration_s or 0 for run in parts) or None
        pooled.append(ScoredRun(POOLED, method, task, task.compute_metrics(), duration_s))
    return pooled


def compare_methods(
    labels: Path, results: Sequence[Path], options: EvaluationOptions, progress: Progress
) -> Comparison:
    """Score each of `results`, and a run of each of `options.methods`, against `labels`.

    A run that fails is listed in the errors, unless all do: then InputError is raised.
    """
    for method in options.methods:
        if options.output_directory and (path := options.output_directory / method).exists():
            raise InputError(f"{path}: already exists; score it as RESULTS, or use another --out")
    comparison, is_collection = Comparison(), is_sequence_collection(labels)
    if is_collection:
        sequences, comparison.warnings = find_sequences(labels, options.camera)
    else:
        sequences = [LabeledSequence(labels.stem, labels, options.camera)]
    # Every label file is read first, since the runs can take hours.
    truths = [read_ground_truth(s.label_path, options.person_categories) for s in sequences]
    comparison.categories = Categories.combine(truth.categories for truth in truths)
    if options.methods and not is_collection:
        sequences = [_add_still_images(sequences[0], truths[0])]
        options = replace(options, detect_only=True)

    for path in results:
        if len(sequences) > 1 and _is_single_result(path):
            raise InputError(f"{path}: expected a directory with a result for each sequence")
    stems = [*(path.stem for path in results), *options.methods]
    names = [path.stem if stems.count(path.stem) == 1 else str(path) for path in results]
    has_many_runs = len(sequences) * len(stems) > 1
    for sequence, truth in zip(sequences, truths, strict=True):
        for name, source in zip(
            [*names, *options.methods], [*results, *options.methods], strict=True
        ):
            prefix = f"{sequence.name}, {name}: " if has_many_runs else ""
            if not isinstance(source, Path) and (
                reason := _get_skip_reason(sequence, truth, source, options)
            ):
                comparison.warnings.append(f"{prefix}skipped: {reason}")
                continue
            try:
                if isinstance(source, Path):
                    path = _find_results(source, sequence.name) if is_collection else source
                    task, warnings = read_task(truth, path, sequence.camera, options.iou_threshold)
                    duration_s = None
                else:
                    progress.note(f"{sequence.name}: running {name}")
                    task, warnings, duration_s = _run_method(
                        sequence, truth, source, options, progress
                    )
                metrics = task.compute_metrics()
            except InputError as error:
                comparison.errors.append(f"{prefix}{error}")
                continue
            comparison.runs.append(ScoredRun(sequence.name, name, task, metrics, duration_s))
            comparison.warnings += [prefix + warning for warning in warnings]
    if not comparison.runs:
        raise InputError("; ".join(comparison.errors or comparison.warnings))
    return comparison


def _add_still_images(sequence: LabeledSequence, truth: GroundTruth) -> LabeledSequence:
    if not isinstance(truth.labels, list):
        raise InputError(f"{truth.path}: to run a method, give the sequence's directory")
    if sequence.camera is None:
        raise InputError(f"{truth.path}: say which camera the images are from with --camera")
    directory = find_image_directory(truth.path, truth.labels)
    return replace(sequence, sources={sequence.camera: directory})


def _get_skip_reason(
    sequence: LabeledSequence, truth: GroundTruth, method: MethodName, options: EvaluationOptions
) -> str | None:
    required_camera = REQUIRED_CAMERA[method]
    if not sequence.sources:
        return "no thermal or visible footage"
    if required_camera and required_camera not in sequence.sources:
        return f"it needs {required_camera} footage"
    if options.detect_only and truth.is_single_target:
        return "single-target labels cannot score detections"
    return None


def _is_single_result(path: Path) -> bool:
    return not path.is_dir() or (path / DATABASE_FILE_NAME).is_file()


def _find_results(source: Path, sequence_name: str) -> Path:
    """In a directory of results, the file or search named after the sequence."""
    if _is_single_result(source):
        return source
    names = [f"{sequence_name}.txt", f"{sequence_name}.json", sequence_name]
    for name in names:
        if (source / name).exists():
            return source / name
    raise InputError(f"{source}: has none of {', '.join(names)}")


def _run_method(
    sequence: LabeledSequence,
    truth: GroundTruth,
    method: MethodName,
    options: EvaluationOptions,
    progress: Progress,
) -> tuple[Task, list[str], float]:
    """The task, warnings, and the run's wall time."""
    from warmtrace.search.detect_images import detect_people
    from warmtrace.search.run import track

    settings = replace(options.settings, method=method)
    if sequence.fps:
        settings = replace(settings, footage=replace(settings.footage, fps=sequence.fps))
    sources = sequence.sources
    if options.detect_only and sequence.camera == "visible" and not REQUIRED_CAMERA[method]:
        sources = {"visible": sources["visible"]}  # with both, boxes are in thermal pixels
    thermal, visible, threads = sources.get("thermal"), sources.get("visible"), options.thread_count
    with TemporaryDirectory() as directory:
        start_s = time.perf_counter()
        if options.detect_only:
            path = Path(directory, f"{sequence.name}.json")
            detected = detect_people(
                thermal=thermal,
                visible=visible,
                settings=settings,
                threads=threads,
                progress=progress,
            )
            path.write_text(json.dumps(detected.entries))
            errors = detected.errors
        else:
            path = Path(directory, sequence.name)
            errors = track(
                thermal=thermal,
                visible=visible,
                settings=settings,
                threads=threads,
                progress=progress,
                out=path,
            ).errors
        duration_s = time.perf_counter() - start_s
        if errors:
            raise InputError("; ".join(errors))
        if options.output_directory:
            destination = options.output_directory / method / path.name
            destination.parent.mkdir(parents=True, exist_ok=True)
            path = Path(shutil.move(path, destination))
        task, warnings = read_task(truth, path, sequence.camera, options.iou_threshold)
    return task, warnings, duration_s
