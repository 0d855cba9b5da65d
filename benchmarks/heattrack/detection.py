"""Chapter 3: the DPM and its threshold, and guided against full-frame search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import Table, format_percent, get_data_directory
from benchmarks.heattrack import clips
from benchmarks.replication import Panel, save_plot
from warmtrace.core import boxes
from warmtrace.core.detections import Detections
from warmtrace.core.frame import FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.detection import DetectionCurve, compute_ap, compute_curve
from warmtrace.lab.labels import LabeledImage, read_coco
from warmtrace.lab.simulate.environment import DAY, HOT_DAY
from warmtrace.lab.simulate.people import make_standing_person, make_walking_person
from warmtrace.methods.common.model_files import read_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.heattrack.detector import PARTS_MODEL, ROOTS_MODEL, GuidedDetector
from warmtrace.methods.heattrack.dpm import DeformablePartsModel
from warmtrace.methods.heattrack.dpm_search import search_full_frame

type Sample = tuple[FramePair, LabeledImage]
_MIN_PERSON_PX = 40
_SEARCHED_HEIGHTS_PX = (42, 130)
_THRESHOLDS = (-0.9, -0.6, -0.3, 0.0, 0.3)


def make_tables(quick: bool) -> Iterator[Table]:
    yield from _evaluate_dpm(quick)
    yield _compare_segmenters(quick)


def _evaluate_dpm(quick: bool) -> Iterator[Table]:
    """Parts against roots, and figure 3.7: the ROC curve over the DPM's threshold."""
    paths = [BUNDLED_MODEL_DIRECTORY / name for name in (PARTS_MODEL, ROOTS_MODEL)]
    models = [read_model(DeformablePartsModel, path) for path in paths]
    rows, curves = [], {}
    for name in "visdrone", "manipal":
        truth = _read_tall_people(name)[: 1 if quick else None]
        results: list[list[Detections]] = [[] for _ in models]
        for labels in truth:
            bgr = read_image(labels.path, "visible").color
            for model, detections in zip(models, results, strict=True):
                detections.append(
                    Detections(*search_full_frame(model, bgr, _SEARCHED_HEIGHTS_PX, -1.2))
                )
        curve = curves[f"{name}/val"] = compute_curve(truth, results[0])
        aps = [format_percent(compute_ap(truth, detections)) for detections in results]
        rows.append([f"{name}/val", curve.person_count, *aps])
    note = f"Images with a person over {_MIN_PERSON_PX} px; smaller people are ignored."
    columns = ["Set", "People", "With parts", "Roots only"]
    yield Table("heattrack: the DPM against its roots, AP at IoU 0.5", columns, rows, note)
    rows = [
        [name, *(_format_operating_point(c, t) for t in _THRESHOLDS)] for name, c in curves.items()
    ]
    columns = ["Set", *map(str, _THRESHOLDS)]
    yield Table("heattrack: recall % / FPPI by the DPM's threshold", columns, rows, note)
    lines = {name: (curve.fppi, curve.recall) for name, curve in curves.items()}
    options = {"xlim": (0, 15), "ylim": (0, 1)}
    save_plot("heattrack-roc", [Panel("Full-frame DPM", "FPPI", "Recall", lines, options)], quick)


def _read_tall_people(dataset: str) -> list[LabeledImage]:
    selected = []
    for labels in read_coco(get_data_directory() / "visible" / dataset / "val.json"):
        is_tall = boxes.get_sizes(labels.people)[:, 1] > _MIN_PERSON_PX
        if is_tall.any():
            ignored = np.vstack([labels.ignored, labels.people[~is_tall]])
            selected.append(replace(labels, people=labels.people[is_tall], ignored=ignored))
    return selected


def _format_operating_point(curve: DetectionCurve, threshold: float) -> str:
    recall, fppi = (
        x[curve.thresholds > threshold].max(initial=0) for x in (curve.recall, curve.fppi)
    )
    return f"{100 * recall:.0f} / {fppi:.1f}"


@cache
def simulate_samples(is_warm: bool, count: int) -> list[Sample]:
    people = (
        make_walking_person((0, -5, 2), (6, 3, -2)),
        make_walking_person((0, 5, 4), (6, 1, 1)),
        make_standing_person(-2, -3),
    )
    # The warm day keeps some body contrast, or every segmenter would score zero.
    condition = replace(HOT_DAY, body_contrast=45.0) if is_warm else DAY
    samples = []
    for seed in range(1, count // 2 + 1):
        flight = replace(
            clips.make_flight("", seed=seed, conditions=((0, condition),)), people=people
        )
        truth = flight.truth("visible")
        for number in 5, 65:
            frames = (flight.render_frame(camera, number) for camera in flight.cameras)
            labels = LabeledImage(Path(), truth.select_frame(number).boxes, np.zeros((0, 4)))
            samples.append((FramePair(0, *frames, flight.rig), labels))
    return samples


def read_llvip_samples(step: int) -> list[Sample]:
    directory, samples = get_data_directory() / "pairs" / "llvip", []
    for labels in read_coco(directory / "thermal.json")[::step]:
        frames = (read_image(directory / c / labels.path.name, c) for c in ("thermal", "visible"))
        samples.append((FramePair(0, *frames, Rig(np.eye(3))), labels))
    return samples


def _compare_segmenters(quick: bool) -> Table:
    sets = {
        "llvip (real, night)": (read_llvip_samples(25 if quick else 2), (60, 220, 60, 220)),
        "simulated, cool": (simulate_samples(False, 2 if quick else 10), (24, 80, 48, 140)),
        "simulated, warm": (simulate_samples(True, 2 if quick else 10), (24, 80, 48, 140)),
    }
    keys = ("min_thermal_px", "max_thermal_px", "min_visible_px", "max_visible_px")
    variants = ("full frame", "threshold", "hog", "lbp")
    rows, panels = [], []
    for title, (samples, heights_px) in sets.items():
        settings = HeatTrackSettings(**dict(zip(keys, heights_px, strict=True)))
        truth, lines, cells = [labels for _, labels in samples], {}, []
        for variant in variants:
            detections = _detect_samples(samples, settings, variant)
            curve = compute_curve(truth, detections)
            lines[variant] = curve.recall, curve.precision
            scores = compute_ap(truth, detections), curve.recall.max(initial=0)
            cells.append(" / ".join(map(format_percent, scores)))
        rows.append([title, curve.person_count, *cells])
        panels.append(Panel(title, "Recall", "Precision", lines))
    save_plot("heattrack-segmenters", panels, quick)
    title = "heattrack: the DPM after each segmenter, AP / recall at IoU 0.5"
    return Table(title, ["Pairs", "People", *variants], rows)


def _detect_samples(
    samples: list[Sample], settings: HeatTrackSettings, variant: str
) -> list[Detections]:
    if variant == "full frame":
        detector = GuidedDetector(settings)
        return [detector.search_full_frame(pair.visible) for pair, _ in samples]
    detector = GuidedDetector(replace(settings, segmenter=variant))
    return [
        detector.confirm_regions(pair.visible, pair.rig, detector.segment_thermal(pair.thermal))[0]
        for pair, _ in samples
    ]
