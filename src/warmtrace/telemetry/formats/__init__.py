"""One parser per telemetry format."""
