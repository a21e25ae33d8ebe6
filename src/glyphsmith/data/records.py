"""Moved."""

from glyphsmith.formats.parsers.tfrecord_framing import _checksum as _checksum
from glyphsmith.formats.parsers.tfrecord_framing import _example_class as _example_class
