"""Regions as label files give them: with any outline or none, in the units of their page's `stated_size`."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from glyphsmith.core.messages import ImageError
from glyphsmith.document.page import Listing, OneText, Problem, Region, Row
from glyphsmith.formats.syntax import DAMAGE
from glyphsmith.media.outlines import Direction, Point, clockwise, rectangle

# The size of an image whose outlines are fractions of its sides, whatever its shape.
FRACTIONS = (1.0, 1.0)
# In place of a box's text, this says that it cannot be read.
UNREADABLE = "###"
# So does a flag under one of these names.
IGNORING_KEYS = ("ignore", "difficult", "iscrowd", "illegibility", "illegible")
# The mark between thousands, where it cannot be taken for a decimal one.
_THOUSANDS = re.compile(r"(?<=[0-9])([ '](?=[0-9]{3}\b)|\.(?=[0-9]{3},)|,(?=[0-9]{3}\.))")
# What CVAT writes for an attribute that nobody has filled in.
_NOT_CHOSEN = "__undefined__"


def listed(
    text: str | None, outline: Sequence[Point] | None = None, name: str = "", ignored: bool = False, **facts: Any
) -> Region:
    """Without a `text` its content is unknown, and without an `outline` its place. `facts` are a `Listing`'s."""
    # An outline without points is a box all the same, and is named later as one without an area.
    points = () if outline is None else tuple(outline) or ((0.0, 0.0),)
    return Region(text or "", points=points, name=name, ignored=ignored, listing=Listing(text is not None, **facts))


def shape(
    category: object, attributes: Mapping[str, Any], outline: Callable[[], Sequence[Point]], line: int | None = None
) -> Region:
    """A detector's box, with a class and attributes but no text yet. If `outline` fails, it only loses its place."""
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


def with_facts(region: Region, **facts: Any) -> Region:
    return replace(region, listing=region.listing._replace(**facts))


def with_text(region: Region, text: str | None) -> Region:
    return replace(region, text=text or "", listing=region.listing._replace(has_text=text is not None))


def regions_in(row: Row) -> Sequence[Region]:
    """Those that may have a box or a class."""
    return () if isinstance(row, Problem) or type(row.regions) is OneText else row.regions


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "true", "yes")


def coordinate(value: Any) -> float:
    """One number, which may have a decimal comma. Raises `ValueError`, or `TypeError` for what is not even text."""
    with suppress(ValueError):
        return float(value)
    text = unicodedata.normalize("NFKC", value).strip()
    if re.fullmatch(r"-?[1-9][0-9]?,[0-9]{3}", text):
        raise ValueError(f"{value} may have a decimal comma or be thousands, so write it without a comma")
    text = _THOUSANDS.sub("", text)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError("it holds something other than numbers") from None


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


def turned(corners: Sequence[Point], angle: float) -> list[Point]:
    """Clockwise about their centre, by an `angle` in radians."""
    left, top = (sum(axis) / len(corners) for axis in zip(*corners, strict=True))
    cos, sin = math.cos(angle), math.sin(angle)
    return [(left + (x - left) * cos - (y - top) * sin, top + (x - left) * sin + (y - top) * cos) for x, y in corners]


def top_edge(corners: Sequence[Point]) -> Direction:
    """Of corners that start at the text's top left, whichever way round they run."""
    return corners[0], clockwise(corners)[1]


def stated_size(width: Any, height: Any) -> Point | None:
    try:
        (size,) = points([width, height])
    except ValueError:
        return None
    return size if all(0 < side < math.inf for side in size) else None


def has_same_shape(stated: Point, size: Point) -> bool:
    across, down = size[0] / stated[0], size[1] / stated[1]
    return 0.9 * down < across < 1.1 * down


def scale_of(stated: Point | None, size: Point) -> Point:
    """How many pixels a unit of a page's points takes, across and down. Raises `ImageError`."""
    if not (stated and min(stated) > 0):
        return 1.0, 1.0
    if stated is not FRACTIONS and not has_same_shape(stated, size):
        raise ImageError("the image has another shape than the page that was labelled. Check its rotation.")
    return size[0] / stated[0], size[1] / stated[1]
