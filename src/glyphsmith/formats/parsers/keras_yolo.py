"""YOLO for Keras and PyTorch, as Roboflow exports it: one list, with an image's name and all its boxes on each line."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX
from glyphsmith.formats.parsers import yolo
from glyphsmith.formats.parsers.shapes import NUMBER, between, has_rows_like, rows_of, shape

# Two corners and a class's number.
_BOX = rf"{IMAGE_SUFFIX} (?:{NUMBER},){{4}}[0-9]+(?!\S)"
_ROW = re.compile(rf"(.+?{IMAGE_SUFFIX})(?: (.*))?")


def recognises(file: Path, head: bytes) -> bool:
    is_row = re.compile(rf"{_BOX}|{IMAGE_SUFFIX}\s*$").search
    return bool(re.search(_BOX, glimpse(head))) and has_rows_like(is_row, file, head)


def parse(file: Path, context: Context) -> Iterator[Row]:
    classes = yolo.description_for(file, context).get("names", {})
    for line, row in rows_of(file, context).items():
        if not (match := _ROW.fullmatch(row)):
            yield Problem(str(file), line, "the line names no image. Start it with a name, as on the other lines.")
            continue
        boxes = [box.split(",") for box in (match[2] or "").split()]
        shapes = [shape(classes.get(box[-1], box[-1]), {}, partial(between, box[:-1]), line) for box in boxes]
        yield Page(match[1], regions=shapes)
