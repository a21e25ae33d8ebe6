"""What the XML formats have in common."""

import re

from lxml import etree

from glyphsmith.core.layout import Outline

SCHEMA_LOCATION = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def for_xml(text: str) -> str:
    """XML has no way at all to hold most control characters."""
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)


def listed(points: Outline, between: str) -> str:
    return " ".join(f"{round(x)}{between}{round(y)}" for x, y in points)


def share(confidence: float) -> str:
    return f"{confidence:.4f}"


def as_file(root: etree.ElementBase) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True))
