"""CPU time on one thread: against stock OpenCV, and per stage as in the paper's table 1."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from benchmarks.harness import Table, get_data_directory
from benchmarks.kummerle.clips import load_model
from benchmarks.kummerle.stock import StockDetector
from warmtrace.core import boxes, homography
from warmtrace.core.detections import Detections
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.rig import Rig
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.core.timer import StageTimer
from warmtrace.footage.images.decoder import read_image
from warmtrace.lab.evaluate.detection import compute_curve
from warmtrace.lab.labels import read_labels
from warmtrace.lab.train.kummerle.classifiers import MATCH_IOU
from warmtrace.methods.common.hog import extract_patches
from warmtrace.methods.kummerle.adaptive_bing import BING_MODEL, BingInput
from warmtrace.methods.kummerle.method import Kummerle
from warmtrace.methods.kummerle.tracker import BingTracker

_PAPER_MS = {"blobs": 16.3, "thermal hog": 22.0, "visible hog": 2.3, "detector": 40.6}
_PAPER_MS |= {"bing": 0.17, "learn": 0.08, "identify": 0.46, "other": 0.10, "loop": 0.81}
_TILE_PX = 48
_RETAINED_IOU = 0.4


class CpuTimer(StageTimer):
    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        start = time.process_time()
        yield
        self.seconds[name] += time.process_time() - start


def make_tables(quick: bool) -> Iterator[Table]:
    stills = read_labels(get_data_directory() / "thermal" / "hit-uav" / "val.json")
    comparison, detector_ms = _time_detectors(stills[:: 40 if quick else 3])
    yield comparison

    frames, start_boxes = _make_crowd(stills, 3 if quick else 30)
    bgr_frames = [cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR) for gray in frames]
    _time_bing(frames, start_boxes[:1])  # warm-up
    rows, loop_ms = [], {}
    for count in 1, 10, 100:
        # Every track count uses the same 100 people, since KCF's time depends on the box size.
        groups = np.split(start_boxes, len(start_boxes) // count)
        timings, retained = zip(*(_time_bing(frames, group) for group in groups), strict=True)
        loop_ms[count] = {stage: np.mean([ms[stage] for ms in timings]) for stage in timings[0]}
        mosse = np.mean([_time_opencv(cv2.legacy.TrackerMOSSE_create, frames, g) for g in groups])
        kcf = np.mean([_time_opencv(cv2.TrackerKCF_create, bgr_frames, g) for g in groups])
        bing = loop_ms[count]["loop"]
        rows.append([count, sum(retained), bing, mosse, kcf, kcf / bing])
    yield Table(
        "kummerle: tracker loop, CPU ms per track and frame",
        ["Tracks", "Retained, of 100", "Ours", "MOSSE", "KCF", "KCF / ours"],
        rows,
        "Real people pasted onto a translating still. KCF has its defaults, which need BGR.",
    )
    yield Table(
        "kummerle: CPU ms per stage",
        ["Stage", "Paper (2 GHz)", "Ours", "Ours, per track of 100"],
        [
            [stage, paper_ms, (detector_ms | loop_ms[1])[stage], loop_ms[100].get(stage, "")]
            for stage, paper_ms in _PAPER_MS.items()
        ],
        "640x512 `hit-uav` stills. Each one, upscaled, also serves as the visible image.",
    )


def _time_detectors(stills) -> tuple[Table, dict[str, float]]:
    """Return the comparison with stock OpenCV, and the stage times with both cameras."""
    timer, paired_timer, stock = CpuTimer(), CpuTimer(), StockDetector()
    thermal_only, paired = (Kummerle(KummerleSettings(), t) for t in (timer, paired_timer))
    detections: dict[str, list[Detections]] = {"ours": [], "stock": []}
    frames = [read_image(still.path, "thermal") for still in stills]
    thermal_only.detect(FramePair(0.0, frames[0]))  # warm-up
    timer.seconds.clear()
    for frame in frames:
        with timer.measure_stage("ours"):
            detections["ours"].append(thermal_only.detect(FramePair(0.0, frame))["thermal"])
        with timer.measure_stage("stock"):
            with timer.measure_stage("stock blobs"):
                blobs = stock.detect_blobs(frame.grey)
            with timer.measure_stage("stock hog"):
                detections["stock"].append(stock.classify_blobs(frame.grey, blobs))
        visible = Frame(0.0, 1, cv2.resize(frame.grey, None, fx=2, fy=2))
        with paired_timer.measure_stage("detector"):
            paired.detect(FramePair(0.0, frame, visible, Rig(homography.make_scaling(2, 2))))
    ms, paired_ms = (
        {name: 1000 * seconds / len(frames) for name, seconds in t.seconds.items()}
        for t in (timer, paired_timer)
    )
    miss_rates = {
        name: f"{compute_curve(stills, results, MATCH_IOU).get_miss_rate(1):.2f}"
        for name, results in detections.items()
    }
    table = Table(
        "kummerle: thermal detector against stock OpenCV, CPU ms per image",
        ["Stages", "Blobs", "HOG", "Total", "Miss rate at 1 FPPI"],
        [
            ["stock", ms["stock blobs"], ms["stock hog"], ms["stock"], miss_rates["stock"]],
            ["ours", ms["blobs"], ms["thermal hog"], ms["ours"], miss_rates["ours"]],
        ],
        f"{ms['stock'] / ms['ours']:.1f} times faster, on {len(frames)} images of `hit-uav/val`.",
    )
    return table, paired_ms


def _make_crowd(stills, frame_count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return frames in which 100 people move 1 px per frame, and their first boxes."""
    image, start_boxes = read_image(stills[0].path, "thermal").grey.copy(), []
    # One person per still, so that no two are identical.
    for index, still in enumerate([still for still in stills if len(still.people)][:100]):
        box, x, y = still.people[0], 24 + index % 10 * _TILE_PX, 16 + index // 10 * _TILE_PX
        region = boxes.from_centers(boxes.get_centers(box), np.full(2, _TILE_PX))
        tile = extract_patches(
            read_image(still.path, "thermal").grey, region[None], (_TILE_PX,) * 2
        )
        image[y : y + _TILE_PX, x : x + _TILE_PX] = tile[0]
        start_boxes.append(
            boxes.from_centers(np.array([x, y]) + _TILE_PX / 2, boxes.get_sizes(box))
        )
    frames = [np.roll(image, shift, axis=1) for shift in range(frame_count + 1)]
    return frames, np.array(start_boxes)


def _time_bing(frames, start_boxes) -> tuple[dict[str, float], int]:
    """Return the ms per stage and track, and how many tracks end on their person.

    Reading the CPU clock can cost as much as a stage, so stages are apportioned by wall time.
    """
    timer, settings = StageTimer(), KummerleSettings(unconfirmed_after_s=60, lost_after_s=60)
    tracker, count = BingTracker(load_model(BING_MODEL), settings, timer), len(start_boxes)
    detections = Detections(start_boxes, np.ones(count))
    tracker.apply_detections(BingInput(frames[0]), detections, np.zeros(count, bool))
    update_count, start_s = 0, time.process_time()
    with timer.measure_stage("loop"):
        for number, gray in enumerate(frames[1:], 1):
            tracker.track_frame(number / 30, BingInput(gray))
            update_count += len(tracker.tracklets)
    scale = 1000 * (time.process_time() - start_s) / update_count / timer.seconds["loop"]
    ms = {name: scale * seconds for name, seconds in timer.seconds.items()}
    ms["other"] = ms["loop"] - ms["bing"] - ms["identify"] - ms["learn"]
    end_boxes = start_boxes + np.array([1, 0, 1, 0]) * (len(frames) - 1)
    ious = boxes.compute_iou(end_boxes, tracker.filters.boxes).max(1, initial=0)
    return ms, int((ious > _RETAINED_IOU).sum())


def _time_opencv(create_tracker, frames, start_boxes) -> float:
    trackers = [create_tracker() for _ in start_boxes]
    for tracker, box in zip(trackers, boxes.to_ltwh(start_boxes).astype(int).tolist(), strict=True):
        tracker.init(frames[0], box)
    start_s = time.process_time()
    for image in frames[1:]:
        for tracker in trackers:
            tracker.update(image)
    return 1000 * (time.process_time() - start_s) / len(trackers) / (len(frames) - 1)
