"""Pixels to ground, with an error radius."""
