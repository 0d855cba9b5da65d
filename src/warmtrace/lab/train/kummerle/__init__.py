"""Trainers for the models of Kümmerle et al."""
