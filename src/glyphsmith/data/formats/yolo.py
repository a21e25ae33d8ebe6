"""YOLO: a text file for each image. A row is a class's number, and a box or a polygon in fractions of the image."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import lines_of
from glyphsmith.data.formats.shapes import Sheet, has_rows_like, points, rows_of, shape, sized
from glyphsmith.data.regions import FRACTIONS, coordinate
from glyphsmith.data.sample import Context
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
_FOLDERS_ABOVE = 3


def recognises(file: Path, head: bytes) -> bool:
    return has_rows_like(_ROW.fullmatch, file, head)


def is_description(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def parse(file: Path, context: Context) -> Iterator[Sheet]:
    description, shapes = description_for(file, context), []
    for line, row in rows_of(file, context).items():
        first, *cells = row.split() or [""]
        number = re.sub(r"\.0*(e\+00)?$", "", first)
        category = description.get("names", {}).get(number, number) if number.isdecimal() else None
        shapes.append(shape(category, {}, partial(_outline, cells[:4] if "kpt_shape" in description else cells), line))
    yield Sheet(shapes, size=FRACTIONS)


def _outline(cells: list[str]) -> list[Point]:
    """After a box or a polygon may come a pose's key points, a detector's confidence, and a tracker's number."""
    if len(cells) < 4:
        raise ValueError("it has fewer than four numbers")
    numbers = list(map(coordinate, cells))
    if len(numbers) == 5 and not (0 <= numbers[4] <= 1 or (numbers[4] > 0 and cells[4].isdecimal())):
        raise ValueError("its sixth number seems to be an angle, whose unit is unknown, in place of four corners")
    if len(numbers) < 6 or _is_pose(numbers):
        return sized(numbers[:4], is_centred=True)
    # A last corner on the image's bottom edge is written as 1 too, but has others near that edge.
    is_tracked = cells[-1].isdecimal() and (numbers[-1] > 1 or (numbers[-1] == 1 and max(numbers[1:-1:2]) < 0.9))
    kept = numbers[: (len(numbers) - is_tracked) // 2 * 2]
    is_box = len(kept) == 4 or (len(kept) == 6 and cells[-1].isdecimal() and len(numbers) == 6)
    return sized(kept[:4], is_centred=True) if is_box else points(kept)


def _is_pose(numbers: list[float]) -> bool:
    """Its key points lie in its box. Taken for a polygon's second corner, the box's size would lie far from them."""
    (x, y, width, height), rest = numbers[:4], numbers[4:]

    def is_in_box(point: Sequence[float]) -> bool:
        return abs(point[0] - x) <= (0.5 + _SLACK) * width and abs(point[1] - y) <= (0.5 + _SLACK) * height

    # No corner has a 2, which says that a key point is visible.
    if 2 in rest[2::3] and set(rest[2::3]) <= {0, 1, 2} and len(rest) >= 3:
        return True
    if min(x - width / 2, y - height / 2) < -0.01 or is_in_box((width, height)):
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
        context.descriptions[file.parent] = _description(file.parent, context)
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
