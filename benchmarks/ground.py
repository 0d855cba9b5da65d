"""Positions with no terrain file and an unknown take-off height, on simulated hills and windows.

Frames go through the ground estimator, and tracks through the recorder and the clustering. Over
hills the tracks are the true boxes with noise; window flights run the whole of `track`.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np

import warmtrace
from benchmarks.harness import Table, format_percent, get_data_directory
from benchmarks.positions import GEOD, Hills
from warmtrace.core.boxes import compute_iou
from warmtrace.core.detections import Track
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.settings import Settings
from warmtrace.export.outputs import open_search
from warmtrace.footage.source import Recording
from warmtrace.lab.labels import read_coco
from warmtrace.lab.simulate.geometry import CameraPose, Optics, to_degrees
from warmtrace.lab.simulate.subtitles import EXACT, REALISTIC, TelemetryErrors
from warmtrace.lab.simulate.texture import generate_ground_texture
from warmtrace.lab.simulate.window import Window
from warmtrace.motion.ground_estimator import GroundEstimator
from warmtrace.results.ingest.store import SearchStore

OPTICS = Optics((320, 256), 40, fps=4)
TAKEOFF_OFFSETS_M = -100, 150  # added to the true height: from a ridge, and from a valley
_FLYING_HEIGHTS_M = 30, 130  # as in POP and HIT-UAV
_DURATION_S = 16
_BOX_NOISE_PX = 0.75  # 1.5 px at 640x512
_MESH_SIZE = 21, 17
_TEXTURE_PX_PER_M = 4.0


class Outcome(NamedTuple):
    miss_m: float  # NaN without a position
    error_m: float
    is_called_moving: bool
    is_walking: bool


@dataclass(frozen=True)
class Scenario:
    mode: str = "video"  # or "photos", "hover", "water"
    is_noisy: bool = False
    pitches_deg: tuple[int, ...] = (-90, -90, -60, -45)


@cache
def get_texture():
    rng = np.random.default_rng(0)
    return generate_ground_texture(rng, (1024, 1024), _TEXTURE_PX_PER_M).thermal


class HillFlight:
    """A straight leg or a hover over hills, rendered by casting a mesh of rays."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.rng = rng = np.random.default_rng(seed)
        self.hills = Hills(rng)
        self.yaw_deg, self.pitch_deg = rng.uniform(0, 360), rng.choice(scenario.pitches_deg)
        direction = np.array([np.sin(np.radians(self.yaw_deg)), np.cos(np.radians(self.yaw_deg))])
        self.velocity = direction * (0 if scenario.mode == "hover" else rng.uniform(3, 10))
        path = np.linspace(0, _DURATION_S, 9)[:, None] * self.velocity
        self.altitude_m = self.hills.sample(path).max() + rng.uniform(*_FLYING_HEIGHTS_M)
        self.takeoff_m = self.hills.sample(path).mean() - rng.uniform(*TAKEOFF_OFFSETS_M)
        quality = scenario.is_noisy * rng.uniform(0.6, 1.4)
        self.errors = TelemetryErrors(*(quality * std for std in vars(REALISTIC).values()))
        self.lag_s = quality * rng.normal(0, 0.1)
        self.focal_ratio = 1 + quality * rng.normal(0, 0.01)
        self.k1 = scenario.is_noisy * rng.uniform(-0.34, 0.05)
        self.people = []  # the time, position and velocity of each
        for index in range(8):
            time_s, pixel = rng.uniform(0, _DURATION_S), rng.uniform(0.1, 0.9, 2) * OPTICS.size
            angle = rng.uniform(0, 2 * np.pi)
            velocity = 1.3 * (index % 4 == 3) * np.array([np.sin(angle), np.cos(angle)])
            self.people.append((time_s, self.cast_rays(time_s, pixel[None])[0], velocity))

    def get_camera_pose(self, time_s):
        return CameraPose(*time_s * self.velocity, self.altitude_m, self.yaw_deg, self.pitch_deg)

    def get_position(self, person_id, time_s):
        start_s, position, velocity = self.people[person_id - 1]
        return position + (time_s - start_s) * velocity

    def cast_rays(self, time_s, pixels):
        """Return where the rays of distorted `pixels` meet the hills, by bisection."""
        distorted = (pixels - OPTICS.matrix[:2, 2]) / (OPTICS.matrix[0, 0] * self.focal_ratio)
        ideal = distorted
        for _ in range(5):
            ideal = distorted / (1 + self.k1 * (ideal**2).sum(axis=1, keepdims=True))
        rotation = np.linalg.solve(
            OPTICS.matrix, self.get_camera_pose(time_s).compute_projection(OPTICS)[:, :3]
        )
        rays = np.column_stack([ideal, np.ones(len(ideal))]) @ rotation
        origin, ranges = time_s * self.velocity, np.full((len(rays), 1), 256.0)
        for step in 0.5 ** np.arange(1, 14) * 256:
            points = origin + ranges * rays[:, :2]
            is_above = self.altitude_m + ranges[:, 0] * rays[:, 2] > self.hills.sample(points)
            ranges[:, 0] += np.where(is_above, step, -step)
        return origin + ranges * rays[:, :2]

    def render_frame(self, number):
        time_s = (number - 1) / OPTICS.fps
        image = np.full(OPTICS.size[::-1], 100, np.uint8)
        if self.scenario.mode != "water":
            axes = (
                np.linspace(0, side, n) for side, n in zip(OPTICS.size, _MESH_SIZE, strict=True)
            )
            mesh = np.stack(np.meshgrid(*axes), axis=-1)
            points = self.cast_rays(time_s, mesh.reshape(-1, 2)).reshape(mesh.shape)
            to_mesh = np.array([[1, 0, 0.5], [0, 1, 0.5]]) / (OPTICS.size[0] / (_MESH_SIZE[0] - 1))
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            texels = (points * _TEXTURE_PX_PER_M).astype(np.float32)
            texels = cv2.warpAffine(texels, to_mesh, OPTICS.size, flags=flags)
            image = cv2.remap(
                get_texture(), texels, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
            )
        image += self.rng.integers(0, 4, image.shape, np.uint8)
        recorded = replace(
            self.get_camera_pose(time_s - self.lag_s), height_m=self.altitude_m - self.takeoff_m
        )
        pose = self.errors.simulate_pose(recorded, time_s, OPTICS.lens, self.seed)
        pose = replace(pose, slip_m=0.1 * math.hypot(*self.velocity))  # as the readers state it
        return Frame(time_s, number, image, pose=pose, is_still=self.scenario.mode == "photos")

    def list_tracks(self, time_s):
        projection, tracks = self.get_camera_pose(time_s).compute_projection(OPTICS), []
        for person_id in range(1, len(self.people) + 1):
            position = self.get_position(person_id, time_s)
            *scaled, depth = projection @ (*position, self.hills.sample(position), 1)
            ideal = (np.divide(scaled, depth) - OPTICS.matrix[:2, 2]) / OPTICS.matrix[0, 0]
            pixel = ideal * (1 + self.k1 * ideal @ ideal) * OPTICS.matrix[0, 0] * self.focal_ratio
            pixel += OPTICS.matrix[:2, 2] + self.rng.normal(0, _BOX_NOISE_PX, 2)
            if (
                depth > 0
                and ideal @ ideal < 0.5
                and (pixel > 0).all()
                and (pixel < OPTICS.size).all()
            ):
                box = tuple((np.tile(pixel, 2) + np.array([-0.5, -0.5, 0.5, 0.5])).tolist())
                tracks.append(Track(person_id, 0.9, "detected", box, None, ("thermal",), 0.8))
        return tracks


def measure_distance_m(position, east_m, north_m):
    latitude, longitude = to_degrees(east_m, north_m)
    return GEOD.inv(position.longitude, position.latitude, longitude, latitude)[2]


def search_hills(scenario: Scenario, seed: int) -> list[Outcome]:
    flight, estimator = HillFlight(scenario, seed), GroundEstimator()
    is_photos = scenario.mode == "photos"
    source = SimpleNamespace(label="hills", is_live=False, has_stills=is_photos)
    with tempfile.TemporaryDirectory() as directory:
        with SearchStore.open(directory, Settings()) as store:
            recorder = store.begin_run(Recording("hills", source), "hills")
        for number in range(1, int(_DURATION_S * OPTICS.fps) + 1, 8 if is_photos else 1):
            frame = flight.render_frame(number)
            pair = estimator.update(FramePair(frame.time_s, frame))
            recorder.add_frame(pair, flight.list_tracks(frame.time_s))
        recorder.finish_run(True)
        with open_search(directory) as (search, _):
            tracks = [track for person in search.people for track in person.tracks]
    outcomes = []
    for track in tracks:
        position, truth = track.location.position, flight.get_position(track.number, track.last_s)
        miss_m = measure_distance_m(position, *truth) if position else math.nan
        error_m = position.error_m if position else math.nan
        is_walking = flight.people[track.number - 1][2].any()
        outcomes.append(Outcome(miss_m, error_m, bool(track.location.path), is_walking))
    return outcomes


@dataclass(frozen=True)
class _OffsetErrors(TelemetryErrors):
    offset_m: float = 0.0

    def simulate_pose(self, camera_pose, time_s, lens, seed):
        raised = replace(camera_pose, height_m=camera_pose.height_m + self.offset_m)
        return super().simulate_pose(raised, time_s, lens, seed)


def search_window(errors: TelemetryErrors, offset_m: float, seed: int) -> list[Outcome]:
    """Each person's outcome is that of the `likely` entry whose best box overlaps theirs."""
    stills = read_coco(get_data_directory() / "thermal" / "hit-uav" / "val.json")
    telemetry = _OffsetErrors(*vars(errors).values(), offset_m)
    window = Window(stills, 10, optics=Optics((640, 512), 40, 15), telemetry=telemetry, seed=seed)
    with tempfile.TemporaryDirectory() as directory:
        video = window.write(Path(directory) / "card").video("thermal")
        search = warmtrace.track(thermal=video, out=Path(directory) / "results", threads=1)
    truth, positions, outcomes = window.truth(), window.get_local_positions(0), []
    for person in search.people:
        view = person.views[0]
        rows = truth.select_frame(view.frame)
        ious = compute_iou(np.array([view.box]), rows.boxes)[0]
        if person.tier != "likely" or ious.max(initial=0) < 0.3:
            continue
        if position := positions.get(int(rows.ids[ious.argmax()])):
            miss_m = measure_distance_m(person.position, *position)
            outcomes.append(Outcome(miss_m, person.error_m, bool(person.location.path), False))
    return outcomes


def summarize_outcomes(outcomes: list[Outcome]) -> dict[str, float]:
    misses_m, errors_m, is_called_moving, is_walking = np.array(outcomes).T
    return {
        "People": len(outcomes),
        "Median miss, m": float(np.nanmedian(misses_m)),
        "Within 2 m, %": np.mean(misses_m <= 2),
        "Median error_m": float(np.nanmedian(errors_m)),
        "Inside error_m, %": np.mean(misses_m <= errors_m),
        "Still, called moving": int(is_called_moving[is_walking == 0].sum()),
        "Walkers called moving, %": is_called_moving @ is_walking / max(is_walking.sum(), 1),
    }


def build_table(title: str, groups: dict[str, list[Outcome]]) -> Table:
    summaries = {name: summarize_outcomes(outcomes) for name, outcomes in groups.items()}
    rows = [
        [name, *(format_percent(v) if column.endswith("%") else v for column, v in summary.items())]
        for name, summary in summaries.items()
    ]
    return Table(title, ["Group", *next(iter(summaries.values()))], rows)


SCENARIOS = {
    "exact, video": Scenario(),
    "exact, photos every 2 s": Scenario("photos"),
    "noisy, video, straight down": Scenario("video", True, (-90,)),
    "noisy, video, oblique": Scenario("video", True, (-60, -45)),
    "noisy, photos every 2 s": Scenario("photos", True),
    "noisy, hover": Scenario("hover", True),
    "noisy, plain water": Scenario("water", True),
}


def run(quick: bool) -> Iterator[Table]:
    groups = {}
    for index, (name, scenario) in enumerate(SCENARIOS.items()):
        seeds = range(1000 * index, 1000 * index + (2 if quick else 40))
        groups[name] = [outcome for seed in seeds for outcome in search_hills(scenario, seed)]
    yield build_table("Hills, no terrain file, unknown take-off height (simulated)", groups)

    offsets_m = np.linspace(*TAKEOFF_OFFSETS_M, 1 if quick else 4)
    groups = {
        name: [
            o for i, offset_m in enumerate(offsets_m) for o in search_window(errors, offset_m, i)
        ]
        for name, errors in (("exact", EXACT), ("noisy", REALISTIC))
    }
    yield build_table("Window flights over hit-uav/val (simulated motion)", groups)
