"""COCO: one JSON file that lists the images, and apart from them their annotations. COCO-Text shortens the keys."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse
from glyphsmith.data.formats.shapes import Sheet, load_json, points, shape, stated_size
from glyphsmith.data.regions import rectangle
from glyphsmith.data.sample import Context, Problem
from glyphsmith.media.cutting import Point

_OPENING = re.compile(r'\s*\{.*?"(images|annotations|categories|licenses|imgs|anns|cats)"\s*:\s*[\[{]', re.S)
_NEEDED = (r'"(images|imgs)"\s*:\s*[\[{]', r'"(annotations|anns)"\s*:\s*[\[{]', r'"(image_id|categories)"\s*:')


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() != ".json" or not _OPENING.match(glimpse(head)):
        return False
    # Its first list may be long, and looks like any list of records.
    text = glimpse(file.read_bytes())
    return all(re.search(key, text) for key in _NEEDED)


def parse(file: Path, context: Context) -> Iterator[Sheet | Problem]:
    if isinstance(document := load_json(file, context), Problem):
        yield document
        return
    classes = {str(item.get("id")): item.get("name") for item in _records(document, "categories")}
    sheets: dict[str, Sheet] = {}
    for image in _records(document, "images", "imgs"):
        name = image.get("file_name") or image.get("filename")
        if sheets.setdefault(str(image["id"]), sheet := Sheet([], str(name))) is not sheet:
            raise ValueError(f"two images have the id {image['id']}")
        sheet.size = stated_size(image.get("width"), image.get("height"))
    for place, item in enumerate(_records(document, "annotations", "anns"), 1):
        attributes = item | item["attributes"] if isinstance(item.get("attributes"), dict) else item
        number = item.get("category_id")
        made = shape(classes.get(str(number), number), attributes, partial(_outline, item))
        made.ignored |= item.get("legibility") == "illegible"
        if (image_id := str(item.get("image_id"))) in sheets:
            sheets[image_id].shapes.append(made)
        else:
            yield Problem(str(file), None, f"annotation {place:,} is of an image that the file lacks. Remove it.")
    yield from sheets.values()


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
    corner, size = points(item["bbox"])
    if min(size) < 0:
        raise ValueError("its width or height is negative")
    return rectangle(*corner, *size)
