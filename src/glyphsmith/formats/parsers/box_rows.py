"""The small formats of object detection, whose boxes are rows of text: DOTA, OpenALPR, and YOLO for Keras."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.core.files import glimpse
from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX
from glyphsmith.formats.parsers import yolo
from glyphsmith.formats.parsers.shapes import NUMBER, between, has_rows_like, points, rows_of, shape, sized

_DOTA_CORNERS = rf"\s*(?:{NUMBER}[ \t]+){{8}}"
_DOTA_HEADING = r"(imagesource|gsd):.*"
# A further number could as well be a corner, and a quoted text is ICDAR's.
_DOTA_ROW = re.compile(rf'{_DOTA_CORNERS}[^"\s]*[^\W\d][^"]*|{_DOTA_HEADING}')
_OPENALPR_ROW = re.compile(rf"([^\t]+){IMAGE_SUFFIX}(\t{NUMBER}){{4}}\t[^\t]*")
# Two corners and a class's number.
_KERAS_BOX = rf"{IMAGE_SUFFIX} (?:{NUMBER},){{4}}[0-9]+(?!\S)"
_KERAS_ROW = re.compile(rf"(.+?{IMAGE_SUFFIX})(?: (.*))?")


def is_dota(file: Path, head: bytes) -> bool:
    return has_rows_like(_DOTA_ROW.fullmatch, file, head)


def parse_dota(file: Path, context: Context) -> Iterator[Page]:
    """A file for each image, in `labelTxt`. A row is four corners, a class and whether it is difficult."""
    rows = {line: row.split() for line, row in rows_of(file, context).items() if not re.match(_DOTA_HEADING, row)}
    has_difficulty = all(len(cells) > 9 and cells[-1] in ("0", "1", "2") for cells in rows.values() if len(cells) > 8)
    shapes = []
    for line, cells in rows.items():
        difficult = cells.pop() if has_difficulty and len(cells) > 9 else None
        corners = partial(points, (cells + [""] * 8)[:8])
        shapes.append(shape(" ".join(cells[8:]) or None, {"difficult": difficult}, corners, line))
    yield Page(re.sub("(?i)^gt_", "", file.stem), regions=shapes)


def is_openalpr(file: Path, head: bytes) -> bool:
    return has_rows_like(lambda row: (match := _OPENALPR_ROW.fullmatch(row)) and match[1] == file.stem, file, head)


def parse_openalpr(file: Path, context: Context) -> Iterator[Page]:
    """A file for each image. A row is the image's name, a box's corner and size, and a text."""
    rows = {line: row.split("\t") + [""] * 5 for line, row in rows_of(file, context).items()}
    shapes = [shape(None, {"text": cells[5].strip()}, partial(sized, cells[1:5]), line) for line, cells in rows.items()]
    yield Page(regions=shapes)


def is_keras_yolo(file: Path, head: bytes) -> bool:
    is_row = re.compile(rf"{_KERAS_BOX}|{IMAGE_SUFFIX}\s*$").search
    return bool(re.search(_KERAS_BOX, glimpse(head))) and has_rows_like(is_row, file, head)


def parse_keras_yolo(file: Path, context: Context) -> Iterator[Row]:
    """As Roboflow exports it: one list, with an image's name and all its boxes on each line."""
    classes = yolo.description_for(file, context).get("names", {})
    for line, row in rows_of(file, context).items():
        if not (match := _KERAS_ROW.fullmatch(row)):
            yield Problem(str(file), line, "the line names no image. Start it with a name, as on the other lines.")
            continue
        boxes = [box.split(",") for box in (match[2] or "").split()]
        shapes = [shape(classes.get(box[-1], box[-1]), {}, partial(between, box[:-1]), line) for box in boxes]
        yield Page(match[1], regions=shapes)
