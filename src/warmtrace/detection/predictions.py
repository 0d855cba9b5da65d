"""The output format of both networks: a logit, a center offset and a log size for each cell."""

import numpy as np

from warmtrace.core import boxes
from warmtrace.core.types import Array, Boxes

STRIDE = 4  # pixels per cell
LOG_SIZE_RANGE = (-2, 5)  # in cells


def decode_boxes(predictions: Array, rows: Array, columns: Array) -> Boxes:
    """Return the boxes of the given cells of `predictions` (5, rows, columns), in input pixels."""
    cells = predictions[:, rows, columns].T
    centers = np.stack([columns, rows], 1) + 0.5 + cells[:, 1:3]
    return STRIDE * boxes.from_centers(centers, np.exp(cells[:, 3:].clip(*LOG_SIZE_RANGE)))
