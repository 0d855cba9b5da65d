import math

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

from warmtrace import InputError, Pose
from warmtrace.core.geoid import get_geoid_height_m
from warmtrace.core.rotation import euler_to_matrix, matrix_to_euler


def test_euler_angles_match_scipy_and_round_trip():
    for yaw, random_pitch, roll in np.random.default_rng(0).uniform(-180, 180, (50, 3)):
        for pitch in (random_pitch, -90, 90):
            matrix = euler_to_matrix(yaw, pitch, roll)
            expected = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True)
            assert matrix == approx(expected.as_matrix())
            assert euler_to_matrix(*matrix_to_euler(matrix)) == approx(matrix, abs=1e-9)


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        (Pose(465000000, 82500000), "latitude .* got 465000000"),
        (Pose(46.5, math.nan), "longitude .* got nan"),
        (Pose(46.5, 8.25, height_m=80_000), "height_m must be in meters"),
        (Pose(46.5, 8.25, yaw_deg=9000), "yaw_deg must be in degrees"),
        (Pose(0, 0), "0, 0"),
    ],
)
def test_validate_names_the_invalid_value(pose, message):
    with pytest.raises(InputError, match=message):
        pose.validate()


@pytest.mark.parametrize(
    ("latitude", "longitude", "expected_m"),
    [  # NGA's test points for its EGM96 interpolation program
        (38.628155, 269.779155, -31.628),
        (-14.621217, 305.021114, -2.969),
        (46.874319, 102.448729, -43.575),
        (-23.617446, 133.874712, 15.871),
        (38.625473, 359.9995, 50.066),
        (-0.466744, 0.0023, 17.329),
    ],
)
def test_geoid_matches_egm96(latitude, longitude, expected_m):
    assert get_geoid_height_m(latitude, longitude) == approx(expected_m, abs=1)


def test_geoid_is_defined_at_the_poles_and_continuous_at_the_date_line():
    assert abs(get_geoid_height_m(90, 180)) < 110 and abs(get_geoid_height_m(-90, -180)) < 110
    assert get_geoid_height_m(50, 179.999) == approx(get_geoid_height_m(50, -179.999), abs=0.01)
