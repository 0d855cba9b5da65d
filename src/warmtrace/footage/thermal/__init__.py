"""Conversion of thermal formats to 8-bit grayscale."""
