"""Image pyramids and frame quality checks."""
