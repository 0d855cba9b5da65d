"""Section 4.3.7: drift of the chained homographies."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Table
from benchmarks.heattrack import clips
from benchmarks.replication import Panel, save_plot
from warmtrace.core.homography import transform_points
from warmtrace.core.settings.heattrack import HeatTrackSettings
from warmtrace.core.types import Array, Homography, ImageArray
from warmtrace.methods.heattrack.keypoint_motion import MotionChain

_STEP_COUNT = 75
_FPS = 15


def make_tables(quick: bool) -> Iterator[Table]:
    count = 10 if quick else _STEP_COUNT + 1
    flight = clips.make_flight("tree")
    first, last = (flight.compute_ground_to_image("visible", number) for number in (1, count))
    images = [flight.render_frame("visible", number).grey for number in range(1, count + 1)]
    drifts = {"simulated": _measure_drift(images, last @ np.linalg.inv(first))}
    for name in clips.AFTERTREE, "m3svd-pier", "vtuav-traffic":
        # Playing forward and back cancels the clip's own motion, so the ground truth is known.
        forward = [
            pair.visible for pair in clips.sample_pairs(name, 1, count // 2 + 1) if pair.visible
        ]
        frames = forward + forward[-2::-1]
        shakes = [clips.make_shake(index / _FPS, frames[0].size) for index in range(len(frames))]
        images = [clips.warp_image(f.grey, shake) for f, shake in zip(frames, shakes, strict=True)]
        drifts[f"{name}, shaken"] = _measure_drift(images, shakes[-1] @ np.linalg.inv(shakes[0]))
    lines = {
        name: (np.sort(px), np.arange(1, len(px) + 1) / len(px)) for name, px in drifts.items()
    }
    title = f"Drift after {_STEP_COUNT} frames"
    save_plot("heattrack-drift", [Panel(title, "Pixels", "Fraction of points", lines)], quick)
    rows = [[name, np.median(px), px.max()] for name, px in drifts.items()]
    yield Table(f"heattrack: {title.lower()}", ["Clip", "Median, px", "Maximum"], rows)


def _measure_drift(images: list[ImageArray], truth: Homography) -> Array:
    """Return the error of a grid of points mapped from the last image to the first."""
    chain, total = MotionChain(HeatTrackSettings().key_points), np.eye(3)
    for index, gray in enumerate(images):
        if (step := chain.estimate_step(index / _FPS, {"visible": gray}, None)) is not None:
            total = step @ total
    grid = np.mgrid[0.1:1:0.2, 0.1:1:0.2].reshape(2, -1).T * images[0].shape[::-1]
    actual, expected = (transform_points(np.linalg.inv(matrix), grid) for matrix in (total, truth))
    return np.linalg.norm(actual - expected, axis=1)
