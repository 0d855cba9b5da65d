import numpy as np
import pytest

from warmtrace.core import boxes
from warmtrace.core.settings.kummerle import KummerleSettings
from warmtrace.methods.kummerle.blobs import Blobs
from warmtrace.methods.kummerle.hog_classifier import classify_blobs

PERSON = np.array([[40.1, 32, 59.9, 68]])


def score_by_iou(candidates):
    return boxes.compute_iou(candidates.reshape(-1, 4), PERSON).reshape(candidates.shape[:-1])


def classify_at(center, blob_count=1, contrast=20, is_warm=True, **settings):
    """One blob at `center`; the others are far from PERSON."""
    centers = np.array([center, *[(500, 500)] * (blob_count - 1)], float)
    blobs = Blobs(centers, np.full(blob_count, contrast), np.full(blob_count, is_warm))
    detected, margins = classify_blobs(score_by_iou, blobs, KummerleSettings(**settings), -9)
    return detected[0], margins[0]


@pytest.mark.parametrize("offset_y", [-7.2, 0, 7.2])
def test_blob_on_part_of_a_body_gives_the_whole_box(offset_y):
    center = (50, 50 + offset_y)
    assert classify_at(center, blob_count=200)[0] == pytest.approx(PERSON[0])
    unshifted = classify_at(center, box_shift_heights=0)[0]
    assert boxes.get_centers(unshifted) == pytest.approx(center)


@pytest.mark.parametrize(
    ("center", "options", "expected_prior"),
    [
        ((50, 50), {}, 0),
        ((50, 50), {"is_warm": False, "contrast": 80}, -0.2),
        ((50, 50), {"contrast": 80}, 0.3 * np.log(2)),
        ((50, 57.2), {"contrast": 80}, 0),
        ((50, 50), {"blob_count": 50}, 0.25 * np.log(4)),
        ((50, 50), {"blob_count": 1}, 0.25 * np.log(8)),
    ],
    ids=["none", "cold", "high contrast", "high contrast, shifted", "sparse", "sparsity limit"],
)
def test_blob_priors_shift_the_margin(center, options, expected_prior):
    margin = classify_at(center, **{"blob_count": 200, "cold_penalty": 0.2} | options)[1]
    assert margin == pytest.approx(1 + expected_prior)
