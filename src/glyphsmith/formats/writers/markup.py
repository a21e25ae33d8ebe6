"""What the XML formats have in common."""

import re

from lxml import etree

from glyphsmith.document.page import Outline

SCHEMA_LOCATION = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def for_xml(text: str) -> str:
    """XML has no way at all to hold most control characters."""
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)


def bounds_of(outline: Outline) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, in whole pixels."""
    xs, ys = zip(*outline, strict=True)
    return round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys))


def listed(points: Outline, between: str) -> str:
    return " ".join(f"{round(x)}{between}{round(y)}" for x, y in points)


def share(confidence: float) -> str:
    return f"{confidence:.4f}"


def as_file(root: etree.ElementBase) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True))
