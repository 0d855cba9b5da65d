import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from warmtrace.core.homography import make_scaling
from warmtrace.core.rig import Rig
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.methods.common.hog import extract_patches
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.kummerle import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.kummerle.adaptive_bing import (
    BING_MODEL,
    AdaptiveBing,
    BingInput,
    SearchResult,
)
from warmtrace.methods.kummerle.bing import (
    binarize_filter,
    compute_normed_gradients,
    propose_windows,
    score_windows,
)
from warmtrace.methods.kummerle.passive_aggressive import train_on_frame, update_weights

GENERIC = LinearSvm.load(BUNDLED_MODEL_DIRECTORY / BING_MODEL, 64)
BOX = np.array([[40, 40, 56, 72.0]])


def score_exactly(gradients, weights):
    return np.tensordot(sliding_window_view(gradients.astype(float), (8, 8)), weights.reshape(8, 8))


def draw_people(*centers, level=200):
    gray = np.full((128, 160), 60, np.uint8)
    for center in centers:
        cv2.ellipse(gray, center, (6, 13), 0, 0, 360, level, -1)
    return cv2.GaussianBlur(gray, (0, 0), 1.2)


def create_bing(**settings):
    bing = AdaptiveBing(GENERIC, KummerleSettings(**settings))
    bing.add_tracks(BingInput(draw_people((48, 56))), BOX)
    return bing


def count_matches(bing, gray):
    search = bing.propose_candidates(BingInput(gray), BOX)
    return bing.identify_candidates(search, np.array([[48.0, 56]]))[1][0]


def count_matches_at_box(bing, gray):
    """Offer the patch at BOX as the only candidate."""
    patch = extract_patches(gray, BOX, (8, 8))
    search = SearchResult(patch, patch[None], np.zeros((1, 1, 2), np.int64), np.zeros((1, 1, 2)))
    return bing.identify_candidates(search, np.zeros((1, 2)))[1][0]


@pytest.mark.parametrize("scale", [1, 3])
def test_gradients_are_computed_before_resizing(scale):
    gray = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)
    gx, gy = (abs(cv2.Sobel(gray, cv2.CV_32F, *axis, ksize=1)) for axis in ((1, 0), (0, 1)))
    field = np.minimum(gx + gy, 255)[5 : 5 + 10 * scale, 7 : 7 + 8 * scale]
    region = np.array([[7.0, 5, 7 + 8 * scale, 5 + 10 * scale]])
    actual = compute_normed_gradients(gray, region, np.ones(1), 8, 10)[0]
    expected = cv2.resize(field, (8, 10), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(actual, expected, atol=0.51)


def test_gradients_outside_the_image_are_those_of_its_border():
    gray = np.tile(np.arange(0, 200, 10, np.uint8)[:, None], 20)
    regions = np.array([[-90.0, 4, -70, 12], [100, 4, 120, 12], [-30, 4, 60, 12]])
    assert (compute_normed_gradients(gray, regions, np.full(3, 2.0), 8, 8) == 40).all()


@pytest.mark.parametrize("seed", range(5))
def test_bit_operations_equal_the_binarized_filter_on_the_top_four_bits(seed):
    rng = np.random.default_rng(seed)
    gradients, weights = rng.integers(0, 256, (15, 23), np.uint8), rng.normal(size=64)
    residual = weights.copy()
    for _ in range(2):
        residual -= np.sign(residual) * abs(residual).mean()
    expected = score_exactly(gradients & 0xF0, weights - residual)
    np.testing.assert_allclose(score_windows(gradients, weights), expected, atol=1e-8)
    assert binarize_filter(weights)[1][0] == pytest.approx(abs(weights).mean())


def test_binarized_scores_approximate_the_exact_filter():
    search = create_bing().propose_candidates(BingInput(draw_people((52, 50))), BOX)
    gradients, weights = search.gradients[0, 0], GENERIC.weights.astype(float)
    exact, binarized = score_exactly(gradients, weights), score_windows(gradients, weights)
    assert np.corrcoef(exact.ravel(), binarized.ravel())[0, 1] > 0.9
    peaks = [np.unravel_index(scores.argmax(), scores.shape) for scores in (exact, binarized)]
    assert abs(np.subtract(*peaks)).max() <= 1


@pytest.mark.parametrize("camera_count", [1, 2])
def test_proposals_are_ranked_by_summed_score_and_suppressed(camera_count):
    rng = np.random.default_rng(0)
    gradients = rng.integers(0, 256, (1, camera_count, 20, 32), np.uint8)
    weights = rng.normal(size=(1, 2, 65))
    cells = propose_windows(gradients, weights, 5)[0]
    scores = sum(map(score_windows, gradients[0], weights[0], strict=False))
    ranked = scores[cells[:, 1], cells[:, 0]]
    assert ranked[0] == scores.max() and (np.diff(ranked) <= 0).all()
    assert (abs(cells[:, None] - cells).max(2) + 3 * np.eye(5) > 2).all()


def test_visible_objectness_outranks_a_thermal_distractor():
    def add_visible(thermal, center):
        visible = cv2.resize(draw_people(center), None, fx=2, fy=2)
        return BingInput(thermal, (visible, Rig(make_scaling(2, 2))))

    bing = AdaptiveBing(GENERIC, KummerleSettings())
    bing.add_tracks(add_visible(draw_people((48, 56)), (48, 56)), BOX)
    thermal = np.maximum(draw_people((34, 56), level=160), draw_people((64, 56)))
    inputs = BingInput(thermal), add_visible(thermal, (34, 56))
    best_x = [bing.propose_candidates(images, BOX).centers[0, 0, 0] for images in inputs]
    assert best_x == pytest.approx([64, 34], abs=3)


@pytest.mark.parametrize("max_step", [0.01, 10.0])
@pytest.mark.parametrize("label", [-1.0, 1.0])
def test_update_equals_the_closed_form(max_step, label):
    for weights, features in np.random.default_rng(0).normal(size=(30, 2, 9)):
        loss = max(0, 1 - label * weights @ features)
        expected = weights + min(max_step, loss / (features @ features)) * label * features
        update_weights(weights, features, label, max_step)
        np.testing.assert_allclose(weights, expected)
        assert max_step < 1 or label * weights @ features > 1 - 1e-9


def test_zero_sample_leaves_weights_unchanged():
    update_weights(weights := np.ones(4), np.zeros(4), 1.0, 1.0)
    assert (weights == 1).all()


def test_training_uses_the_sample_order_of_the_paper():
    weights, positive, generic, *negatives = np.random.default_rng(3).normal(0, 0.3, (6, 9))
    expected, (first, second, third) = weights.copy(), negatives
    order = [first, positive, second, positive, third, positive, generic]
    for sample, label in zip(order, [-1.0, 1.0] * 3 + [1.0], strict=True):
        update_weights(expected, sample, label, 0.5)
    train_on_frame(weights, positive, np.array(negatives), generic, 0.5)
    np.testing.assert_allclose(weights, expected)


@pytest.mark.parametrize("predicted", [(36, 56), (66, 52)])
def test_prediction_selects_between_identical_candidates(predicted):
    bing = create_bing()
    search = bing.propose_candidates(BingInput(draw_people((34, 56), (64, 56))), BOX)
    ranks, match_counts = bing.identify_candidates(search, np.array([predicted], float))
    assert match_counts[0] >= 2
    assert np.hypot(*search.centers[0, ranks[0]] - predicted) < 6


def test_learning_rate_is_divided_by_the_match_count():
    changes = []
    for match_count in 0, 1, 4:
        bing = create_bing(learning_rate=1e-6)
        initial = bing.weights.copy()
        search = bing.propose_candidates(BingInput(draw_people((48, 56))), BOX)
        bing.update_filters(search, np.array([4]), np.array([match_count]))
        changes.append(np.linalg.norm(bing.weights - initial))
    assert changes[0] == 0
    assert changes[1] / changes[2] == pytest.approx(4, rel=0.2)


def test_threshold_tightens_with_matches_and_resets_after_a_miss():
    bing = create_bing(tight_threshold=0.1, threshold_decay=0.5)
    dimmer = draw_people((48, 56), level=160)
    for _ in range(6):
        assert count_matches(bing, draw_people((48, 56)))
    assert bing.confidence[0] > 0.95
    assert not count_matches(bing, dimmer)
    assert bing.confidence[0] == 0
    assert count_matches(bing, dimmer)


@pytest.mark.parametrize(("later_count", "expected"), [(4, 1), (5, 0)])
def test_fifo_holds_five_identified_patches(later_count, expected):
    bing = create_bing(loose_threshold=0.3, tight_threshold=0.3)
    for level in [180, 165, 150, 140, 130][:later_count]:
        assert count_matches_at_box(bing, draw_people((48, 56), level=level))
    assert count_matches_at_box(bing, draw_people((48, 56), level=215)) == expected


def test_unidentified_patch_does_not_enter_the_fifo():
    bing, dim = (
        create_bing(loose_threshold=0.3, tight_threshold=0.3),
        draw_people((48, 56), level=110),
    )
    assert [count_matches_at_box(bing, dim) for _ in range(2)] == [0, 0]
    bing.reset_fifos(np.array([0]), BingInput(dim), BOX)
    assert count_matches_at_box(bing, dim) == 1


def test_flat_patches_never_match():
    bing = AdaptiveBing(GENERIC, KummerleSettings())
    bing.add_tracks(BingInput(draw_people()), BOX)
    assert not count_matches(bing, draw_people())
    assert not count_matches(create_bing(), draw_people())
