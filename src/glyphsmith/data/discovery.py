"""Moved."""

from glyphsmith.formats.discovery import label_files_beside as label_files_beside
from glyphsmith.formats.discovery import label_files_in as label_files_in
