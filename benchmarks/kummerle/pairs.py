"""Labeled stills, and labeled pairs at the paper's scale of two visible pixels per thermal one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from benchmarks.harness import get_data_directory
from benchmarks.kummerle.clips import create_method
from benchmarks.replication import Clip, Panel, load_wisard
from warmtrace.core import homography
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.rig import Rig
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.detection import DetectionCurve, compute_curve
from warmtrace.lab.labels import LabeledImage, read_labels
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.lab.simulate.scenes import survey
from warmtrace.lab.train.kummerle.classifiers import MAPPING_ERROR_PX, MATCH_IOU

type LabeledPairs = list[tuple[LabeledImage, FramePair]]
_LLVIP_SCALE = 0.2  # its people become about 23 px tall


def load_stills(dataset: str, step: int) -> LabeledPairs:
    labels = read_labels(get_data_directory() / "thermal" / dataset / "val.json")[::step]
    return [(image, FramePair(0.0, read_image(image.path, "thermal"))) for image in labels]


@cache
def load_paired_sets(quick: bool) -> dict[str, LabeledPairs]:
    """Registered pairs get a random rig error, like the paper's weak calibration."""
    rng = np.random.default_rng(0)
    wisard = load_wisard(6 if quick else None).get_labeled_pairs()
    sets = {"wisard-erie": [(labels, pair) for labels, pair in wisard if pair.visible]}
    for name, generate in (
        ("llvip, downscaled (night)", _read_llvip),
        ("day (simulated)", _simulate_day),
    ):
        sets[name] = []
        for labels, pair in generate(6 if quick else 50):
            error = homography.make_translation(*rng.normal(0, MAPPING_ERROR_PX / np.sqrt(2), 2))
            sets[name].append((labels, replace(pair, rig=Rig(pair.rig.thermal_to_visible @ error))))
    return sets


def measure_curve(pairs: LabeledPairs, **settings) -> DetectionCurve:
    method = create_method(**settings)
    detections = [method.detect(pair)["thermal"] for _, pair in pairs]
    return compute_curve([labels for labels, _ in pairs], detections, MATCH_IOU)


def make_miss_rate_panel(title: str, curves: dict[str, DetectionCurve], max_fppi: float) -> Panel:
    lines = {name: (curve.fppi.clip(1e-3), 1 - curve.recall) for name, curve in curves.items()}
    options = {"xscale": "log", "xlim": (0.01, max_fppi), "ylim": (0, 1)}
    return Panel(title, "FPPI", "Miss rate", lines, options)


def _read_llvip(count: int) -> Iterator[tuple[LabeledImage, FramePair]]:
    directory = get_data_directory() / "pairs" / "llvip"
    for labels in read_labels(directory / "thermal.json")[:count]:
        frames = []
        for camera, scale in ("thermal", _LLVIP_SCALE), ("visible", 2 * _LLVIP_SCALE):
            gray = read_image(directory / camera / labels.path.name, camera).grey
            gray = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            frames.append(Frame(0.0, 1, gray))
        people, ignored = labels.people * _LLVIP_SCALE, labels.ignored * _LLVIP_SCALE
        rig = Rig(homography.make_scaling(2, 2))
        yield replace(labels, people=people, ignored=ignored), FramePair(0.0, *frames, rig)


def _simulate_day(count: int) -> LabeledPairs:
    """A 45 degree view, as in the paper. Warm stones are the distractors."""
    duration_s = count / 2
    waypoints = [(time_s, look_at(0, 8 * time_s, pitch_deg=-45)) for time_s in (0, duration_s)]
    flight = replace(
        survey(duration_s, count // 2, seed=5),
        route=make_waypoint_route(*waypoints),
        thermal=Optics((640, 512), 40.0, fps=2.0),
        visible=Optics((1280, 1024), 40.0, fps=2.0),
    )
    return Clip("day", list(flight.frames()), flight.truth("thermal")).get_labeled_pairs()
