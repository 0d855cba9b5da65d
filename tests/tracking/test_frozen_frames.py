"""A thermal image that repeats while the visible one changes."""

import cv2
import numpy as np

from warmtrace import Pipeline, Rig
from warmtrace.lab.simulate.texture import generate_ground_texture

GROUND = generate_ground_texture(np.random.default_rng(2), (256, 900), 8, sunshine=0.1)


def count_thermal_detector_calls(pan_px, codec_noise):
    """Count the calls after the first frame. `codec_noise` is in gray levels."""
    rng, calls = np.random.default_rng(0), []
    detectors = {"thermal": lambda _: calls.append(1) or ([], []), "visible": lambda _: ([], [])}
    pipeline = Pipeline(rig=Rig(np.eye(3)), detector=detectors)
    for index in range(40):
        visible = GROUND.visible[:, pan_px * index : pan_px * index + 320]
        visible = cv2.add(visible, rng.integers(0, 12, visible.shape, np.uint8))
        noise = (rng.random((256, 320)) < 0.03) * np.uint8(codec_noise)
        pipeline.update(index / 10, thermal=GROUND.thermal[:, :320] + noise, visible=visible)
    return len(calls) - 1


def test_frozen_camera_is_skipped_while_the_ground_moves():
    assert count_thermal_detector_calls(pan_px=6, codec_noise=4) == 0


def test_static_scene_under_a_hovering_drone_is_searched():
    assert count_thermal_detector_calls(pan_px=0, codec_noise=0) > 15
