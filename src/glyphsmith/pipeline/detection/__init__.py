"""Detecting the texts in a whole image, judging them by their readings, and putting them in order."""
