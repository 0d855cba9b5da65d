from dataclasses import replace

import cv2
import numpy as np
import pytest

from warmtrace.core import boxes, homography
from warmtrace.core.errors import InputError
from warmtrace.lab.labels import LabeledImage
from warmtrace.lab.simulate.geometry import Optics
from warmtrace.lab.simulate.window import Window


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """A window over gray stills, each with two white people and an ignore region."""
    directory, rng, stills = tmp_path_factory.mktemp("stills"), np.random.default_rng(0), []
    for number in range(30):
        image = np.full((160, 200), 60, np.uint8)
        people = np.tile(rng.integers(20, 70, (2, 2)) + np.array([[0, 0], [90, 60]]), 2)
        people[:, 2:] += 10
        for left, top, right, bottom in people:
            image[top:bottom, left:right] = 220
        cv2.imwrite(str(directory / f"{number}.png"), image)
        stills.append(
            LabeledImage(directory / f"{number}.png", people, np.array([[150, 5, 190, 30]]))
        )
    return Window(stills, duration_s=6, optics=Optics((200, 160), 40, fps=10))


def test_truth_boxes_match_pixels_and_positions(window):
    truth = window.truth()
    assert (truth.scores == 0).any() and len(set(truth.ids[truth.scores == 1])) >= 5
    uncropped = truth[(truth.scores == 1) & (boxes.compute_areas(truth.boxes) > 99.9)]
    for number, person_id, center in zip(
        uncropped.frames, uncropped.ids, boxes.get_centers(uncropped.boxes), strict=True
    ):
        image = window.render_image("thermal", number)
        assert image.min() > 30  # never beyond the mosaic
        assert cv2.getRectSubPix(image, (5, 5), (center - 0.5).tolist()).min() > 200
        to_image = window.get_camera_pose("thermal", (number - 1) / 10).compute_ground_to_image(
            window.optics
        )
        position = np.array(window.get_local_positions(0)[person_id])
        assert homography.transform_points(to_image, position) == pytest.approx(center, abs=0.1)


def test_second_pass_revisits_the_same_people(window):
    def get_ids(flight, first, last):
        truth = flight.truth()
        return set(truth.ids[(truth.frames >= first) & (truth.frames <= last)])

    assert not get_ids(window, 1, 10) & get_ids(window, 50, 60)
    two_passes = replace(window, passes=2, duration_s=12)
    assert (get_ids(two_passes, 1, 15) & get_ids(two_passes, 105, 120)) - get_ids(
        two_passes, 50, 70
    )


def test_too_few_stills_raises_input_error(window):
    with pytest.raises(InputError, match="too few"):
        replace(window, duration_s=60).truth()
