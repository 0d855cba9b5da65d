"""Live network streams."""
