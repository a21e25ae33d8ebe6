"""Moved."""

from glyphsmith.media.quads import clockwise as clockwise
