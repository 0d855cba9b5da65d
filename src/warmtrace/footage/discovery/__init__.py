"""Grouping input files into recordings."""
