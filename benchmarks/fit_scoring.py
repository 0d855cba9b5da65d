"""Fit the scoring function's coefficients on footage that no network was trained on.

    python -m benchmarks.fit_scoring [--write]

Tracks the sequences, labels each track against the ground truth, fits, and prints an ablation.
Which tracks are verified depends on the coefficients, so run it twice after retraining a network.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from scipy.optimize import minimize

from benchmarks import footage, wilderness
from benchmarks.harness import Table, get_data_directory
from warmtrace import Pipeline
from warmtrace.core import boxes
from warmtrace.core.detections import LIKELY_SCORE, LISTED_SCORE
from warmtrace.core.frame import Camera
from warmtrace.detection.scoring import (
    COEFFICIENTS_PATH,
    CameraEvidence,
    Coefficients,
    compute_score,
)
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.source import Recording
from warmtrace.lab.evaluate.mot import MotTable, read_mot
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.scenes import survey
from warmtrace.lab.simulate.window import Window
from warmtrace.search.paired_source import create_paired_source
from warmtrace.tracking import verification

_THERMAL_OPTICS, _VISIBLE_OPTICS = Optics((640, 512), 40, 10), Optics((960, 540), 30, 10)
# Camera, set, duration in seconds, and the stills' scale in pixels per meter.
_WINDOWS: tuple[tuple[Camera, str, int, float], ...] = (
    ("thermal", "hit-uav", 120, 11),
    ("thermal", "pop", 120, 16),
    ("visible", "sard", 38, 24),
)
_MAX_TRACKS_PER_SEQUENCE = 300  # a sequence with more tracks is weighted down to this many

_MATCH_IOU, _MIN_PERSON_FRACTION, _MAX_CLUTTER_FRACTION = 0.2, 0.5, 0.1

# Gaussian priors. They decide the coefficients on which the sequences have little evidence.
_PRIOR_STD = 1.0
_CAMERA_PRIORS = {
    "unverified.bias": 0.0,
    "unverified.proposal": 1.5,
    "unverified.persistence": 0.3,
    "verified.bias": 0.0,
    "verified.proposal": 1.0,
    "verified.persistence": 0.3,
    "verified.verifier": 0.7,
}
_PRIORS = {
    "reliability": 1.0,
    "size_error": 1.5,
    "agreement": 0.5,
    "thermal.miss": 2.5,
    "visible.miss": 4.0,
} | {
    f"{camera}.{name}": value
    for camera in ("thermal", "visible")
    for name, value in _CAMERA_PRIORS.items()
}


@dataclass(frozen=True)
class Sequence:
    name: str
    videos: dict[Camera, Path]
    truth: dict[Camera, MotTable]


@dataclass(frozen=True)
class Sample:
    sequence: str
    evidence: dict[Camera, CameraEvidence]
    is_person: bool


def list_sequences() -> Iterator[Sequence]:
    for camera, name, duration_s, px_per_m in _WINDOWS:
        window = Window(
            read_coco(get_data_directory() / camera / name / "val.json"),
            duration_s,
            px_per_m=px_per_m,
            camera=camera,
            optics=_THERMAL_OPTICS if camera == "thermal" else _VISIBLE_OPTICS,
            seed=1,
        )
        files = footage.write_to_cache(f"fit-{name}", window)
        truth = read_mot(files.get_truth_path(camera))
        yield Sequence(name, {camera: files.video(camera)}, {camera: truth})
    # The real sequences have little smooth, cool ground, and no rocks on it.
    flight = replace(survey(60, people=20, seed=7), thermal=_THERMAL_OPTICS, visible=None)
    files = footage.write_to_cache("fit-survey", flight)
    truth = read_mot(files.get_truth_path("thermal"))
    yield Sequence("survey (simulated)", {"thermal": files.video("thermal")}, {"thermal": truth})
    both: tuple[Camera, ...] = ("thermal", "visible")
    directory = get_data_directory() / "clips" / wilderness.CLIP
    truths = {camera: wilderness.read_truth(camera) for camera in both}
    for cameras in (both, both[:1], both[1:]):
        yield Sequence(wilderness.CLIP, {c: directory / f"{c}.mp4" for c in cameras}, truths)


def collect_samples(sequence: Sequence) -> Iterator[Sample]:
    """Yield the final evidence of each track that is clearly a person, or clearly not one."""
    detections, matches = defaultdict(list), defaultdict(list)
    offer_view = verification.TrackVerifier.offer_view

    def record_view(verifier, tracklet, source, time_s, box, score):
        truth = sequence.truth[source.camera].select_frame(source.frame.number)
        iou = boxes.compute_iou(box[None], truth.boxes)[0]
        person_iou = iou * (truth.scores != 0)
        if person_iou.max(initial=0) >= _MATCH_IOU:
            matches[source.camera, source.frame.number, person_iou.argmax()].append(
                (score, tracklet)
            )
        else:
            detections[tracklet].append("unclear" if iou.any() else "clutter")
        offer_view(verifier, tracklet, source, time_s, box, score)

    sources = {camera: open_source(path, camera) for camera, path in sequence.videos.items()}
    paired = create_paired_source(Recording(sequence.name, **sources), None)
    pipeline = Pipeline(rig=paired.rig)
    with (
        patch.object(verification.TrackVerifier, "offer_view", record_view),
        patch.object(verification, "FIRST_SCORE_RANGE", (0.02, 1)),
    ):
        for pair in paired.read_pairs(1):
            pipeline.process_pair(pair)
        pipeline.finish()
    for candidates in matches.values():  # further boxes on one person count neither way
        for rank, (_, tracklet) in enumerate(sorted(candidates, key=lambda each: -each[0])):
            detections[tracklet].append("unclear" if rank else "person")
    labels = defaultdict(Counter)
    for tracklet, each in detections.items():
        labels[tracklet.successor].update(each)
    for tracklet, counts in labels.items():
        is_person = counts["person"] >= _MIN_PERSON_FRACTION * counts.total()
        if is_person or counts["clutter"] >= (1 - _MAX_CLUTTER_FRACTION) * counts.total():
            evidence = {camera: each.evidence for camera, each in tracklet.accumulators.items()}
            yield Sample(sequence.name, evidence, is_person)


def _compute_loss(samples: list[Sample], coefficients: Coefficients) -> float:
    """Return the weighted negative log likelihood."""
    counts = Counter(sample.sequence for sample in samples)
    weights = np.array([min(_MAX_TRACKS_PER_SEQUENCE / counts[s.sequence], 1) for s in samples])
    scores = np.array([compute_score(sample.evidence, coefficients)[0] for sample in samples])
    is_person = np.array([sample.is_person for sample in samples])
    return float(-weights @ np.where(is_person, np.log(scores), np.log1p(-scores)))


def _remove_verification(samples: Iterable[Sample]) -> list[Sample]:
    return [
        replace(s, evidence={c: replace(e, verifier_logit=None) for c, e in s.evidence.items()})
        for s in samples
    ]


def _minimize_loss(
    samples: list[Sample], names: list[str], coefficients: Coefficients
) -> dict[str, float]:
    prior = np.array([_PRIORS[name] for name in names])

    def merge_values(values: np.ndarray) -> dict[str, float]:
        return {**coefficients, **dict(zip(names, values.tolist(), strict=True))}

    def compute_objective(values: np.ndarray) -> float:
        penalty = 0.5 * np.sum(((values - prior) / _PRIOR_STD) ** 2)
        return _compute_loss(samples, merge_values(values)) + penalty

    bounds = [(None if name.endswith("bias") else 0, None) for name in names]
    options = {"eps": 1e-4, "ftol": 1e-5}
    return merge_values(minimize(compute_objective, prior, bounds=bounds, options=options).x)


def fit_coefficients(samples: list[Sample], excluded: str | None = None) -> dict[str, float]:
    """Fit the unverified and verified terms in turn, with names ending in `excluded` at 0."""
    zeros = {name: 0.0 for name in _PRIORS if excluded and name.endswith(excluded)}
    free = [name for name in _PRIORS if name not in zeros]
    unverified = [name for name in free if ".unverified." in name]
    coefficients = _minimize_loss(_remove_verification(samples), unverified, _PRIORS | zeros)
    coefficients = _minimize_loss(samples, [n for n in free if n not in unverified], coefficients)
    return _minimize_loss(_remove_verification(samples), unverified, coefficients)


def _summarize_fit(samples: list[Sample], coefficients: Mapping[str, float]) -> list[int | float]:
    scores = np.array([compute_score(sample.evidence, coefficients)[0] for sample in samples])
    is_person = np.array([sample.is_person for sample in samples])
    counts = [
        int(((scores >= threshold) & mask).sum())
        for threshold in (LIKELY_SCORE, LISTED_SCORE)
        for mask in (is_person, ~is_person)
    ]
    return [_compute_loss(samples, coefficients), *counts]


def tabulate_fit(samples: list[Sample], coefficients: Coefficients) -> Iterator[Table]:
    columns = ["Loss", "Likely people", "Likely false", "Listed people", "Listed false"]
    rows = []
    for name in dict.fromkeys(sample.sequence for sample in samples):
        held_out = [sample for sample in samples if sample.sequence == name]
        refitted = fit_coefficients([sample for sample in samples if sample.sequence != name])
        person_count = sum(sample.is_person for sample in held_out)
        rows.append([name, len(held_out), person_count, *_summarize_fit(held_out, refitted)])
    note = "Counts are of tracks. Each row uses coefficients that were fitted on the other rows."
    yield Table("Leave one sequence out", ["Sequence", "Tracks", "People", *columns], rows, note)
    rows = [["nothing", *_summarize_fit(samples, coefficients)]]
    for name in "verifier", "persistence", "reliability", "size_error", "agreement", "miss":
        rows.append([name, *_summarize_fit(samples, fit_coefficients(samples, name))])
    yield Table("Ablation", ["Refitted without", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help=f"replace {COEFFICIENTS_PATH.name}")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    samples = [sample for sequence in list_sequences() for sample in collect_samples(sequence)]
    coefficients = {name: round(value, 2) for name, value in fit_coefficients(samples).items()}
    text = json.dumps(coefficients, indent=2) + "\n"
    if arguments.write:
        COEFFICIENTS_PATH.write_text(text, "utf-8")
    print(text, *(table.to_markdown() for table in tabulate_fit(samples, coefficients)), sep="\n")


if __name__ == "__main__":
    main()
