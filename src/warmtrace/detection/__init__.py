"""The default method's detection stages: images to scored boxes."""
