"""ICDAR's Robust Reading sets: a text file for each image. A row is a box's two or four corners, and then its text."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.data.formats.shapes import Shape, Sheet, between, points, shape
from glyphsmith.data.regions import clockwise
from glyphsmith.data.sample import Context
from glyphsmith.media.cutting import Point

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
# The form of 2015 and later, and that of 2013.
_FOUR_CORNERS = re.compile(rf"\s*((?:{_NUMBER}\s*,\s*){{7}}{_NUMBER})\s*(?:,(.*))?")
_TWO_CORNERS = re.compile(rf"\s*((?:{_NUMBER}[, \t]+){{3}}{_NUMBER})(?:[, \t]+(.*))?")
_MORE_CORNERS = re.compile(rf"(\s*{_NUMBER}\s*,){{5}}")
# Before the text, MLT names its script, and RCTW says whether it is difficult.
_SCRIPT = re.compile("(?:Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|null|Symbols),(.*)")
_DIFFICULTY = re.compile('([01]),"(.*)"')


def recognises(file: Path, head: bytes) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    is_named = file.name.lower().startswith("gt_")
    return any(
        _FOUR_CORNERS.fullmatch(row) or (_TWO_CORNERS.fullmatch(row) and (is_named or row.rstrip().endswith('"')))
        for row in lines_of(glimpse(head))
    )


def parse(file: Path, context: Context) -> Iterator[Sheet]:
    lines = enumerate(lines_of(context.read_text(file)), 1)
    rows = {number: line for number, line in lines if line.strip(" \t,\x1a")}
    form = _FOUR_CORNERS if any(map(_FOUR_CORNERS.fullmatch, rows.values())) else _TWO_CORNERS
    matches = {number: form.fullmatch(row) for number, row in rows.items()}
    has_scripts = all(_SCRIPT.fullmatch(match[2] or "") for match in matches.values() if match)
    shapes = [_shape(match, number, has_scripts) for number, match in matches.items()]
    yield Sheet(shapes, re.sub("(?i)^gt_", "", file.stem))


def _shape(row: re.Match[str] | None, line: int, has_scripts: bool) -> Shape:
    text, difficult = (row[2] or "").strip() if row else "", None
    if has_scripts:
        text = text.partition(",")[2]
    elif marked := _DIFFICULTY.fullmatch(text):
        difficult, text = marked.groups()
    elif row and row.re is _TWO_CORNERS and (quoted := re.fullmatch('"(.*)"', text)):
        text = re.sub(r'\\(["\\])', r"\1", quoted[1])
    made = shape(None, {"text": text, "difficult": difficult}, partial(_outline, row), line)
    if made.outline and row and row.re is _FOUR_CORNERS:
        made.direction = made.outline[0], clockwise(made.outline)[1]
    return made


def _outline(row: re.Match[str] | None) -> list[Point]:
    if not row or _MORE_CORNERS.match(row[2] or ""):
        raise ValueError("its row is not the numbers of two or four corners, and then a text")
    numbers = re.findall(_NUMBER, row[1])
    return between(numbers) if len(numbers) == 4 else points(numbers)
