"""Moved."""

from glyphsmith.formats.splits import TEST as TEST
from glyphsmith.formats.splits import VALID as VALID
from glyphsmith.formats.splits import parts_of as parts_of
from glyphsmith.formats.splits import with_splits as with_splits
