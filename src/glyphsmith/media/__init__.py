"""Loading, preprocessing and augmenting crops."""
