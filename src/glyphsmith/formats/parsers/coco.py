"""COCO: one JSON file that lists the images, and apart from them their annotations. COCO-Text shortens the keys."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import load_json, points, shape, sized, stated_size
from glyphsmith.formats.syntax import DecimalNumber
from glyphsmith.media.cutting import Point

_OPENING = re.compile(r'\s*\{.*?"(images|annotations|categories|licenses|imgs|anns|cats)"\s*:\s*[\[{]', re.S)
_NEEDED = (r'"(images|imgs)"\s*:\s*[\[{]', r'"(annotations|anns)"\s*:\s*[\[{]', r'"(image_id|categories)"\s*:')


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() != ".json" or not _OPENING.match(glimpse(head)):
        return False
    # Its first list may be long, and looks like any list of records.
    text = glimpse(file.read_bytes())
    return all(re.search(key, text) for key in _NEEDED)


def parse(file: Path, context: Context) -> Iterator[Row]:
    if isinstance(document := load_json(file, context, marks_decimals=True), Problem):
        yield document
        return
    classes = {str(item.get("id")): item.get("name") for item in _records(document, "categories")}
    # Label Studio states an image's size as it is stored, though its boxes are drawn on the upright one.
    has_true_sizes = not (isinstance(info := document.get("info"), dict) and info.get("contributor") == "Label Studio")
    pages: dict[str, Page] = {}
    shapes: dict[str, list[Region]] = {}
    for image in _records(document, "images", "imgs"):
        name = image.get("file_name") or image.get("filename")
        if (image_id := str(image["id"])) in pages:
            raise ValueError(f"two images have the id {image['id']}")
        size = stated_size(image.get("width"), image.get("height")) if has_true_sizes else None
        pages[image_id] = Page(str(name), regions=shapes.setdefault(image_id, []), stated_size=size)
    for place, item in enumerate(_records(document, "annotations", "anns"), 1):
        number = item.get("category_id")
        made = shape(classes.get(str(number), number), _attributes(item), partial(_outline, item))
        # The first is COCO-Text's mark, and the second TextOCR's.
        if item.get("legibility", "illegible" if item.get("utf8_string") == "." else "") == "illegible":
            made = replace(made, ignored=True)
        if (image_id := str(item.get("image_id"))) in pages:
            shapes[image_id].append(made)
        else:
            yield Problem(str(file), None, f"annotation {place:,} is of an image that the file lacks. Remove it.")
    yield from pages.values()


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    """CVAT gives every number a decimal point, and calls every mask a crowd."""
    given = item.get("attributes")
    if isinstance(given, dict):
        item = item | ({"iscrowd": None} if isinstance(item.get("segmentation"), dict) else {})
        item |= {key: v.removesuffix(".0") if isinstance(v, DecimalNumber) else v for key, v in given.items()}
    return {key: str(value) if isinstance(value, DecimalNumber) else value for key, value in item.items()}


def _records(document: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
    found: Any = next((document[key] for key in keys if key in document), [])
    return [item for item in (found.values() if isinstance(found, dict) else found) if isinstance(item, dict)]


def _outline(item: dict[str, Any]) -> list[Point]:
    """A mask that is not a polygon gives way to the box."""
    for key in ("segmentation", "mask", "polygon", "points"):
        if isinstance(parts := item.get(key), list):
            numbers = [number for part in parts for number in (part if isinstance(part, list) else [part])]
            if len(numbers) >= 6:
                return points(numbers)
    return sized(item["bbox"])
