"""The people in a simulated flight, and their sprites."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from warmtrace.core.frame import Camera
from warmtrace.core.types import Array
from warmtrace.imaging import body_renderer

_CENTER_HEIGHT_M = {"standing": 0.85, "walking": 0.85, "sitting": 0.45, "lying": 0.1}
_ANGLE_STEP_DEG = 6  # sprites are cached at this angular resolution


@dataclass(frozen=True)
class Person:
    """Follows (seconds, east, north) points, and waits at the first and last."""

    path: tuple[tuple[float, float, float], ...]
    posture: body_renderer.Posture = "walking"
    heading_deg: float = 0.0  # while not moving; clockwise from north
    warmth: float = 1.0  # multiplies the thermal contrast with the ground

    def get_position(self, time_s: float) -> tuple[float, float]:
        times, east, north = zip(*self.path, strict=True)
        return float(np.interp(time_s, times, east)), float(np.interp(time_s, times, north))

    @property
    def center_height_m(self) -> float:
        return _CENTER_HEIGHT_M[self.posture]

    def render_sprite(
        self, seed: tuple[int, int], camera: Camera, time_s: float, yaw_deg: float, pitch_deg: float
    ) -> Sprite:
        heading_deg, gait_phase = self.heading_deg, 0
        before, after = self.get_position(time_s - 0.2), self.get_position(time_s + 0.2)
        if before != after:
            heading_deg = math.degrees(math.atan2(after[0] - before[0], after[1] - before[1]))
            gait_phase = int(time_s * 4) % 4
        heading_index, pitch_index = (
            round(a / _ANGLE_STEP_DEG) for a in (yaw_deg - heading_deg, -pitch_deg)
        )
        return _render_sprite(seed, camera, self.posture, gait_phase, heading_index, pitch_index)


def make_lying_person(
    east_m: float, north_m: float, heading_deg: float = 60.0, warmth: float = 1.0
) -> Person:
    return Person(((0, east_m, north_m),), "lying", heading_deg, warmth)


def make_standing_person(east_m: float, north_m: float) -> Person:
    return Person(((0, east_m, north_m),), "standing")


def make_walking_person(*path: tuple[float, float, float]) -> Person:
    return Person(path)


@dataclass(frozen=True, eq=False)
class Sprite:
    layers: Array  # (side, side, 2 or 4), CANVAS_M wide: premultiplied values, then alpha
    box_m: Array  # the body's extent, relative to the center


@lru_cache(4096)
def _render_sprite(
    seed: tuple[int, int],
    camera: Camera,
    posture: body_renderer.Posture,
    gait_phase: int,
    heading_index: int,
    pitch_index: int,
) -> Sprite:
    appearance = body_renderer.sample_appearance(np.random.default_rng(seed))
    angles = np.radians(np.array([heading_index, pitch_index]) * _ANGLE_STEP_DEG)
    body = body_renderer.render_body(np.random.default_rng((*seed, gait_phase)), posture, *angles)
    part_values = appearance.intensities if camera == "thermal" else appearance.colors
    layers = np.dstack([part_values[body], body > 0])
    # Lens blur, which also prevents aliasing when the sprite is downscaled.
    layers = cv2.GaussianBlur(layers, (0, 0), 1.7 if camera == "thermal" else 1.0)
    left, top, width, height = cv2.boundingRect(body)
    box = np.array([left, top, left + width, top + height]) / body_renderer.CANVAS_PX - 0.5
    return Sprite(cv2.resize(layers, None, fx=0.5, fy=0.5), box * body_renderer.CANVAS_M)
