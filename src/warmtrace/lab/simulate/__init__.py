"""Simulated flights with exact truth."""
