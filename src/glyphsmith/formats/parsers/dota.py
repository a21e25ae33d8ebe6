"""DOTA: a text file for each image, in `labelTxt`. A row is four corners, a class and whether it is difficult."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.document.page import Page
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import NUMBER, has_rows_like, points, rows_of, shape

_CORNERS = rf"\s*(?:{NUMBER}[ \t]+){{8}}"
_HEADING = r"(imagesource|gsd):.*"
# A further number could as well be a corner, and a quoted text is ICDAR's.
_PLAIN_ROW = re.compile(rf'{_CORNERS}[^"\s]*[^\W\d][^"]*|{_HEADING}')


def recognises(file: Path, head: bytes) -> bool:
    return has_rows_like(_PLAIN_ROW.fullmatch, file, head)


def parse(file: Path, context: Context) -> Iterator[Page]:
    rows = {line: row.split() for line, row in rows_of(file, context).items() if not re.match(_HEADING, row)}
    has_difficulty = all(len(cells) > 9 and cells[-1] in ("0", "1", "2") for cells in rows.values() if len(cells) > 8)
    shapes = []
    for line, cells in rows.items():
        difficult = cells.pop() if has_difficulty and len(cells) > 9 else None
        corners = partial(points, (cells + [""] * 8)[:8])
        shapes.append(shape(" ".join(cells[8:]) or None, {"difficult": difficult}, corners, line))
    yield Page(re.sub("(?i)^gt_", "", file.stem), regions=shapes)
