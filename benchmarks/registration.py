"""Fitting the rig and the clock offset: accuracy, false acceptances and cost."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Table, format_percent, get_cache_directory, get_data_directory
from warmtrace.core import boxes
from warmtrace.core.frame import Camera, Frame
from warmtrace.core.homography import make_scaling, make_translation, to_opencv
from warmtrace.core.rig import Rig
from warmtrace.footage.discovery.recordings import open_source
from warmtrace.footage.pairing import pair_frames
from warmtrace.footage.source import Source
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate import scenes
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route
from warmtrace.registration.calibrate import Calibration, calibrate_rig
from warmtrace.registration.geometry import compute_rig_distance_px
from warmtrace.registration.image_pair import ImagePair
from warmtrace.registration.monitor import RigMonitor
from warmtrace.registration.output import draw_overlay
from warmtrace.registration.spatial.estimator import (
    RigFit,
    estimate_rig,
    refine_rig,
)

CLIPS = (
    "m3svd-pier",
    "m3svd-smoke",
    "rgbt234-aftertree",
    "tno-camp",
    "vtuav-traffic",
    "wisard-erie",
)
SEEDS = (10, 11, 12)  # thresholds were chosen on 0 to 9


@dataclass(frozen=True)
class Case:
    thermal: np.ndarray
    visible: np.ndarray
    expected: Rig

    def estimate(self) -> RigFit | None:
        return estimate_rig([ImagePair.from_arrays(self.thermal, self.visible)])

    def measure_error_px(self, fit: RigFit) -> float:
        sizes = (self.thermal.shape[::-1], self.visible.shape[::-1])
        return compute_rig_distance_px(self.expected, fit.rig, sizes)


def open_clip(name: str, camera: Camera) -> Source:
    return open_source(get_data_directory() / "clips" / name / f"{camera}.mp4", camera)


def read_pairs(directory: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    return [
        (cv2.imread(str(path), 0), cv2.imread(str(directory / "visible" / path.name), 0))
        for path in sorted((directory / "thermal").iterdir())
    ]


def make_transformed_case(
    thermal: np.ndarray, visible: np.ndarray, seed: tuple[int, ...], max_offset: float
) -> Case:
    """Crop either half of a registered pair by 1 to 4 times, rotate it, and upscale the visible.

    The crop's center is offset from the image's by up to `max_offset` of its own size.
    """
    rng = np.random.default_rng(seed)
    ratio, rotation = 4 ** rng.uniform(), np.radians(rng.uniform(-8, 8))
    cropped_index, upscale = rng.integers(2), rng.uniform(1, 3)
    images, transforms = [], []
    for index, image in enumerate((thermal, visible)):
        size, transform = np.array(image.shape[::-1], float), np.eye(3)
        if index == cropped_index:
            center = size / 2 + rng.uniform(-1, 1, 2) * size / ratio * min(
                (ratio - 1) / 2, max_offset
            )
            size /= ratio
            transform[:2, :2] = [
                [np.cos(rotation), -np.sin(rotation)],
                [np.sin(rotation), np.cos(rotation)],
            ]
            transform = make_translation(*size / 2) @ transform @ make_translation(*-center)
        if index == 1:
            size, transform = size * upscale, make_scaling(upscale, upscale) @ transform
        images.append(cv2.warpAffine(image, to_opencv(transform)[:2], size.astype(int).tolist()))
        transforms.append(transform)
    if rng.integers(2):
        images[0] = 255 - images[0]
    return Case(*images, Rig(transforms[1] @ np.linalg.inv(transforms[0])))


class TrimmedSource:
    """A source whose recording began later. Frames are cached, as each is read for many offsets."""

    is_live = has_stills = False

    def __init__(self, source: Source, trim_s: float = 0.0, cache: dict | None = None) -> None:
        self.label, self._source, self._trim_s = source.label, source, trim_s
        self._cache = {} if cache is None else cache
        self._period_s = source.duration_s / source.frame_count
        self.duration_s = source.duration_s - trim_s
        self.frame_count = round(self.duration_s / self._period_s)

    def trim(self, trim_s: float) -> TrimmedSource:
        return TrimmedSource(self._source, trim_s, self._cache)

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        first = math.ceil((start_s + self._trim_s) / self._period_s - 1e-6)
        reader = iter(())
        for index in range(first, self._source.frame_count):
            while index not in self._cache:
                if (frame := next(reader, None)) is None:
                    reader = self._source.read_frames((index - 0.01) * self._period_s)
                    frame = next(reader)
                self._cache[frame.number - 1] = replace(frame, color_factory=None, pose=None)
            yield replace(self._cache[index], time_s=self._cache[index].time_s - self._trim_s)

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        return [frame for time_s in times_s for frame in islice(self.read_frames(time_s), 1)]

    def compute_fingerprint(self) -> str:
        return str(id(self._source))


def calibrate_with_offset(
    thermal: TrimmedSource, visible: TrimmedSource, offset_s: float
) -> Calibration:
    return calibrate_rig(thermal.trim(max(offset_s, 0)), visible.trim(max(-offset_s, 0)))


def measure_known_transforms(pairs: list, seeds: Sequence[int]) -> Table:
    identity = Rig(np.eye(3))
    full_rigs = [refine_rig([ImagePair.from_arrays(a, b)], identity).rig for a, b in pairs]
    is_misaligned = np.array(
        [compute_rig_distance_px(identity, rig, rig.sizes) > 3 for rig in full_rigs]
    )
    rows = []
    for name, max_offset in ("near the center", 0.2), ("anywhere", math.inf):
        errors = np.full((len(seeds), len(pairs)), math.inf)
        for (row, seed), (index, pair) in product(enumerate(seeds), enumerate(pairs)):
            case = make_transformed_case(*pair, (seed, index), max_offset)
            if (fit := case.estimate()) and fit.is_reliable:
                errors[row, index] = case.measure_error_px(fit)
        is_accepted = errors < math.inf
        is_wrong = is_accepted & (errors > 3)
        counts = [int(cases.sum()) for cases in (~is_accepted, is_wrong, is_wrong & is_misaligned)]
        statistics = [np.median(errors[is_accepted]), errors[is_accepted].max()]
        rows.append([name, errors.size, format_percent(np.mean(errors <= 3)), *counts, *statistics])
    columns = ["Crop", "Cases", "Accepted and within 3 px, %", "Rejected", "Accepted but beyond"]
    return Table(
        "RoadScene under known crops, zooms and rotations",
        [*columns, "Of those, misaligned pairs", "Median px", "Worst px"],
        rows,
        f"{is_misaligned.sum()} of the {len(pairs)} pairs are misaligned: they are fitted over "
        "3 px from their published alignment without any transform.",
    )


def read_raw_pairs() -> list[tuple[str, Frame, Frame]]:
    directories = [
        (f"{name}/{path.stem}", path, path.parents[1] / "visible" / path.name)
        for name in ("twmm", "metu")
        for path in sorted((get_data_directory() / "pairs" / name / "thermal").iterdir())
    ]
    teal, traffic = (
        get_data_directory() / "formats" / "teal_pair",
        get_data_directory() / "clips" / "vtuav-traffic",
    )
    others = [
        ("teal", teal / "teal2_img_ir_00015.jpg", teal / "teal2_img_eo_00015.jpg"),
        ("vtuav-traffic", traffic / "thermal.mp4", traffic / "visible.mp4"),
    ]
    return [
        (
            name,
            next(open_source(a, "thermal").read_frames()),
            next(open_source(b, "visible").read_frames()),
        )
        for name, a, b in directories + others
    ]


def measure_raw_pairs(pairs: list[tuple[str, Frame, Frame]]) -> Table:
    rows = []
    for name, thermal, visible in pairs:
        pair = ImagePair.from_arrays(thermal.grey, visible.grey)
        fit = estimate_rig([pair])
        path = get_cache_directory("registration") / f"{name.replace('/', '-')}.png"
        cv2.imwrite(str(path), draw_overlay(pair, fit.rig))
        rows.append([name, "yes" if fit.is_reliable else "no", fit.z_score, fit.rig.error_px])
    note = "Look at the overlays in benchmarks/.cache/registration."
    return Table("Raw pairs, each alone", ["Pair", "Accepted", "z-score", "Error px"], rows, note)


def measure_unrelated_pairs(
    roads: list, raw: list[tuple[str, Frame, Frame]], seeds: Sequence[int]
) -> Table:
    kinds = {
        "another road, cropped": [
            make_transformed_case(
                a, roads[(index + seed) % len(roads)][1], (seed, index), 0.2
            ).estimate()
            for seed, (index, (a, _)) in product(seeds[:2], enumerate(roads))
        ],
        "another road, uncropped": [
            estimate_rig([ImagePair.from_arrays(a, roads[index - 5][1])])
            for index, (a, _) in enumerate(roads)
        ],
        "another raw pair": [
            estimate_rig([ImagePair.from_arrays(a.grey, raw[index - 5][2].grey)])
            for index, (_, a, _) in enumerate(raw)
        ],
        "its own pair, mirrored": [
            estimate_rig([ImagePair.from_arrays(a.grey, cv2.flip(b.grey, 1))]) for _, a, b in raw
        ],
    }
    rows = [
        [name, len(fits), sum(f.is_reliable for f in fits if f), max(f.z_score for f in fits if f)]
        for name, fits in kinds.items()
        if fits
    ]
    columns = ["Thermal image against", "Cases", "Accepted", "Highest z-score"]
    return Table("Unrelated pairs", columns, rows)


def measure_offsets(quick: bool) -> Table:
    corner = make_waypoint_route((0, look_at(0, 0)), (8, look_at(0, 50)), (16, look_at(40, 50)))
    flights = {
        "survey": scenes.scene("survey", duration_s=12),
        "rough": scenes.scene("rough"),
        "all-conditions": scenes.scene("all-conditions"),
        "9 Hz thermal": scenes.scene("survey", duration_s=12, thermal=Optics((640, 512), 40, 9)),
        "no shake, one turn": scenes.scene("survey", duration_s=16, shake_deg=0, route=corner),
    }
    factories = {name: partial(open_clip, name) for name in CLIPS} | {
        f"simulated: {name}": flight.source for name, flight in flights.items()
    }
    rows = []
    for name, make_source in islice(factories.items(), 1 if quick else None):
        sources = TrimmedSource(make_source("thermal")), TrimmedSource(make_source("visible"))
        frame_s = max(source.duration_s / source.frame_count for source in sources)
        inherent_s = calibrate_with_offset(*sources, 0).time_offset_s
        added = (-2.0, -0.9, 0.3, 1.4, 2.0)
        errors = [
            abs(calibrate_with_offset(*sources, s).time_offset_s - inherent_s - s) / frame_s
            for s in added
        ]
        accurate_count = sum(error <= 1.01 for error in errors)
        rows.append(
            [name, f"{inherent_s:+.2f}", f"{accurate_count} of {len(added)}", f"{max(errors):.1f}"]
        )
    columns = ["Clip", "Inherent offset, s", "Within one frame", "Worst, frames"]
    return Table("Clock offsets of -2 to 2 s, added by trimming one camera", columns, rows)


def measure_cost() -> Table:
    rows = []
    for name in "wisard-erie", "vtuav-traffic", "rgbt234-aftertree":
        thermal, visible = (open_clip(name, camera) for camera in ("thermal", "visible"))
        start_s = time.process_time()
        calibration = calibrate_rig(thermal, visible)
        calibration_s = time.process_time() - start_s
        monitor, monitor_s = RigMonitor(calibration.rig), 0.0
        start_s = time.process_time()
        frames = thermal.read_frames(), visible.read_frames()
        for pair in pair_frames(*frames, calibration.time_offset_s):
            update_start_s = time.process_time()
            monitor.update(pair)
            monitor_s += time.process_time() - update_start_s
        decoding_s = time.process_time() - start_s - monitor_s
        ratio = (calibration_s + monitor_s) / decoding_s
        rows.append([name, calibration_s, monitor_s, decoding_s, ratio])
    columns = ["Clip", "Calibration, CPU s", "`RigMonitor`, CPU s", "Decoding, CPU s"]
    return Table("Cost on real clips", [*columns, "Registration / decoding"], rows)


def measure_skew_correction() -> Table:
    """The distance from each thermal label to the nearest visible label mapped by the rig."""
    sources, labels = [], []
    for camera in "thermal", "visible":
        sources.append(open_clip("wisard-erie", camera))
        images = read_coco(get_data_directory() / "clips" / "wisard-erie" / f"{camera}.json")
        labels.append({image.image_id: boxes.get_centers(image.people) for image in images})
    calibration = calibrate_rig(*sources)
    monitor = RigMonitor(calibration.rig)
    errors_px: dict[str, list[float]] = {"Constant": [], "Corrected per pair": []}
    for pair in pair_frames(*(s.read_frames() for s in sources), calibration.time_offset_s):
        rigs = calibration.rig, monitor.update(pair)
        if pair.thermal and pair.visible:
            thermal, visible = labels[0][pair.thermal.number], labels[1][pair.visible.number]
            for errors, rig in zip(errors_px.values(), rigs, strict=True):
                differences = rig.points_to_thermal(visible) - thermal[:, None]
                errors += np.linalg.norm(differences, axis=2).min(1).tolist()
    rows = [[name, *np.quantile(errors, [0.5, 0.9]).tolist()] for name, errors in errors_px.items()]
    columns = ["Rig", "Median, thermal px", "90th percentile"]
    return Table("Labelled people of `wisard-erie`, mapped between the cameras", columns, rows)


def run(quick: bool) -> Iterator[Table]:
    cv2.setNumThreads(1)
    roads, raw, seeds = (
        read_pairs(get_data_directory() / "pairs" / "roadscene"),
        read_raw_pairs(),
        SEEDS,
    )
    if quick:
        roads, seeds = roads[:6], seeds[:1]
    yield measure_known_transforms(roads, seeds)
    yield measure_raw_pairs(raw)
    yield measure_unrelated_pairs(roads, [] if quick else raw, seeds)
    yield measure_offsets(quick)
    if not quick:
        yield measure_skew_correction()
        yield measure_cost()
