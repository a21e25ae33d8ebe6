"""The formats in which a page that has been read can be written."""

from typing import Literal

PageFormat = Literal["text", "alto", "page", "transkribus", "hocr", "pdf"]
