import cv2
import numpy as np
import pytest

from warmtrace.methods.kummerle import blobs
from warmtrace.methods.kummerle.blobs import detect_blobs


@pytest.mark.parametrize("seed", range(12))
def test_single_scan_equals_labeling_each_threshold(seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(0, 6, rng.integers(1, 40, 2), np.uint8)
    levels = cv2.medianBlur(levels, 3) if seed % 2 else levels
    expected = []
    for level in range(1, 6):
        stats = cv2.connectedComponentsWithStats((levels >= level).astype(np.uint8))[2][1:]
        expected += [(x, y, x + w, y + h, area) for x, y, w, h, area in stats.tolist()]
    columns = [blobs._LEFT, blobs._TOP, blobs._RIGHT, blobs._BOTTOM, blobs._AREA]
    actual = blobs._label_regions(blobs._extract_runs(levels))[:, columns]
    assert sorted(map(tuple, actual.tolist())) == sorted(expected)


def test_blobs_are_sorted_by_contrast_and_limited_in_size():
    gray = np.full((120, 160), 100, np.uint8)
    gray[10:30, 20:28], gray[100:120, 152:160], gray[50:60, 50:56] = 220, 160, 70
    gray[10:80, 80:140] = 250
    actual = detect_blobs(gray, 6, 36, 200)
    np.testing.assert_allclose(actual.centers, [(24, 20), (156, 110), (53, 55)], atol=0.3)
    assert actual.is_warm.tolist() == [True, True, False]
    np.testing.assert_allclose(actual.contrasts, [120, 60, 30], atol=6)


def test_limit_keeps_highest_contrast():
    gray = np.zeros((200, 200), np.uint8)
    spots = np.kron(
        np.random.default_rng(0).integers(40, 120, (20, 20)), np.pad(np.ones((4, 4)), 3)
    )
    gray[:] = spots
    gray[193:197, 193:197] = 255
    actual = detect_blobs(gray, 6, 36, 200)
    assert len(actual.centers) == 200
    np.testing.assert_allclose(actual.centers[0], (195, 195))


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (64, 64)])
@pytest.mark.parametrize("level", [0, 255])
def test_flat_image_has_no_blobs(shape, level):
    assert len(detect_blobs(np.full(shape, level, np.uint8), 6, 36, 200).centers) == 0
