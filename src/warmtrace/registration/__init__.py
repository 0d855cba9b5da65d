"""Spatial and temporal registration of the thermal and visible cameras."""
