"""Each method wires the stages into one system."""
