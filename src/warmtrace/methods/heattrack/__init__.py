"""Flynn's HeatTrack."""

from pathlib import Path

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / "weights"
