"""The formats of object detection whose boxes are rows of text: DOTA, OpenALPR, ICDAR and YOLO."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from glyphsmith.core.files import glimpse, head_of, lines_of
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import IMAGE_SUFFIX
from glyphsmith.formats.regions import FRACTIONS, between, coordinate, points, shape, sized, top_edge, with_facts
from glyphsmith.formats.splits import is_description
from glyphsmith.media.outlines import Point

_BLANK = " \t,\x1a"
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"

_DOTA_CORNERS = rf"\s*(?:{_NUMBER}[ \t]+){{8}}"
_DOTA_HEADING = r"(imagesource|gsd):.*"
# A further number could as well be a corner, and a quoted text is ICDAR's.
_DOTA_ROW = re.compile(rf'{_DOTA_CORNERS}[^"\s]*[^\W\d][^"]*|{_DOTA_HEADING}')
_OPENALPR_ROW = re.compile(rf"([^\t]+){IMAGE_SUFFIX}(\t{_NUMBER}){{4}}\t[^\t]*")
# Two corners and a class's number.
_KERAS_BOX = rf"{IMAGE_SUFFIX} (?:{_NUMBER},){{4}}[0-9]+(?!\S)"
_KERAS_ROW = re.compile(rf"(.+?{IMAGE_SUFFIX})(?: (.*))?")

# ICDAR's form of 2015 and later, and that of 2013.
_FOUR_CORNERS = re.compile(rf"\s*((?:{_NUMBER}\s*,\s*){{7}}{_NUMBER})\s*(?:,(.*))?")
_TWO_CORNERS = re.compile(rf"\s*((?:{_NUMBER}[, \t]+){{3}}{_NUMBER})(?:[, \t]+(.*))?")
# Marks show where the text starts, so there may be any number of corners. CVAT quotes it, and CTW1500 has ####.
_MARKED = re.compile(rf'\s*((?:{_NUMBER}[, \t]+{_NUMBER}[, \t]+){{2,}})(?:"(.*)"\s*|####(.+))')
_FURTHER_CORNERS = re.compile(rf"(?:\s*{_NUMBER}[, \t]+{_NUMBER}(?:[, \t]+|$))+")
# Before the text, MLT names its script, and RCTW says whether it is difficult.
_SCRIPT = re.compile("(?:Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Mixed|None|null|Symbols),(.*)")
_DIFFICULTY = re.compile('([01]),"(.*)"')

# A class, four fractions, and then whatever further numbers.
_YOLO_ROW = re.compile(
    r"[ \t]*[0-9]+(\.0*(e\+00)?)?([ \t]+-?([01]?[.,][0-9]+(e\+00)?|[01]|[0-9]([.,][0-9]+)?e-[0-9]+)){4}"
    r"([ \t]+-?[0-9.][-+0-9.,e]*)*\s*",
    re.I,
)
CLASS_FILES = ("classes.txt", "obj.names", "_classes.txt", "_darknet.labels")
# By this share of its size, a key point may lie outside its box.
_SLACK = 0.25
_FOLDERS_ABOVE, _FILES_JUDGED = 3, 50


def _has_rows_like(fits: Callable[[str], object], file: Path, head: bytes) -> bool:
    """Half will do, since some may be damaged. One alone could be a line of a transcript."""
    if file.suffix.lower() != ".txt":
        return False
    rows = [row for row in lines_of(glimpse(head)) if row.strip(_BLANK)]
    return 2 * sum(bool(fits(row)) for row in rows) >= len(rows) > 0


def _rows_of(file: Path, context: Context) -> dict[int, str]:
    """By the numbers of their lines."""
    lines = enumerate(lines_of(context.read_text(file)), 1)
    return {number: line.rstrip("\x1a") for number, line in lines if line.strip(_BLANK)}


def is_dota(file: Path, head: bytes) -> bool:
    return _has_rows_like(_DOTA_ROW.fullmatch, file, head)


def parse_dota(file: Path, context: Context) -> Iterator[Page]:
    """A file for each image, in `labelTxt`. A row is four corners, a class and whether it is difficult."""
    rows = {line: row.split() for line, row in _rows_of(file, context).items() if not re.match(_DOTA_HEADING, row)}
    has_difficulty = all(len(cells) > 9 and cells[-1] in ("0", "1", "2") for cells in rows.values() if len(cells) > 8)
    shapes = []
    for line, cells in rows.items():
        difficult = cells.pop() if has_difficulty and len(cells) > 9 else None
        corners = partial(points, (cells + [""] * 8)[:8])
        shapes.append(shape(" ".join(cells[8:]) or None, {"difficult": difficult}, corners, line))
    yield Page(re.sub("(?i)^gt_", "", file.stem), regions=shapes)


def is_openalpr(file: Path, head: bytes) -> bool:
    return _has_rows_like(lambda row: (match := _OPENALPR_ROW.fullmatch(row)) and match[1] == file.stem, file, head)


def parse_openalpr(file: Path, context: Context) -> Iterator[Page]:
    """A file for each image. A row is the image's name, a box's corner and size, and a text."""
    rows = {line: row.split("\t") + [""] * 5 for line, row in _rows_of(file, context).items()}
    shapes = [shape(None, {"text": cells[5].strip()}, partial(sized, cells[1:5]), line) for line, cells in rows.items()]
    yield Page(regions=shapes)


def is_keras_yolo(file: Path, head: bytes) -> bool:
    is_row = re.compile(rf"{_KERAS_BOX}|{IMAGE_SUFFIX}\s*$").search
    return bool(re.search(_KERAS_BOX, glimpse(head))) and _has_rows_like(is_row, file, head)


def parse_keras_yolo(file: Path, context: Context) -> Iterator[Row]:
    """As Roboflow exports it: one list, with an image's name and all its boxes on each line."""
    classes = _description_for(file, context).get("names", {})
    for line, row in _rows_of(file, context).items():
        if not (match := _KERAS_ROW.fullmatch(row)):
            yield Problem(str(file), line, "the line names no image. Start it with a name, as on the other lines.")
            continue
        boxes = [box.split(",") for box in (match[2] or "").split()]
        shapes = [shape(classes.get(box[-1], box[-1]), {}, partial(between, box[:-1]), line) for box in boxes]
        yield Page(match[1], regions=shapes)


def is_icdar(file: Path, head: bytes) -> bool:
    forms = [_FOUR_CORNERS, _MARKED] + [_TWO_CORNERS] * file.name.lower().startswith("gt_")
    return _has_rows_like(lambda row: any(form.fullmatch(row) for form in forms), file, head)


def parse_icdar(file: Path, context: Context) -> Iterator[Page]:
    """Its Robust Reading sets have a file for each image. A row is two or four corners, and then a text."""
    rows = _rows_of(file, context)
    # In 2015's form, quotation marks that only some texts have are a part of those.
    with_texts = [row for row in rows.values() if not re.fullmatch(r"[-0-9., \t]*(###)?", row)]
    is_marked = any(map(_MARKED.fullmatch, with_texts)) and all(map(_MARKED.fullmatch, with_texts))
    if any(map(_FOUR_CORNERS.fullmatch, rows.values())) and not is_marked:
        matches = {line: _FOUR_CORNERS.fullmatch(row) for line, row in rows.items()}
    else:
        forms = (_MARKED, _FOUR_CORNERS, _TWO_CORNERS)
        matches = {line: next(filter(None, (f.fullmatch(row) for f in forms)), None) for line, row in rows.items()}
    has_scripts = all(_SCRIPT.fullmatch(match[2] or "") for match in matches.values() if match)
    shapes = [_icdar_shape(match, line, has_scripts) for line, match in matches.items()]
    yield Page(re.sub("(?i)^gt_", "", file.stem), regions=shapes)


def _icdar_shape(row: re.Match[str] | None, line: int, has_scripts: bool) -> Region:
    if not row:
        return shape(None, {}, partial(_icdar_outline, []), line)
    numbers, text, difficult = re.findall(_NUMBER, row[1]), (row[2] or "").strip(), None
    if row.re is _MARKED:
        text = row[3] or re.sub(r'\\(["\\])', r"\1", row[2])
    elif has_scripts:
        text = text.partition(",")[2]
    elif marked := _DIFFICULTY.fullmatch(text):
        difficult, text = marked.groups()
    elif _has_further_corners(numbers, text):
        numbers, text = [], ""
    made = shape(None, {"text": text, "difficult": difficult}, partial(_icdar_outline, numbers), line)
    return with_facts(made, direction=top_edge(made.points)) if made.points and row.re is _FOUR_CORNERS else made


def _has_further_corners(numbers: list[str], text: str) -> bool:
    """Where those end and the text begins cannot be told. One pair alone is more likely a price."""
    further = _FURTHER_CORNERS.match(text)
    more = points(re.findall(_NUMBER, further[0])) if further else []
    if not further or (len(more) == 1 and further[0] == text):
        return False
    xs, ys = zip(*points(numbers), strict=True)
    reach = max(max(xs) - min(xs), max(ys) - min(ys))
    return len(more) > 2 or (min(xs) - reach <= more[0][0] <= max(xs) + reach and abs(more[0][1] - ys[-1]) <= reach)


def _icdar_outline(numbers: list[str]) -> list[Point]:
    if not numbers:
        raise ValueError("its row is not two or four corners and a text, or more corners and a quoted text")
    return between(numbers) if len(numbers) == 4 else points(numbers)


def is_yolo(file: Path, head: bytes) -> bool:
    return _has_rows_like(_YOLO_ROW.fullmatch, file, head)


def parse_yolo(file: Path, context: Context) -> Iterator[Page]:
    """A file for each image. A row is a class's number, and a box or a polygon in fractions of the image."""
    description, shapes = _description_for(file, context), []
    for line, row in _rows_of(file, context).items():
        first, *cells = row.split() or [""]
        number = re.sub(r"\.0*(e\+00)?$", "", first)
        category = description.get("names", {}).get(number, number) if number.isdecimal() else None
        outline = partial(_yolo_outline, cells, description["is_pose"], description["is_tracked"])
        shapes.append(shape(category, {}, outline, line))
    yield Page(regions=shapes, stated_size=FRACTIONS)


def _yolo_outline(cells: list[str], is_pose: bool, is_tracked: bool) -> list[Point]:
    """After a box or a polygon may come a pose's key points, a detector's confidence, and a tracker's number."""
    if len(cells) < 4:
        raise ValueError("it has fewer than four numbers")
    numbers = list(map(coordinate, cells))
    if len(numbers) == 5 and not (0 <= numbers[4] <= 1 or (numbers[4] > 0 and cells[4].isdecimal())):
        raise ValueError("its sixth number seems to be an angle, whose unit is unknown, in place of four corners")
    kept = numbers[: (len(numbers) - is_tracked) // 2 * 2]
    # A tracker gives no number to what it has only just seen.
    is_box = is_pose or len(kept) < 6 or (len(numbers) == 6 and numbers[5] > 1 and cells[5].isdecimal())
    return sized(numbers[:4], is_centred=True) if is_box else points(kept)


def _kind_of_rows(folder: Path) -> dict[str, bool]:
    """One tool wrote them all, so a polygon that happens to look like a pose stays a polygon."""
    files = islice(filter(Path.is_file, sorted(folder.glob("*.[tT][xX][tT]"))), _FILES_JUDGED)
    lines = (line for file in files for line in lines_of(glimpse(head_of(file)))[:_FILES_JUDGED])
    rows = [cells for line in lines if _YOLO_ROW.fullmatch(line) and len(cells := line.split()[1:]) > 5]
    try:
        numbers = [list(map(coordinate, cells)) for cells in rows]
    except ValueError:
        numbers = []
    # A last corner on the image's bottom edge is written as 1 too, but has others near that edge.
    tracked = sum(row[-1] % 1 == 0 and (row[-1] > 1 or (row[-1] == 1 and max(row[1:-1:2]) < 0.9)) for row in numbers)
    return {"is_pose": 2 * sum(map(_is_pose, numbers)) > len(rows), "is_tracked": 2 * tracked > len(rows)}


def _is_pose(numbers: list[float]) -> bool:
    """Its key points lie in its box. Taken for a polygon's second corner, the box's size would lie far from them."""
    (x, y, width, height), rest = numbers[:4], numbers[4:]

    def is_in_box(point: Sequence[float]) -> bool:
        return abs(point[0] - x) <= (0.5 + _SLACK) * width and abs(point[1] - y) <= (0.5 + _SLACK) * height

    # No corner has a 2, which says that a key point is visible.
    if 2 in rest[2::3] and set(rest[2::3]) <= {0, 1, 2} and len(rest) >= 3:
        return True
    if max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.51 or is_in_box((width, height)):
        return False
    for step in (2, 3):
        for further in (0, 1, 2):
            if (length := len(rest) - further) > 0 and length % step == 0:
                shown = [point for at in range(0, length, step) if any(point := rest[at : at + 2])]
                if shown and all(map(is_in_box, shown)) and (length > 2 or step == 3):
                    return True
    return False


def _description_for(file: Path, context: Context) -> dict[str, Any]:
    if file.parent not in context.descriptions:
        described, kind = _description(file.parent, context), _kind_of_rows(file.parent)
        context.descriptions[file.parent] = described | kind | {"is_pose": "kpt_shape" in described or kind["is_pose"]}
    return context.descriptions[file.parent]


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
