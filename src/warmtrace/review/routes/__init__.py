"""HTTP routes, one blueprint for each subject."""
