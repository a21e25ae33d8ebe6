"""Boxes in XML: CVAT for images, and Pascal VOC."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import between, points, shape, sized, stated_size, turned
from glyphsmith.formats.regions import coordinate
from glyphsmith.formats.syntax import parse_xml
from glyphsmith.media.cutting import Point

_CVAT_OPENING = re.compile(r"<annotations\b.*<(version|meta|image)\b", re.S)
_VOC_OPENING = re.compile(r"<annotation\b.*<(filename|size|object)\b", re.S)


def is_cvat(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".xml" and bool(_CVAT_OPENING.search(glimpse(head)))


def parse_cvat(file: Path, context: Context) -> Iterator[Row]:
    """One XML file with each image's boxes and polygons."""
    if isinstance(root := parse_xml(file), Problem):
        yield root
        return
    if root.find("track") is not None:
        raise RefusedError(f"{file} holds the tracks of a video. Export it again as CVAT for images.")
    if len(subsets := {image.get("subset", "") for image in root.findall("image")}) > 1:
        context.note(f"The subsets of {file} are taken together: {', '.join(sorted(subsets))}. Export one to use it.")
    in_folders = {subset for subset in subsets if subset and (file.parent / "images" / subset).is_dir()}
    for image in root.findall("image"):
        name = f"{image.get('subset')}/" * (image.get("subset") in in_folders) + image.get("name", "")
        shapes = [_cvat_shape(element) for element in image if element.tag != "tag"]
        yield Page(name, regions=shapes, stated_size=stated_size(image.get("width"), image.get("height")))


def _cvat_shape(element: Element) -> Region:
    attributes = {item.get("name", ""): item.text or "" for item in element.findall("attribute")}
    if rotation := element.get("rotation"):
        attributes["rotation"] = rotation
    return shape(element.get("label"), attributes, partial(_cvat_outline, element))


def _cvat_outline(element: Element) -> list[Point]:
    if element.tag == "box":
        return between(map(element.get, ("xtl", "ytl", "xbr", "ybr")))
    if element.tag == "mask":
        return sized(map(element.get, ("left", "top", "width", "height")))
    if element.tag != "polygon":
        raise ValueError(f"it is drawn as {element.tag}, not as a box, a polygon or a mask")
    return points(re.split("[,;]", element.attrib["points"]))


def is_voc(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".xml" and bool(_VOC_OPENING.search(glimpse(head)))


def parse_voc(file: Path, context: Context) -> Iterator[Row]:
    """An XML file for each image, with its objects."""
    if isinstance(root := parse_xml(file), Problem):
        yield root
        return
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    yield Page(
        root.findtext("filename", "").strip(), regions=list(map(_voc_shape, root.findall("object"))), stated_size=size
    )


def _voc_shape(item: Element) -> Region:
    """Scripts give an object further elements, and CVAT a list of attributes."""
    attributes = {part.tag: (part.text or "").strip() for part in item if not len(part)}
    for part in item.findall("attributes/attribute"):
        attributes[part.findtext("name", "").strip()] = part.findtext("value", "").strip()
    return shape(attributes.pop("name", None), attributes, partial(_voc_outline, item))


def _voc_outline(item: Element) -> list[Point]:
    # roLabelImg keeps its angle below half a turn, so that does not say which way up the text is.
    if (box := item.find("robndbox")) is not None:
        level = sized(map(box.findtext, ("cx", "cy", "w", "h")), is_centred=True)
        return turned(level, coordinate(box.findtext("angle") or 0))
    return between(item.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax"))
