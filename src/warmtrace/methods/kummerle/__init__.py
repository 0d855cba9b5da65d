"""The detection and tracking system of Kümmerle et al."""

from pathlib import Path

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / "weights"
