from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.pose import Lens, Pose
from warmtrace.core.rotation import euler_to_matrix
from warmtrace.core.settings import Settings
from warmtrace.core.settings.flight import FlightSettings
from warmtrace.telemetry.missing_fields import list_missing_fields
from warmtrace.telemetry.overrides import apply_flight_settings

SIZE = (640, 512)
NO_GIMBAL = Pose(46.5, 8.25, 80, 990, heading_deg=90, lean_deg=(-10, 0))


def apply_settings(pose, camera="thermal", **settings):
    return apply_flight_settings(pose, camera, SIZE, FlightSettings(**settings))


def get_angles(pose):
    return pose.yaw_deg, pose.pitch_deg, pose.roll_deg


def test_gimbal_settings_fill_in_missing_angles():
    assert get_angles(apply_settings(NO_GIMBAL, gimbal_pitch_deg=-45)) == (90, -45, 0)
    assert apply_settings(NO_GIMBAL, gimbal_pitch_deg=-45, gimbal_yaw_deg=0).yaw_deg == 0


@pytest.mark.parametrize(("yaw_deg", "roll_deg"), [(20, 0), (-160, 180)])
def test_gimbal_settings_override_recorded_angles(yaw_deg, roll_deg):
    pose = replace(NO_GIMBAL, yaw_deg=yaw_deg, pitch_deg=-90, roll_deg=roll_deg)
    assert get_angles(apply_settings(pose, gimbal_pitch_deg=-45)) == (20, -45, 0)
    assert get_angles(apply_settings(pose, gimbal_yaw_deg=70)) == (70, -90, 0)


def test_fixed_mount_tilts_with_the_airframe():
    settings = {"gimbal_pitch_deg": -45, "fixed_mount": True}
    assert apply_settings(NO_GIMBAL, **settings).pitch_deg == approx(-55)
    assert apply_settings(replace(NO_GIMBAL, lean_deg=None), **settings).pitch_deg is None


def test_boresight_is_in_camera_axes():
    pose = apply_settings(Pose(yaw_deg=0, pitch_deg=-90), boresight_deg=(2, 0, 0))
    axis = euler_to_matrix(*get_angles(pose))[:, 0]
    assert axis == approx([0, np.sin(np.radians(2)), np.cos(np.radians(2))])


def test_lens_settings_apply_to_one_camera():
    settings = {"thermal_fov_deg": 32, "thermal_distortion": (-0.3, 0.1)}
    expected = replace(Lens.from_fov(32, *SIZE), k1=-0.3, k2=0.1)
    assert apply_settings(NO_GIMBAL, **settings).lens == expected
    assert apply_settings(NO_GIMBAL, "visible", **settings).lens is None


def test_height_settings():
    pose = apply_settings(NO_GIMBAL, takeoff_elevation_m=500, ground_below_takeoff_m=40)
    assert (pose.altitude_m, pose.altitude_datum, pose.above_ground_m) == (580, "terrain", 120)
    assert apply_settings(Pose(altitude_m=560), takeoff_elevation_m=500).height_m == 60
    ellipsoidal = Pose(47, 8, altitude_m=608.4, altitude_datum="ellipsoid")
    assert apply_settings(ellipsoidal, takeoff_elevation_m=500).height_m == approx(60, abs=0.1)


def test_each_missing_field_names_its_remedy():
    assert "captions" in list_missing_fields(None)[0]
    gimbal, lens = list_missing_fields(NO_GIMBAL)
    assert "gimbal_pitch_deg" in gimbal and "fov_deg" in lens
    complete = apply_settings(NO_GIMBAL, gimbal_pitch_deg=-90, thermal_fov_deg=40)
    assert list_missing_fields(complete) == []


def test_flight_settings_from_a_file(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text("[flight]\nboresight_deg = [1, 0.5, 0]\n")
    assert Settings.read(path).flight.boresight_deg == (1, 0.5, 0)
    for line in ("gimbal_pitch_deg = 90", "takeoff_latitude = 46", "fixed_mount = true"):
        path.write_text(f"[flight]\n{line}\n")
        with pytest.raises(InputError, match=line.split()[0]):
            Settings.read(path)
