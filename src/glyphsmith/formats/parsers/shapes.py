"""What the formats of object detection are parsed into: shapes with a class and attributes, not yet with a text."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.data.json_text import parse_json
from glyphsmith.data.regions import IGNORING_KEYS, ListedRegion, coordinate, is_set, rectangle
from glyphsmith.data.sample import Context
from glyphsmith.document.page import Problem, StoredImage
from glyphsmith.media.cutting import Point

# What CVAT writes for an attribute that nobody has filled in.
_NOT_CHOSEN = "__undefined__"
_BLANK = " \t,\x1a"
DAMAGE = (AttributeError, LookupError, TypeError, ValueError)
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


@dataclass(slots=True)
class Shape(ListedRegion):
    """`fault` says why it has no outline."""

    attributes: dict[str, str] = field(default_factory=dict)
    fault: str | None = None


@dataclass
class Sheet:
    """What a label file says of one image. `name` is the image's, if the file states it."""

    shapes: list[Shape]
    name: str = ""
    size: Point | None = None
    # The copy of the image that the label file holds.
    embedded: StoredImage | None = None


def shape(
    category: object, attributes: Mapping[str, Any], outline: Callable[[], Sequence[Point]], line: int | None = None
) -> Shape:
    """`outline` may fail, which costs this shape its place and nothing else."""
    texts = {key: value for key, value in attributes.items() if isinstance(value, str) and value != _NOT_CHOSEN}
    made = Shape(None, line=line, category=category if isinstance(category, str) else None, attributes=texts)
    made.ignored = any(is_set(attributes.get(key)) for key in IGNORING_KEYS)
    try:
        made.outline = outline()
        # CVAT turns a rectangle clockwise about its centre, in whichever format it exports.
        if len(made.outline) == 4 and (degrees := float(attributes.get("rotation") or 0)):
            made.outline = turned(made.outline, math.radians(degrees))
            made.direction = made.outline[0], made.outline[1]
    except DAMAGE as error:
        made.outline, made.fault = None, f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return made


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
