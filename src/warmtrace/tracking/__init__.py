"""Boxes to tracks within one unbroken view."""
