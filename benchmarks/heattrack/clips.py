"""Paired clips with one target, with optional camera shake, rig error and unequal frame rates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import cv2
import numpy as np

from benchmarks.harness import get_data_directory
from benchmarks.replication import read_pairs
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.homography import make_translation, to_opencv, transform_boxes
from warmtrace.core.rig import Rig
from warmtrace.core.types import Boxes, Homography, ImageArray
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.simulate.environment import DAY, HOT_DAY
from warmtrace.lab.simulate.flight import Flight
from warmtrace.lab.simulate.geometry import Optics, sample_smooth_noise
from warmtrace.lab.simulate.people import make_walking_person
from warmtrace.lab.simulate.routes import look_at, make_waypoint_route

# The thesis's image sizes, fields of view and frame rate.
THERMAL, VISIBLE = Optics((584, 474), 39.6, 15), Optics((1280, 960), 33.2, 15)
AFTERTREE = "rgbt234-aftertree"
_SHAKE_RMS = np.array([14, 14, 1.0])  # x and y in pixels, and rotation in degrees
_SHAKE_ZOOM = 1.1  # crops most of the replicated border


@dataclass(frozen=True, eq=False)
class TargetClip:
    name: str
    pairs: list[FramePair]
    truth: Boxes  # the target in visible pixels, one box per pair
    start_boxes: Boxes  # every person in the first thermal frame, the target first

    def add_rig_error(self, offset_px: tuple[float, float]) -> TargetClip:
        rig = Rig(self.pairs[0].rig.thermal_to_visible @ make_translation(*offset_px))
        return replace(self, pairs=[replace(pair, rig=rig) for pair in self.pairs])

    def drop_visible_frames(self) -> TargetClip:
        """Keep 3 of every 5 visible frames, as in the thesis's 25 and 15 fps."""
        pairs = [
            p if index * 3 % 5 < 3 else replace(p, visible=None)
            for index, p in enumerate(self.pairs)
        ]
        return replace(self, pairs=pairs)


def make_flight(scenario: str, duration_s: float = 6.0, seed: int = 1, **overrides) -> Flight:
    """A view from about 27 m, as in the thesis. Settings were chosen on seed 0."""
    views = (look_at(x, y, yaw, 19, -45) for x, y, yaw in ((-1, -1, 0), (1, 1, 5)))
    people = [make_walking_person((0, -4, 0), (6, 4, 0.4))]
    if scenario == "crossing":
        people.append(make_walking_person((0, 4, -0.2), (6, -4, 0.8)))
    options = {
        "thermal": THERMAL,
        "visible": VISIBLE,
        "shake_deg": 0.8,
        "blurs": ((1.5, 1.6),),
        "trees": ((0.4, 0.9, 1.3),) if scenario == "tree" else (),
        "conditions": ((0, DAY), (1, HOT_DAY), (4, DAY))
        if scenario == "warm spell"
        else ((0, DAY),),
    }
    route = make_waypoint_route(*zip((0, 6), views, strict=True))
    return Flight(route, tuple(people), duration_s, seed=seed, **options | overrides)


@cache
def simulate_clip(scenario: str, duration_s: float = 6.0, **overrides) -> TargetClip:
    flight = make_flight(scenario, duration_s, **overrides)
    truth, start_boxes = flight.truth("visible"), flight.truth("thermal").select_frame(1).boxes
    name = f"simulated, {scenario}"
    return TargetClip(name, list(flight.frames()), truth.boxes[truth.ids == 1], start_boxes)


def sample_pairs(name: str, step: int, count: int | None = None) -> Iterator[FramePair]:
    return islice(read_pairs(name), 0, count and count * step, step)


def make_shake(time_s: float, size: tuple[int, int], strength: float = 1) -> Homography:
    x, y, angle_deg = strength * _SHAKE_RMS * sample_smooth_noise((1, 0), time_s, 0.4, 4)[:3]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle_deg, _SHAKE_ZOOM)
    matrix[:, 2] += x, y
    return np.vstack([matrix, (0, 0, 1)])


def warp_image(image: ImageArray, matrix: Homography) -> ImageArray:
    size = image.shape[1::-1]
    return cv2.warpAffine(image, to_opencv(matrix)[:2], size, borderMode=cv2.BORDER_REPLICATE)


def load_aftertree(count: int | None = None, step: int = 1) -> TargetClip:
    labels = read_mot(get_data_directory() / "clips" / AFTERTREE / "target.txt")
    pairs = list(sample_pairs(AFTERTREE, step, count))
    truth = np.vstack([labels.select_frame(pair.thermal.number).boxes for pair in pairs])
    return TargetClip(AFTERTREE, pairs, truth, truth[:1])


def load_shaken_aftertree(count: int | None = None, strength: float = 1) -> TargetClip:
    """At half the frame rate, which is closer to the thesis's."""
    clip, pairs, truth = load_aftertree(count, step=2), [], []
    for pair, box in zip(clip.pairs, clip.truth, strict=True):
        time_s, number = pair.time_s, pair.thermal.number
        matrix = make_shake(time_s, pair.thermal.size, strength)
        thermal = Frame(time_s, number, warp_image(pair.thermal.grey, matrix))
        visible = Frame.from_bgr(time_s, number, warp_image(pair.visible.color, matrix))
        pairs.append(replace(pair, thermal=thermal, visible=visible))
        truth.append(transform_boxes(matrix, box[None])[0])
    name = f"{AFTERTREE}, shake of {strength * _SHAKE_RMS[0]:.0f} px"
    return TargetClip(name, pairs, np.array(truth), np.array(truth[:1]))
