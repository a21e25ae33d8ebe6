"""Labelled samples: reading, checking and splitting them."""
