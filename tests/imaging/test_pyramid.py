import numpy as np
import pytest

from warmtrace.imaging.pyramid import ImagePyramid


@pytest.mark.parametrize("shape", [(200, 240), (135, 251)])
@pytest.mark.parametrize("scale", [2, 1, 0.45, 0.11])
@pytest.mark.parametrize("max_side_px", [1000, 130])
def test_region_pixels_come_from_the_requested_coordinates(shape, scale, max_side_px):
    y, x = np.indices(shape, np.float32) + 0.5
    pyramid = ImagePyramid(np.dstack([x, y, x]), max_side_px)
    region = pyramid.extract_region(scale, 30.5, 20, 8, 6)
    assert region[0, :, 0] == pytest.approx(30.5 + (np.arange(8) + 0.5) / scale, abs=0.2)
    assert region[:, 0, 1] == pytest.approx(20 + (np.arange(6) + 0.5) / scale, abs=0.2)


def test_downscaling_does_not_alias():
    checkerboard = (np.indices((256, 256)).sum(0) % 2 * 200).astype(np.uint8)
    pyramid = ImagePyramid(checkerboard)
    for image in pyramid.resize_by(0.2), pyramid.extract_region(0.2, 3, 3, 30, 30):
        assert (image == 100).all()


def test_levels_are_selected_by_scale_or_size():
    pyramid = ImagePyramid(np.zeros((1080, 1920), np.uint8))
    assert pyramid.get_level_for_scale(0.3).shape == (540, 960)
    assert pyramid.get_level_within(360).shape == (135, 240)
    assert pyramid.get_level_for_scale(4).shape == (1080, 1920)
