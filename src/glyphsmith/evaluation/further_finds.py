"""Moved to calibrating.py."""

from glyphsmith.evaluation.calibrating import odds_by_counts as odds_by_counts
