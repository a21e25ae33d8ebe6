"""YOLO: a text file for each image. A row is a class's number, and a box or a polygon in fractions of the image."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.data.formats.shapes import Sheet, points, shape
from glyphsmith.data.regions import FRACTIONS, rectangle
from glyphsmith.data.sample import Context
from glyphsmith.media.cutting import Point

_ROW = re.compile(r"[ \t]*[0-9]+(\.0*)?([ \t]+-?([01]?\.[0-9]+|[01]|[0-9](\.[0-9]+)?e-[0-9]+)){4,}\s*", re.I)
CLASS_FILES = ("classes.txt", "obj.names")
_FOLDERS_ABOVE = 3


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".txt" and any(map(_ROW.fullmatch, lines_of(glimpse(head))))


def is_description(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def parse(file: Path, context: Context) -> Iterator[Sheet]:
    if file.parent not in context.descriptions:
        context.descriptions[file.parent] = _description(file.parent, context)
    description = context.descriptions[file.parent]
    shapes = []
    for line, row in enumerate(lines_of(context.read_text(file)), 1):
        if cells := row.strip("\x1a").split():
            number = re.sub(r"\.0*$", "", cells[0])
            # A pose's key points follow its box, and would pass for a polygon.
            outline = partial(_outline, cells[1:5] if "kpt_shape" in description else cells[1:])
            category = description.get("names", {}).get(number, number) if number.isdecimal() else None
            shapes.append(shape(category, {}, outline, line))
    yield Sheet(shapes, size=FRACTIONS)


def _outline(cells: list[str]) -> list[Point]:
    if len(cells) < 4:
        raise ValueError("it has fewer than four numbers")
    # An odd number at the end is a detector's confidence.
    corners = points(cells[: len(cells) // 2 * 2])
    if len(corners) > 2:
        return corners
    (x, y), (width, height) = corners
    return rectangle(x - width / 2, y - height / 2, width, height)


def _description(folder: Path, context: Context) -> dict[str, Any]:
    """From the nearest file that names the classes, with their `names` by number."""
    for place in [folder.absolute(), *folder.absolute().parents][: _FOLDERS_ABOVE + 1]:
        described = sorted(filter(is_description, place.glob("*.y*ml")), key=lambda file: file.stem != "data")
        for file in filter(Path.is_file, [*described, *(place / name for name in CLASS_FILES)]):
            with suppress(yaml.YAMLError, RefusedError, RecursionError, LookupError, TypeError, AttributeError):
                text = context.read_text(file)
                # This loader leaves names such as 007 and `no` as they are.
                found = yaml.load(text, yaml.BaseLoader) if is_description(file) else {"names": lines_of(text)}
                names = dict(enumerate(found["names"])) if isinstance(found["names"], list) else found["names"]
                return {**found, "names": {str(key): name.strip() for key, name in names.items() if name}}
    return {}
