from dataclasses import replace

import cv2
import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.errors import InputError
from warmtrace.imaging.pyramid import ImagePyramid
from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.train.heattrack.latent_svm import extract_placement_features, flatten_weights
from warmtrace.methods.common.model_files import read_model, write_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY, dpm, fhog
from warmtrace.methods.heattrack.detector import PARTS_MODEL
from warmtrace.methods.heattrack.dpm_search import generate_tiles, score_tiles, search_full_frame


@pytest.fixture(scope="module")
def model():
    return read_model(dpm.DeformablePartsModel, BUNDLED_MODEL_DIRECTORY / PARTS_MODEL)


def make_texture(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1)


@pytest.mark.parametrize("seed", range(8))
def test_score_with_distance_transform_equals_brute_force(model, seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(-0.05, 0.05, model.deformation_costs.shape)
    costs[..., ::2] = 10 ** rng.uniform(-3, 0, costs[..., ::2].shape)
    model = replace(model, deformation_costs=costs)
    coarse = rng.random((13, 11, 31), np.float32)
    fine = rng.random((26, 22, 31), np.float32)

    def cross_correlate(cells, weights):
        windows = np.lib.stride_tricks.sliding_window_view(cells, weights.shape)[:, :, 0]
        return np.einsum("yxijk,ijk->yx", windows, weights)

    for c, actual in enumerate(model.score_positions(coarse, fine)[0]):
        expected = cross_correlate(coarse, model.roots[c]) + model.biases[c]
        for part, anchor, cost in zip(model.parts[c], model.anchors[c], costs[c], strict=True):
            response = cross_correlate(fine, part)
            ys, xs = np.indices(response.shape)
            for y, x in np.ndindex(expected.shape):
                dx, dy = xs - 2 * x - anchor[0], ys - 2 * y - anchor[1]
                penalty = cost[0] * dx**2 + cost[1] * dx + cost[2] * dy**2 + cost[3] * dy
                expected[y, x] += (response - penalty).max()
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_mirrored_image_gives_mirror_component_the_same_scores(model):
    image = make_texture(96, 80)
    scores, flipped = (
        model.with_mirrors.score_positions(*fhog.compute_features(p))[0]
        for p in (image, image[:, ::-1])
    )
    np.testing.assert_allclose(scores[:2], flipped[2:, :, ::-1], atol=0.02)
    assert np.abs(scores[:2] - scores[2:]).max() > 0.1


def test_edge_votes_for_its_orientation():
    image = np.zeros((32, 32, 3), np.uint8)
    image[:, 16:, 1] = 200
    cell = fhog.compute_features(image)[1][4, 4]
    assert np.flatnonzero(cell[:27] > 1e-3).tolist() == [0, 18]
    assert cell[0] == pytest.approx(0.4)  # four blocks, each clipped at 0.2, halved
    assert fhog.compute_features(255 - image)[1][4, 4, 9] == pytest.approx(0.4)


def test_placement_features_reproduce_the_score(model):
    tiles = generate_tiles(ImagePyramid(make_texture(120, 120)), np.array([0, 0, 120, 120.0]), [50])
    scored = next(score_tiles(model, tiles))
    for component in range(4):
        score = (
            extract_placement_features(model, scored, component, 5, 7)
            @ flatten_weights(model)[component % 2]
        )
        assert score == pytest.approx(scored.scores[component, 5, 7], abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (40, 3), (3, 300)])
def test_tiny_images_give_no_detections(model, shape):
    assert len(search_full_frame(model, np.zeros((*shape, 3), np.uint8), (32, 400), 0)[0]) == 0


def test_anchors_outside_the_root_raise(model, tmp_path):
    write_model(model, tmp_path / "a.npz")
    arrays = dict(np.load(tmp_path / "a.npz"))
    np.savez(tmp_path / "b.npz", **arrays | {"anchors": model.anchors + 50})
    with pytest.raises(InputError, match=r"b\.npz"):
        read_model(dpm.DeformablePartsModel, tmp_path / "b.npz")


def test_real_people_are_the_top_detections(model, data):
    image = cv2.VideoCapture(str(data / "clips/pets09/visible.mp4")).read()[1]
    people = read_mot(data / "clips/pets09/gt.txt").select_frame(1).boxes
    actual, _ = search_full_frame(model, image, (55, 110), -0.5)
    assert (boxes.compute_iou(people, actual[: len(people) + 1]).max(axis=1) > 0.4).all()
