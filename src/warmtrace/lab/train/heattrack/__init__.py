"""Trainers for HeatTrack's three models."""
