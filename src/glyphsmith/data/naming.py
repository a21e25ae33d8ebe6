"""Moved."""

from glyphsmith.data.sources import set_names as set_names
