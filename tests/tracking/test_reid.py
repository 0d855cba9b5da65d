"""Re-identification by appearance, with a scripted detector of colored rectangles."""

import cv2
import numpy as np
import pytest

from warmtrace import Pipeline
from warmtrace.lab.simulate.texture import generate_ground_texture

GROUND = generate_ground_texture(np.random.default_rng(1), (240, 400), 10, tree_cover=0).visible
RED, BLUE = (40, 40, 200), (190, 90, 30)


def track_people(get_people, duration_s, height_px=40):
    """`get_people` maps a time to (x, coat color). Return the last report of each id."""
    boxes, rng, reports = [], np.random.default_rng(0), {}
    pipeline = Pipeline(detector=lambda _: (boxes, [0.9] * len(boxes)))
    for index in range(10 * duration_s):
        image = cv2.add(GROUND, rng.integers(0, 6, GROUND.shape, np.uint8))
        boxes.clear()
        for x, color in get_people(index / 10):
            left, right = round(x - height_px / 5), round(x + height_px / 5)
            image[100 : 100 + height_px, left:right] = 30
            image[100 : 100 + height_px // 2, left:right] = color
            boxes.append((left, 100, right, 100 + height_px))
        reports |= {track.id: track for track in pipeline.update(index / 10, visible=image)}
    return list(reports.values())


def script_return(color, speed_px_s=60):
    """A person in red walks into an occlusion, and a person in `color` walks back out."""

    def get_people(t):
        if t < 2:
            return [(100 + speed_px_s * t, RED)]
        return [(100 + speed_px_s * (5.2 - t), color)] if t > 3.4 else []

    return get_people


def test_person_who_reverses_while_occluded_is_reidentified():
    first, second = track_people(script_return(RED), 5)
    assert (first.id, first.withdrawn, first.state != "coasting") == (1, False, True)
    assert first.visible_box[0] < 130
    assert (second.same_as, second.withdrawn) == (1, True)


@pytest.mark.parametrize(("color", "height_px"), [(BLUE, 40), (RED, 16)])
def test_different_colors_and_small_people_are_not_merged(color, height_px):
    tracks = track_people(script_return(color, 1.5 * height_px), 5, height_px)
    assert [(track.tier, track.withdrawn) for track in tracks] == [("likely", False)] * 2


def test_simultaneously_detected_people_are_not_merged():
    tracks = track_people(lambda t: [(200, RED)] * (t < 2) + [(230, RED)] * (t > 1), 4)
    assert [track.withdrawn for track in tracks] == [False, False]
