"""Frame-to-frame camera motion."""
