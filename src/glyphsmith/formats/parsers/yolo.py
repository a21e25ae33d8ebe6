"""YOLO: a text file for each image. A row is a class's number, and a box or a polygon in fractions of the image."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse, head_of, lines_of
from glyphsmith.document.page import Page
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.shapes import has_rows_like, points, rows_of, shape, sized
from glyphsmith.formats.regions import FRACTIONS, coordinate
from glyphsmith.media.cutting import Point

# A class, four fractions, and then whatever further numbers.
_ROW = re.compile(
    r"[ \t]*[0-9]+(\.0*(e\+00)?)?([ \t]+-?([01]?[.,][0-9]+(e\+00)?|[01]|[0-9]([.,][0-9]+)?e-[0-9]+)){4}"
    r"([ \t]+-?[0-9.][-+0-9.,e]*)*\s*",
    re.I,
)
CLASS_FILES = ("classes.txt", "obj.names", "_classes.txt", "_darknet.labels")
# By this share of its size, a key point may lie outside its box.
_SLACK = 0.25
_FOLDERS_ABOVE, _FILES_JUDGED = 3, 50


def recognises(file: Path, head: bytes) -> bool:
    return has_rows_like(_ROW.fullmatch, file, head)


def is_description(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def parse(file: Path, context: Context) -> Iterator[Page]:
    description, shapes = description_for(file, context), []
    for line, row in rows_of(file, context).items():
        first, *cells = row.split() or [""]
        number = re.sub(r"\.0*(e\+00)?$", "", first)
        category = description.get("names", {}).get(number, number) if number.isdecimal() else None
        outline = partial(_outline, cells, description["is_pose"], description["is_tracked"])
        shapes.append(shape(category, {}, outline, line))
    yield Page(regions=shapes, stated_size=FRACTIONS)


def _outline(cells: list[str], is_pose: bool, is_tracked: bool) -> list[Point]:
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
    rows = [cells for line in lines if _ROW.fullmatch(line) and len(cells := line.split()[1:]) > 5]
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


def description_for(file: Path, context: Context) -> dict[str, Any]:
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
