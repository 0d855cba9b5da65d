"""Alerts for detections in a live search."""
