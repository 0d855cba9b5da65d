"""Trainers for every shipped model."""
