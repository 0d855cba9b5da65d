import cv2
import numpy as np
import pytest

from warmtrace.methods.common.hog import Hog, extract_patches


def make_texture(height=90, width=120):
    noise = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 0.8)


@pytest.mark.parametrize("hog", [Hog(), Hog((24, 24), 12, 6, 4, 6), Hog((16, 32), 16, 8, 8, 9)])
@pytest.mark.parametrize("count", [1, 70])
def test_descriptors_equal_opencv(hog, count):
    width, height = hog.patch_size
    patches = make_texture(count * height, width).reshape(count, height, width)
    shape = [(side, side) for side in (hog.block_size, hog.block_stride, hog.cell_size)]
    reference = cv2.HOGDescriptor(hog.patch_size, *shape, hog.bin_count, 1, -1, 0, 0.2, False)
    expected = [reference.compute(patch.copy()).ravel() for patch in patches]
    np.testing.assert_allclose(hog.describe_patches(patches), expected, atol=0.004)


def test_score_boxes_equals_product_with_descriptors():
    rng, hog = np.random.default_rng(1), Hog()
    corners = rng.uniform(-20, 110, (45, 2))
    candidates, weights = (
        np.c_[corners, corners + rng.uniform(3, 60, (45, 2))],
        rng.normal(size=2340),
    )
    expected = hog.describe_boxes(make_texture(), candidates) @ weights
    np.testing.assert_allclose(
        hog.score_boxes(make_texture(), candidates, weights), expected, atol=1e-3
    )


def test_flat_patches_and_no_patches():
    assert not Hog().describe_patches(np.full((2, 32, 16), 77, np.uint8)).any()
    assert Hog().describe_boxes(make_texture(), np.zeros((0, 4))).shape == (0, 2340)


def test_invalid_geometry_raises():
    with pytest.raises(ValueError):
        Hog(block_stride=3)
    with pytest.raises(ValueError):
        Hog().describe_patches(np.zeros((1, 16, 32), np.uint8))


def test_patches_replicate_the_border():
    gray = make_texture()
    padded = np.pad(gray, 200, "edge")
    corners = np.array([[10, 20], [-5, -9], [110, 80], [-150, 230]])
    patches = extract_patches(gray, np.c_[corners, corners + np.array([16, 32])], (16, 32))
    for patch, (x, y) in zip(patches, corners + 200, strict=True):
        np.testing.assert_array_equal(patch, padded[y : y + 32, x : x + 16])


def test_downscaled_patch_is_averaged():
    patch = extract_patches(make_texture(), np.array([[0, 0, 48, 90.0]]), (16, 30))[0]
    expected = cv2.resize(make_texture()[:, :48], (16, 30), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(patch.astype(int), expected, atol=1)


def test_invalid_boxes_read_only_inside_the_image():
    gray = np.full((9, 9), 5, np.uint8)
    invalid = np.array([[np.nan] * 4, [0, 0, np.inf, np.inf], [8, 8, 2, 2], [3, 3, 3, 3]])
    assert (extract_patches(gray, invalid, (4, 4)) == 5).all()
