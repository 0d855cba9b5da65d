"""Rendered person-sized objects, as hard negatives."""

import cv2
import numpy as np

from warmtrace.core.types import Array
from warmtrace.imaging.body_renderer import CANVAS_PX


def render_distractor(rng: np.random.Generator) -> Array:
    """Return an image of part labels, as `render_body` does, so that both are shaded alike."""
    canvas = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    center = CANVAS_PX // 2

    def sample_label() -> tuple[int]:
        return (int(rng.integers(1, 6)),)

    def draw_rectangle(
        x: float, y: float, width: float, height: float, angle_deg: float = 0
    ) -> None:
        corners = cv2.boxPoints(((x, y), (width, height), angle_deg))
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), sample_label())

    def draw_polygon(corners: Array) -> None:
        cv2.fillConvexPoly(canvas, cv2.convexHull(corners.astype(np.int32)), sample_label())

    kind = rng.integers(6)
    if kind == 0:  # a sign or a lamp on a post
        draw_rectangle(center, center, rng.uniform(2, 6), CANVAS_PX - 4)
        draw_rectangle(center + rng.normal(0, 3), rng.uniform(10, 45), *rng.uniform(8, 28, 2))
    elif kind == 1:  # a tripod, or a stake with stays
        top = rng.uniform(18, 45)
        for foot_x in center + np.linspace(-1, 1, 3) * rng.uniform(10, 25):
            cv2.line(
                canvas,
                (center, int(top)),
                (int(foot_x), 86),
                sample_label(),
                int(rng.integers(1, 4)),
            )
        draw_rectangle(center, top - 5, rng.uniform(2, 4), 24)
        draw_rectangle(center, top - 14, *rng.uniform(5, 12, 2))
    elif kind == 2:  # a cone or a small conifer
        half_width = rng.uniform(14, 28)
        draw_polygon(np.array([(center, 14), (center - half_width, 80), (center + half_width, 80)]))
        draw_rectangle(center, rng.uniform(50, 82), 1.6 * half_width, rng.uniform(3, 10))
    elif kind == 3:  # a bin, a bench, a door or a plank
        angle = float(rng.choice([0, 90, rng.uniform(0, 180)]))
        width = rng.uniform(14, 50)
        draw_rectangle(center, center, width, 70, angle)
        if rng.random() < 0.6:
            draw_rectangle(
                rng.normal(center, 8), rng.normal(center, 8), 0.8 * width, rng.uniform(5, 30), angle
            )
    elif kind == 4:  # windows, or a fence
        count, height = int(rng.integers(2, 6)), rng.uniform(30, 80)
        for x in np.linspace(14, CANVAS_PX - 14, count):
            draw_rectangle(x, center, 45 / count, height)
    else:  # a boulder
        for radius_std in (17, 8):
            draw_polygon(rng.normal(center, radius_std, (8, 2)))
    return canvas
