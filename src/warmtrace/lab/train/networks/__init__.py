"""The trainer of the default method's networks."""
