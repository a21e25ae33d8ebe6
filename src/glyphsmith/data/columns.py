"""Moved."""

from glyphsmith.formats.columns import Columns as Columns
from glyphsmith.formats.columns import find_box_columns as find_box_columns
