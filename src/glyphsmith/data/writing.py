"""Moved."""

from glyphsmith.formats.writers.labels import label_rows as label_rows
from glyphsmith.formats.writers.labels import whole_label_rows as whole_label_rows
from glyphsmith.formats.writers.labels import write_folder as write_folder
from glyphsmith.formats.writers.labels import write_lmdb as write_lmdb
