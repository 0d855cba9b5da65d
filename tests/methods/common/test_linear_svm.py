import numpy as np
import pytest

from warmtrace.core.errors import InputError
from warmtrace.lab.train.svm import calibrate_scores, fit_svm, fit_with_hard_negatives
from warmtrace.methods.common.linear_svm import LinearSvm


def sample_classes():
    rng = np.random.default_rng(0)
    return rng.normal(3.6, 1, (200, 5)).astype("f"), rng.normal(3, 1, (500, 5)).astype("f")


def test_fit_equals_liblinear():
    svm = pytest.importorskip("sklearn.svm")
    positives, negatives = sample_classes()
    # A large constant feature leaves liblinear's bias almost unregularized, as ours is.
    reference = svm.LinearSVC(C=0.1, intercept_scaling=100, tol=1e-8, dual=False)
    reference.fit(np.vstack([positives, negatives]), np.arange(700) < 200)
    model = fit_svm(positives, negatives, c=0.1)
    np.testing.assert_allclose(model.weights, reference.coef_[0], atol=0.005)
    assert model.bias == pytest.approx(reference.intercept_[0], abs=0.03)


def test_huber_loss_limits_influence_of_wrong_labels():
    positives, negatives = sample_classes()
    mislabeled = np.vstack([positives, np.full((3, 5), -20, "f")])
    weight_ratios = [
        fit_svm(mislabeled, negatives, 0.1, huber_delta=delta).weights.sum()
        / fit_svm(positives, negatives, 0.1, huber_delta=delta).weights.sum()
        for delta in (np.inf, 1.0)
    ]
    assert weight_ratios[0] < weight_ratios[1] - 0.1


def test_hard_negatives_are_learned():
    positives, negatives = sample_classes()
    hard, models = positives + np.float32([4, 0, 0, 0, 0]), []
    model = fit_with_hard_negatives(positives, negatives, lambda m: models.append(m) or hard)
    assert len(models) == 2
    assert (
        (models[0].compute_margins(hard) > 0).mean()
        > 0.8
        > 0.2
        > (model.compute_margins(hard) > 0).mean()
    )


def test_calibration_recovers_the_true_probability():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=5000)
    is_positive = rng.random(5000) < 1 / (1 + np.exp(1 - 3 * margins))
    model = calibrate_scores(LinearSvm(np.zeros(1)), margins, is_positive)
    assert (model.logit_slope, model.logit_offset) == pytest.approx((3, -1), abs=0.2)
    assert model.compute_scores(model.score_to_margin(0.3)) == pytest.approx(0.3)


def test_model_round_trips_and_invalid_files_raise(tmp_path):
    path = tmp_path / "model.npz"
    LinearSvm(np.float32([1, 2]), 3, 4, 5).save(path)
    model = LinearSvm.load(path, 2)
    assert (*model.weights, model.bias, model.logit_slope, model.logit_offset) == (1, 2, 3, 4, 5)
    with pytest.raises(InputError, match="expected 3 weights"):
        LinearSvm.load(path, 3)
    for content in b"", b"text", path.read_bytes()[:200]:
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a model"):
            LinearSvm.load(path, 2)
