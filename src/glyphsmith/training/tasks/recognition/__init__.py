"""Learning to read crops from labelled ones."""
