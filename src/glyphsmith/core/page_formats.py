"""The formats in which a page that has been read can be written, and the measures of type that they share."""

from typing import Literal

PageFormat = Literal["text", "alto", "page", "transkribus", "hocr", "pdf"]
POINTS_PER_INCH = 72
# How much of a font's size lies above its baseline.
ASCENT = 0.8
