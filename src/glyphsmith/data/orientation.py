"""Moved."""

from glyphsmith.media.header import read_header as read_header
