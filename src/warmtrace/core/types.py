"""Aliases for the arrays that packages exchange."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
ImageArray = NDArray[Any]
"""uint8; (height, width) for thermal, (height, width, 3) in BGR order for visible."""
Boxes = NDArray[Any]
"""(n, 4) floats: left, top, right, bottom. Pixel (0, 0) covers the square from 0 to 1."""
Homography = NDArray[Any]
"""(3, 3) float64, acting on the same pixel coordinates as boxes."""
