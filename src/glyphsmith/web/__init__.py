"""The reading service and the labelling page."""
