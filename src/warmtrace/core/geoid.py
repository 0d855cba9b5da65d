"""The EGM96 geoid: the height of mean sea level above the WGS 84 ellipsoid.

`egm96.npz` holds NGA's public-domain 15-minute grid at every whole degree, in decimeters:
181 rows from 90 S, and 361 columns from 180 W.
"""

from functools import cache
from pathlib import Path

import numpy as np

from warmtrace.core.types import Array


def get_geoid_height_m(latitude: float, longitude: float) -> float:
    """Return the value to add to a height above sea level to get an ellipsoidal height."""
    row, column = min(latitude + 90, 179.999), (longitude + 180) % 360
    corners = _load_grid()[int(row) : int(row) + 2, int(column) : int(column) + 2]
    return float([1 - row % 1, row % 1] @ corners @ [1 - column % 1, column % 1]) / 10


@cache
def _load_grid() -> Array:
    with np.load(Path(__file__).with_name("egm96.npz")) as archive:
        return np.asarray(archive["height_dm"])
