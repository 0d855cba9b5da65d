"""Clustering tracks into people."""
