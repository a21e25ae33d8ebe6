"""Moved."""

from glyphsmith.media.quads import Quad as Quad
from glyphsmith.media.quads import quad_of as quad_of
