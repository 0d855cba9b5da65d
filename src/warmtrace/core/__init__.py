"""Immutable types and geometry, with no dependency on other packages."""
