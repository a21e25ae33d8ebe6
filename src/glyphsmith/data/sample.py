"""Moved."""

from glyphsmith.data.dataset import files_of as files_of
from glyphsmith.document.page import Row as Row
from glyphsmith.formats.context import Context as Context
