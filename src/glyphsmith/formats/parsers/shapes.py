"""What the formats of object detection share. A shape is a region with a class and attributes, and no text yet.

Their pages have no image yet, and only the `name` that the label file states, if it states one.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.document.page import Problem, Region
from glyphsmith.formats.context import Context
from glyphsmith.formats.regions import IGNORING_KEYS, coordinate, is_set, listed
from glyphsmith.formats.syntax import DAMAGE, parse_json
from glyphsmith.media.cutting import Point
from glyphsmith.media.quads import rectangle

# What CVAT writes for an attribute that nobody has filled in.
_NOT_CHOSEN = "__undefined__"
_BLANK = " \t,\x1a"
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


def shape(
    category: object, attributes: Mapping[str, Any], outline: Callable[[], Sequence[Point]], line: int | None = None
) -> Region:
    """`outline` may fail, which costs this shape its place and nothing else."""
    made = partial(
        listed,
        ignored=any(is_set(attributes.get(key)) for key in IGNORING_KEYS),
        line=line,
        category=category if isinstance(category, str) else None,
        attributes={key: value for key, value in attributes.items() if isinstance(value, str) and value != _NOT_CHOSEN},
    )
    try:
        corners = outline()
        # CVAT turns a rectangle clockwise about its centre, in whichever format it exports.
        if len(corners) == 4 and (degrees := float(attributes.get("rotation") or 0)):
            corners = turned(corners, math.radians(degrees))
            return made(None, corners, direction=(corners[0], corners[1]))
    except DAMAGE as error:
        return made(None, fault=f"it lacks {error}" if isinstance(error, KeyError) else str(error))
    return made(None, corners)


def points(values: Iterable[Any]) -> list[Point]:
    """From x, y, x, y and so on."""
    try:
        numbers = list(map(coordinate, values))
    except TypeError:
        raise ValueError("one of its numbers is missing") from None
    if len(numbers) % 2:
        raise ValueError("it has an odd count of numbers")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def between(values: Iterable[Any]) -> list[Point]:
    """The rectangle between two corners, whichever way it was dragged."""
    (x1, y1), (x2, y2) = points(values)
    return rectangle(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1))


def sized(values: Iterable[Any], is_centred: bool = False) -> list[Point]:
    """The rectangle with this top left corner, or centre, and this size."""
    (x, y), (width, height) = points(values)
    if min(width, height) < 0:
        raise ValueError("its width or height is negative")
    return rectangle(x - is_centred * width / 2, y - is_centred * height / 2, width, height)


def has_rows_like(fits: Callable[[str], object], file: Path, head: bytes) -> bool:
    """Half will do, since some may be damaged. One alone could be a line of a transcript."""
    if file.suffix.lower() != ".txt":
        return False
    rows = [row for row in lines_of(glimpse(head)) if row.strip(_BLANK)]
    return 2 * sum(bool(fits(row)) for row in rows) >= len(rows) > 0


def rows_of(file: Path, context: Context) -> dict[int, str]:
    """By the numbers of their lines."""
    lines = enumerate(lines_of(context.read_text(file)), 1)
    return {number: line.rstrip("\x1a") for number, line in lines if line.strip(_BLANK)}


def stated_size(width: Any, height: Any) -> Point | None:
    try:
        (size,) = points([width, height])
    except ValueError:
        return None
    return size if all(0 < side < math.inf for side in size) else None


def load_json(file: Path, context: Context, marks_decimals: bool = False) -> Any:
    """Or a `Problem`."""
    try:
        return parse_json(context.read_text(file), marks_decimals)
    except json.JSONDecodeError as error:
        return Problem(str(file), error.lineno, f"this is not JSON ({error.msg}). Correct it, or export it again.")


def turned(corners: Sequence[Point], angle: float) -> list[Point]:
    """Clockwise about their centre, by an `angle` in radians."""
    left, top = (sum(axis) / len(corners) for axis in zip(*corners, strict=True))
    cos, sin = math.cos(angle), math.sin(angle)
    return [(left + (x - left) * cos - (y - top) * sin, top + (x - left) * sin + (y - top) * cos) for x, y in corners]
