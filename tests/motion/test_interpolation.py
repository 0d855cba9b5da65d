import numpy as np
import pytest

from warmtrace.motion.interpolation import make_similarity, scale_motion


@pytest.mark.parametrize("seed", range(10))
def test_fractions_of_a_similarity_compose(seed):
    rng = np.random.default_rng(seed)
    factor = np.exp(complex(*rng.normal(0, 0.3, 2))) if seed else 1
    motion = make_similarity(factor, complex(*rng.normal(0, 50, 2)))
    fraction = rng.uniform(-1, 2)
    composed = scale_motion(motion, fraction) @ scale_motion(motion, 1 - fraction)
    assert composed == pytest.approx(motion, abs=1e-6)


def test_fractions_0_and_1_of_a_homography_are_exact():
    motion = np.array([[1.02, 0.1, 5], [-0.06, 0.97, -8], [1e-5, -2e-5, 1]])
    assert scale_motion(motion, 0) == pytest.approx(np.eye(3))
    assert scale_motion(motion, 1) == pytest.approx(motion)
