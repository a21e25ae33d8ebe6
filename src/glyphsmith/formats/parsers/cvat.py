"""CVAT for images: one XML file with each image's boxes and polygons."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import between, points, shape, sized, stated_size
from glyphsmith.formats.syntax import parse_xml
from glyphsmith.media.cutting import Point


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".xml" and bool(
        re.search(r"<annotations\b.*<(version|meta|image)\b", glimpse(head), re.S)
    )


def parse(file: Path, context: Context) -> Iterator[Row]:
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
        shapes = [_shape(element) for element in image if element.tag != "tag"]
        yield Page(name, regions=shapes, stated_size=stated_size(image.get("width"), image.get("height")))


def _shape(element: Element) -> Region:
    attributes = {item.get("name", ""): item.text or "" for item in element.findall("attribute")}
    if rotation := element.get("rotation"):
        attributes["rotation"] = rotation
    return shape(element.get("label"), attributes, partial(_outline, element))


def _outline(element: Element) -> list[Point]:
    if element.tag == "box":
        return between(map(element.get, ("xtl", "ytl", "xbr", "ybr")))
    if element.tag == "mask":
        return sized(map(element.get, ("left", "top", "width", "height")))
    if element.tag != "polygon":
        raise ValueError(f"it is drawn as {element.tag}, not as a box, a polygon or a mask")
    return points(re.split("[,;]", element.attrib["points"]))
