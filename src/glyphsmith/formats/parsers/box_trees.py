"""The formats of object detection that are trees of JSON or XML: COCO, LabelMe, CVAT for images, and Pascal VOC."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from glyphsmith.core.files import glimpse, read_text
from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.regions import between, coordinate, points, shape, sized, stated_size, turned
from glyphsmith.formats.syntax import DAMAGE, DecimalNumber, parse_json, parse_xml, signature
from glyphsmith.media.outlines import Point

_opens_like_coco = signature(
    "json", r'(?s)^\s*\{.*?"(images|annotations|categories|licenses|imgs|anns|cats)"\s*:\s*[\[{]'
)
_COCO_NEEDED = (r'"(images|imgs)"\s*:\s*[\[{]', r'"(annotations|anns)"\s*:\s*[\[{]', r'"(image_id|categories)"\s*:')
# Early versions put the image before the shapes. Within a list of records, neither key tells anything.
is_labelme = signature(
    "json", r'(?s)^\s*\{(?:(?!\[\s*\{).)*?("imageData"\s*:|"shapes"\s*:\s*\[.*?"(imagePath|points)")'
)
is_cvat = signature("xml", r"(?s)<annotations\b.*<(version|meta|image)\b")
is_voc = signature("xml", r"(?s)<annotation\b.*<(filename|size|object)\b")


def is_coco(file: Path, head: bytes) -> bool:
    if not _opens_like_coco(file, head):
        return False
    # Its first list may be long, and looks like any list of records.
    text = glimpse(file.read_bytes())
    return all(re.search(key, text) for key in _COCO_NEEDED)


def parse_coco(file: Path, context: Context) -> Iterator[Row]:
    """One JSON file that lists the images, and apart from them their annotations. COCO-Text shortens the keys."""
    document = parse_json(context.read_text(file), marks_decimals=True)
    classes = {str(item.get("id")): item.get("name") for item in _coco_records(document, "categories")}
    # Label Studio states an image's size as it is stored, though its boxes are drawn on the upright one.
    has_true_sizes = not (isinstance(info := document.get("info"), dict) and info.get("contributor") == "Label Studio")
    pages: dict[str, Page] = {}
    shapes: dict[str, list[Region]] = {}
    for image in _coco_records(document, "images", "imgs"):
        name = image.get("file_name") or image.get("filename")
        if (image_id := str(image["id"])) in pages:
            raise ValueError(f"two images have the id {image['id']}")
        size = stated_size(image.get("width"), image.get("height")) if has_true_sizes else None
        pages[image_id] = Page(str(name), regions=shapes.setdefault(image_id, []), stated_size=size)
    for place, item in enumerate(_coco_records(document, "annotations", "anns"), 1):
        number = item.get("category_id")
        made = shape(classes.get(str(number), number), _coco_attributes(item), partial(_coco_outline, item))
        # The first is COCO-Text's mark, and the second TextOCR's.
        if item.get("legibility", "illegible" if item.get("utf8_string") == "." else "") == "illegible":
            made = replace(made, ignored=True)
        if (image_id := str(item.get("image_id"))) in pages:
            shapes[image_id].append(made)
        else:
            yield Problem(str(file), None, f"annotation {place:,} is of an image that the file lacks. Remove it.")
    yield from pages.values()


def _coco_attributes(item: dict[str, Any]) -> dict[str, Any]:
    """CVAT gives every number a decimal point, and calls every mask a crowd."""
    given = item.get("attributes")
    if isinstance(given, dict):
        item = item | ({"iscrowd": None} if isinstance(item.get("segmentation"), dict) else {})
        item |= {key: v.removesuffix(".0") if isinstance(v, DecimalNumber) else v for key, v in given.items()}
    return {key: str(value) if isinstance(value, DecimalNumber) else value for key, value in item.items()}


def _coco_records(document: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
    found: Any = next((document[key] for key in keys if key in document), [])
    return [item for item in (found.values() if isinstance(found, dict) else found) if isinstance(item, dict)]


def _coco_outline(item: dict[str, Any]) -> list[Point]:
    """A mask that is not a polygon gives way to the box."""
    for key in ("segmentation", "mask", "polygon", "points"):
        if isinstance(parts := item.get(key), list):
            numbers = [number for part in parts for number in (part if isinstance(part, list) else [part])]
            if len(numbers) >= 6:
                return points(numbers)
    return sized(item["bbox"])


@dataclass(frozen=True)
class Embedded:
    file: Path
    encoding: str | None

    def read(self) -> bytes:
        try:
            return base64.b64decode(parse_json(read_text(self.file, self.encoding))["imageData"])
        except (*DAMAGE, RefusedError):
            raise ImageError("the image is missing, and its copy in the label file is damaged. Put it back.") from None


def parse_labelme(file: Path, context: Context) -> Iterator[Row]:
    """A JSON file for each image, with its shapes and often a copy of the image."""
    document = parse_json(context.read_text(file))
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    shapes = list(map(_labelme_shape, document["shapes"]))
    page = Page(str(document.get("imagePath") or ""), regions=shapes, stated_size=size)
    if document.get("imageData"):
        page.image = Embedded(file, context.settings.encoding)
    yield page


def _labelme_shape(item: Any) -> Region:
    fields = dict(item) if isinstance(item, dict) else {}
    for key in ("flags", "attributes"):
        if isinstance(fields.get(key), dict):
            fields |= fields[key]
    return shape(fields.pop("label", None), fields, partial(_labelme_outline, fields))


def _labelme_outline(fields: dict[str, Any]) -> list[Point]:
    kind = fields.get("shape_type") or "polygon"
    if kind not in ("rectangle", "polygon", "rotation", "oriented_rectangle", "mask"):
        raise ValueError(f"it is drawn as {kind}, not as a rectangle or a polygon")
    numbers = [number for point in fields["points"] for number in point]
    return between(numbers) if kind in ("rectangle", "mask") and len(numbers) == 4 else points(numbers)


def parse_cvat(file: Path, context: Context) -> Iterator[Page]:
    """One XML file with each image's boxes and polygons."""
    root = parse_xml(file)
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


def parse_voc(file: Path, context: Context) -> Iterator[Page]:
    """An XML file for each image, with its objects."""
    root = parse_xml(file)
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    shapes = list(map(_voc_shape, root.findall("object")))
    yield Page(root.findtext("filename", "").strip(), regions=shapes, stated_size=size)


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
