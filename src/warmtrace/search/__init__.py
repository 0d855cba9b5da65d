"""Recordings and streams through the pipeline into the results."""
