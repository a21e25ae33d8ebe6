"""ICDAR's Robust Reading sets: a text file for each image. A row is a box's two or four corners, and then its text."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glyphsmith.document.page import Page, Region
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import NUMBER, between, has_rows_like, points, rows_of, shape
from glyphsmith.formats.regions import top_edge, with_facts
from glyphsmith.media.cutting import Point

# The form of 2015 and later, and that of 2013.
_FOUR_CORNERS = re.compile(rf"\s*((?:{NUMBER}\s*,\s*){{7}}{NUMBER})\s*(?:,(.*))?")
_TWO_CORNERS = re.compile(rf"\s*((?:{NUMBER}[, \t]+){{3}}{NUMBER})(?:[, \t]+(.*))?")
# Marks show where the text starts, so there may be any number of corners. CVAT quotes it, and CTW1500 has ####.
_MARKED = re.compile(rf'\s*((?:{NUMBER}[, \t]+{NUMBER}[, \t]+){{2,}})(?:"(.*)"\s*|####(.+))')
_FURTHER_CORNERS = re.compile(rf"(?:\s*{NUMBER}[, \t]+{NUMBER}(?:[, \t]+|$))+")
# Before the text, MLT names its script, and RCTW says whether it is difficult.
_SCRIPT = re.compile("(?:Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|null|Symbols),(.*)")
_DIFFICULTY = re.compile('([01]),"(.*)"')


def recognises(file: Path, head: bytes) -> bool:
    forms = [_FOUR_CORNERS, _MARKED] + [_TWO_CORNERS] * file.name.lower().startswith("gt_")
    return has_rows_like(lambda row: any(form.fullmatch(row) for form in forms), file, head)


def parse(file: Path, context: Context) -> Iterator[Page]:
    rows = rows_of(file, context)
    # In 2015's form, quotation marks that only some texts have are a part of those.
    with_texts = [row for row in rows.values() if not re.fullmatch(r"[-0-9., \t]*(###)?", row)]
    is_marked = any(map(_MARKED.fullmatch, with_texts)) and all(map(_MARKED.fullmatch, with_texts))
    if any(map(_FOUR_CORNERS.fullmatch, rows.values())) and not is_marked:
        matches = {line: _FOUR_CORNERS.fullmatch(row) for line, row in rows.items()}
    else:
        forms = (_MARKED, _FOUR_CORNERS, _TWO_CORNERS)
        matches = {line: next(filter(None, (f.fullmatch(row) for f in forms)), None) for line, row in rows.items()}
    has_scripts = all(_SCRIPT.fullmatch(match[2] or "") for match in matches.values() if match)
    shapes = [_shape(match, line, has_scripts) for line, match in matches.items()]
    yield Page(re.sub("(?i)^gt_", "", file.stem), regions=shapes)


def _shape(row: re.Match[str] | None, line: int, has_scripts: bool) -> Region:
    if not row:
        return shape(None, {}, partial(_outline, []), line)
    numbers, text, difficult = re.findall(NUMBER, row[1]), (row[2] or "").strip(), None
    if row.re is _MARKED:
        text = row[3] or re.sub(r'\\(["\\])', r"\1", row[2])
    elif has_scripts:
        text = text.partition(",")[2]
    elif marked := _DIFFICULTY.fullmatch(text):
        difficult, text = marked.groups()
    elif _has_further_corners(numbers, text):
        numbers, text = [], ""
    made = shape(None, {"text": text, "difficult": difficult}, partial(_outline, numbers), line)
    return with_facts(made, direction=top_edge(made.points)) if made.points and row.re is _FOUR_CORNERS else made


def _has_further_corners(numbers: list[str], text: str) -> bool:
    """Where those end and the text begins cannot be told. One pair alone is more likely a price."""
    further = _FURTHER_CORNERS.match(text)
    more = points(re.findall(NUMBER, further[0])) if further else []
    if not further or (len(more) == 1 and further[0] == text):
        return False
    xs, ys = zip(*points(numbers), strict=True)
    reach = max(max(xs) - min(xs), max(ys) - min(ys))
    return len(more) > 2 or (min(xs) - reach <= more[0][0] <= max(xs) + reach and abs(more[0][1] - ys[-1]) <= reach)


def _outline(numbers: list[str]) -> list[Point]:
    if not numbers:
        raise ValueError("its row is not two or four corners and a text, or more corners and a quoted text")
    return between(numbers) if len(numbers) == 4 else points(numbers)
