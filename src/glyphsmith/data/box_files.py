"""Moved."""

from glyphsmith.formats.registry import box_files as box_files
