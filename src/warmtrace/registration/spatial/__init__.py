"""Rig estimation from image pairs."""
