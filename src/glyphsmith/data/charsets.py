"""Moved."""

from glyphsmith.text.charsets import Charset as Charset
from glyphsmith.text.charsets import is_named as is_named
from glyphsmith.text.charsets import load_charset as load_charset
