"""LabelMe: a JSON file for each image, with its shapes and often a copy of the image."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.files import glimpse, read_text
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import between, load_json, points, shape, stated_size
from glyphsmith.formats.syntax import DAMAGE, parse_json
from glyphsmith.media.cutting import Point

# Early versions put the image before the shapes. Within a list of records, neither key tells anything.
_OPENING = re.compile(r'\s*\{(?:(?!\[\s*\{).)*?("imageData"\s*:|"shapes"\s*:\s*\[.*?"(imagePath|points)")', re.S)


@dataclass(frozen=True)
class Embedded:
    file: Path
    encoding: str | None

    def read(self) -> bytes:
        try:
            return base64.b64decode(parse_json(read_text(self.file, self.encoding))["imageData"])
        except (*DAMAGE, RefusedError):
            raise ImageError("the image is missing, and its copy in the label file is damaged. Put it back.") from None


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".json" and bool(_OPENING.match(glimpse(head)))


def parse(file: Path, context: Context) -> Iterator[Row]:
    if isinstance(document := load_json(file, context), Problem):
        yield document
        return
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    page = Page(str(document.get("imagePath") or ""), regions=list(map(_shape, document["shapes"])), stated_size=size)
    if document.get("imageData"):
        page.image = Embedded(file, context.settings.encoding)
    yield page


def _shape(item: Any) -> Region:
    fields = dict(item) if isinstance(item, dict) else {}
    for key in ("flags", "attributes"):
        if isinstance(fields.get(key), dict):
            fields |= fields[key]
    return shape(fields.pop("label", None), fields, partial(_outline, fields))


def _outline(fields: dict[str, Any]) -> list[Point]:
    kind = fields.get("shape_type") or "polygon"
    if kind not in ("rectangle", "polygon", "rotation", "oriented_rectangle", "mask"):
        raise ValueError(f"it is drawn as {kind}, not as a rectangle or a polygon")
    numbers = [number for point in fields["points"] for number in point]
    return between(numbers) if kind in ("rectangle", "mask") and len(numbers) == 4 else points(numbers)
