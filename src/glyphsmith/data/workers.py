"""Moved."""

from glyphsmith.data.loading import Workers as Workers
