"""The stored form of a camera pose."""

import json
from datetime import datetime

from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.pose import Lens, Pose
from warmtrace.storage.json_mapping import TUPLE, Converter, JsonMapping

_LENS = JsonMapping(
    Lens,
    {
        "focal_diagonals": "focal_diagonals",
        "k1": "k1",
        "k2": "k2",
        "focal_error": "focal_error",
        "k3": "k3",
        "p1": "p1",
        "p2": "p2",
        "offset_x": "offset_x",
        "offset_y": "offset_y",
    },
)
_GROUND_PLANE = JsonMapping(
    GroundPlane,
    {
        "latitude": "latitude",
        "longitude": "longitude",
        "height_m": "height_m",
        "altitude_m": "altitude_m",
        "std_m": "std_m",
        "slope": "slope",
        "slope_std": "slope_std",
        "radius_m": "radius_m",
        "yaw_error_deg": "yaw_error_deg",
    },
    {"slope": TUPLE},
)
_POSE = JsonMapping(
    Pose,
    {
        "latitude": "latitude",
        "longitude": "longitude",
        "height_m": "height_m",
        "altitude_m": "altitude_m",
        "yaw_deg": "yaw_deg",
        "pitch_deg": "pitch_deg",
        "roll_deg": "roll_deg",
        "lens": "lens",
        "range_m": "range_m",
        "clock": "clock",
        "above_ground_m": "above_ground_m",
        "heading_deg": "heading_deg",
        "lean_deg": "lean_deg",
        "home": "home",
        "start": "start",
        "receiver_error_m": "receiver_error_m",
        "altitude_error_m": "altitude_error_m",
        "slip_m": "slip_m",
        "swing_deg": "swing_deg",
        "altitude_datum": "altitude_datum",
        "unusable_reason": "unusable_reason",
        "ground": "ground",
    },
    {
        "lens": _LENS.converter,
        "clock": Converter(datetime.isoformat, datetime.fromisoformat),
        "lean_deg": TUPLE,
        "home": TUPLE,
        "start": TUPLE,
        "swing_deg": TUPLE,
        "ground": _GROUND_PLANE.converter,
    },
)
POSE_CONVERTER = _POSE.converter


def encode_pose(pose: Pose | None) -> str | None:
    return None if pose is None else json.dumps(_POSE.to_dict(pose), default=float)


def decode_pose(text: str | None) -> Pose | None:
    return None if text is None else _POSE.from_dict(json.loads(text))
