"""Pascal VOC: an XML file for each image, with its objects."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import between, shape, sized, stated_size, turned
from glyphsmith.formats.regions import coordinate
from glyphsmith.formats.syntax import parse_xml
from glyphsmith.media.cutting import Point


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".xml" and bool(
        re.search(r"<annotation\b.*<(filename|size|object)\b", glimpse(head), re.S)
    )


def parse(file: Path, context: Context) -> Iterator[Row]:
    if isinstance(root := parse_xml(file), Problem):
        yield root
        return
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    yield Page(
        root.findtext("filename", "").strip(), regions=list(map(_shape, root.findall("object"))), stated_size=size
    )


def _shape(item: Element) -> Region:
    """Scripts give an object further elements, and CVAT a list of attributes."""
    attributes = {part.tag: (part.text or "").strip() for part in item if not len(part)}
    for part in item.findall("attributes/attribute"):
        attributes[part.findtext("name", "").strip()] = part.findtext("value", "").strip()
    return shape(attributes.pop("name", None), attributes, partial(_outline, item))


def _outline(item: Element) -> list[Point]:
    # roLabelImg keeps its angle below half a turn, so that does not say which way up the text is.
    if (box := item.find("robndbox")) is not None:
        level = sized(map(box.findtext, ("cx", "cy", "w", "h")), is_centred=True)
        return turned(level, coordinate(box.findtext("angle") or 0))
    return between(item.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax"))
