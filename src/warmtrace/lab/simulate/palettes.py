"""Approximations of thermal palettes for test footage. Palette inversion does not use them."""

import numpy as np

from warmtrace.core.types import ImageArray

# RGB at even steps from cold to hot.
PALETTES = {
    "white-hot": "000000 ffffff",
    "black-hot": "ffffff 000000",
    "green": "001008 30906e d0ffe8",
    "ironbow": "00000a 3c008c a0009b d7323c f57800 ffc800 fffff5",
    "rainbow": "000080 0000ff 0080ff 00ffff 80ff80 ffff00 ff8000 ff0000 800000",
    "spectrum": "ff00ff 0000ff 00ffff 00ff00 ffff00 ff0000",
    "arctic": "0a0a78 0028ff 3ce6fa 5a5a5a f06400 ffdc00 ffffe6",
    "red-tint": "000000 333333 666666 999999 cccccc ff0000",
}


def apply_palette(gray: ImageArray, palette: str) -> ImageArray:
    """Map a white-hot gray image to BGR."""
    stops = np.frombuffer(bytes.fromhex(PALETTES[palette]), np.uint8).reshape(-1, 3)
    levels = np.linspace(0, 255, len(stops))
    table = [np.interp(np.arange(256), levels, channel) for channel in stops.T[::-1]]
    return np.stack(table, axis=1).round().astype(np.uint8)[gray]
