import json
from pathlib import Path

import numpy as np
import pytest

from warmtrace.core.detections import Detections
from warmtrace.core.errors import InputError
from warmtrace.lab.evaluate.coco import read_results
from warmtrace.lab.evaluate.detection import compute_ap, compute_curve, match_detections
from warmtrace.lab.labels import LabeledImage

FIRST_BOX, SECOND_BOX, DISTANT_BOX = [0, 0, 10, 20], [50, 0, 60, 20], [200, 200, 210, 220]


def make_image(people, ignored=(), name="a.jpg", image_id=0):
    people, ignored = (np.array(part, float).reshape(-1, 4) for part in (people, ignored))
    return LabeledImage(Path(name), people, ignored, image_id=image_id)


def make_detections(*rows):
    table = np.array([[*box, score] for box, score in rows], float).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def test_ap_matches_manual_calculation():
    # Precision is 1 up to half the recall (51 of COCO's 101 steps), and 2/3 beyond.
    ap = compute_ap(
        [make_image([FIRST_BOX, SECOND_BOX])],
        [make_detections((FIRST_BOX, 0.9), (DISTANT_BOX, 0.8), (SECOND_BOX, 0.7))],
    )
    assert ap == pytest.approx((51 + 50 * 2 / 3) / 101)


def test_shifted_box_matches_only_at_low_iou():
    truth, shifted = [make_image([FIRST_BOX])], [make_detections(([5, 0, 15, 20], 0.9))]
    assert compute_ap(truth, shifted, 0.25) == pytest.approx(1)
    assert compute_ap(truth, shifted, 0.5) == 0


def test_ignore_regions_are_neutral_and_duplicates_are_false():
    truth = make_image([FIRST_BOX], [[190, 190, 300, 300]])
    detections = make_detections((DISTANT_BOX, 0.9), (FIRST_BOX, 0.8), (FIRST_BOX, 0.7))
    assert match_detections(truth, detections).tolist() == [-1, 1, 0]
    assert compute_ap([truth], [detections]) == pytest.approx(1)


def test_detections_per_image_are_not_limited():
    crowd = [[20 * n, 0, 20 * n + 10, 20] for n in range(150)]
    detections = make_detections(*((box, 0.9) for box in crowd))
    assert compute_ap([make_image(crowd)], [detections]) == pytest.approx(1)


def test_no_detections_score_zero_and_no_labels_raise():
    assert compute_ap([make_image([FIRST_BOX])], [make_detections()]) == 0
    assert compute_curve([make_image([FIRST_BOX])], [make_detections()]).get_miss_rate(1) == 1
    with pytest.raises(InputError, match="no people"):
        compute_ap([make_image([])], [make_detections((FIRST_BOX, 0.9))])


def test_empty_images_count_toward_fppi():
    truth = [make_image([FIRST_BOX, SECOND_BOX]), make_image([])]
    curve = compute_curve(
        truth,
        [make_detections((FIRST_BOX, 0.9), (SECOND_BOX, 0.5)), make_detections((DISTANT_BOX, 0.7))],
    )
    assert (curve.get_miss_rate(0.4), curve.get_miss_rate(0.5)) == (0.5, 0)


@pytest.mark.parametrize("seed", range(5))
def test_curve_agrees_with_library_ap(seed):
    rng, truth, detections = np.random.default_rng(seed), [], []
    for _ in range(10):
        people = np.tile(rng.uniform(0, 60, (8, 2)), 2) + FIRST_BOX
        truth.append(make_image(people, [[0, 0, 25, 25]]))
        detections.append(
            Detections(np.tile(people, (2, 1)) + rng.uniform(-4, 4, (16, 4)), rng.random(16))
        )
    curve = compute_curve(truth, detections)
    steps = [curve.precision[curve.recall >= r].max(initial=0) for r in np.linspace(0, 1, 101)]
    assert np.mean(steps) == pytest.approx(compute_ap(truth, detections))


def count_results(tmp_path, truth, *entries, camera=None):
    path = tmp_path / "results.json"
    path.write_text(json.dumps([{"bbox": [1, 2, 3, 4], "score": 0.5} | e for e in entries]))
    detections, warnings = read_results(path, truth, camera)
    return [len(item) for item in detections], warnings


def test_file_names_take_precedence_over_image_ids(tmp_path):
    truth = [
        make_image([FIRST_BOX], name="set/a.jpg", image_id=1),
        make_image([FIRST_BOX], name="set/b.jpg", image_id=2),
    ]
    assert count_results(tmp_path, truth, {"file_name": "C:\\x\\b.jpg", "image_id": 1}) == (
        [0, 1],
        [],
    )
    assert count_results(tmp_path, truth, {"image_id": 1}) == ([1, 0], [])
    counts, (warning,) = count_results(
        tmp_path, truth, {"file_name": "a.jpg"}, {"file_name": "c.jpg"}
    )
    assert counts == [1, 0] and "c.jpg" in warning


def test_directories_disambiguate_equal_file_names(tmp_path):
    truth = [make_image([FIRST_BOX], name="day/1.jpg"), make_image([FIRST_BOX], name="night/1.jpg")]
    assert count_results(tmp_path, truth, {"file_name": "night/1.jpg"})[0] == [0, 1]
    with pytest.raises(InputError, match="several labeled images"):
        count_results(tmp_path, truth, {"file_name": "1.jpg"})


def test_two_camera_results_require_a_camera(tmp_path):
    entries = [{"file_name": "a.jpg", "camera": camera} for camera in ("thermal", "visible")]
    with pytest.raises(InputError, match="--camera"):
        count_results(tmp_path, [make_image([FIRST_BOX])], *entries)
    assert count_results(tmp_path, [make_image([FIRST_BOX])], *entries, camera="thermal")[0] == [1]


@pytest.mark.parametrize(
    "entry",
    [{"file_name": "z.jpg"}, {"image_id": 0, "bbox": [1, 2]}, {"image_id": 0, "score": None}],
)
def test_invalid_results_are_rejected(tmp_path, entry):
    with pytest.raises(InputError, match=r"results\.json"):
        count_results(tmp_path, [make_image([FIRST_BOX])], entry)
