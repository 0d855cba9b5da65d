"""Scoring detections, tracks and searches against ground truth."""
