"""What the formats of object detection share. A shape is a region with a class and attributes.

It gets its text once the whole data set shows which of those holds one. Until then, its page has no image either, and
only the `name` that the label file states, if it states one.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.core.messages import list_names
from glyphsmith.core.settings.schema import ALL_CLASSES
from glyphsmith.document.page import Listing, Page, Region
from glyphsmith.formats.columns import NO_TEXTS, is_label_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.regions import IGNORING_KEYS, UNREADABLE, coordinate, is_set, listed, with_text
from glyphsmith.formats.syntax import DAMAGE
from glyphsmith.media.cutting import Point
from glyphsmith.media.quads import rectangle

# What CVAT writes for an attribute that nobody has filled in.
_NOT_CHOSEN = "__undefined__"
_BLANK = " \t,\x1a"
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
# What the formats call a shape's class, for `label_column` to name it by.
_CLASS = "class"
_CLASS_KEYS = (_CLASS, "name", "label", "category")
_TEXT_KEY = re.compile(r"(.*[\W_])?(text|transcription|string|content)", re.I)
# LabelMe's field for a remark, which its forks for OCR put the text in.
_REMARK = "description"
_MOST_CLASSES = 100
_BOOKKEEPING = re.compile(
    r"(.*_)?id|area|iscrowd|difficult|ignore|truncated|occluded|pose|rotation|shape_type|score|keyframe"
)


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


def turned(corners: Sequence[Point], angle: float) -> list[Point]:
    """Clockwise about their centre, by an `angle` in radians."""
    left, top = (sum(axis) / len(corners) for axis in zip(*corners, strict=True))
    cos, sin = math.cos(angle), math.sin(angle)
    return [(left + (x - left) * cos - (y - top) * sin, top + (x - left) * sin + (y - top) * cos) for x, y in corners]


def take_texts(pages: Sequence[Page], source: Path, has_free_names: bool, context: Context) -> None:
    """`has_free_names` if the format's tools let people type any name for each shape."""
    key = _text_key([shape.listing for page in pages for shape in page.regions], source, has_free_names, context)

    def transcribed(shape: Region) -> Region:
        category, attributes = shape.listing.category, shape.listing.attributes
        if UNREADABLE in (category, *attributes.values()):
            return replace(shape, ignored=True)
        text = category if key == _CLASS else attributes.get(key or "")
        return with_text(shape, text) if key and text else shape

    for page in pages:
        page.regions = list(map(transcribed, page.regions))


def _text_key(shapes: Sequence[Listing], source: Path, has_free_names: bool, context: Context) -> str | None:
    keys = Counter(key for shape in shapes for key, value in shape.attributes.items() if value)
    others = [key for key in keys if not _BOOKKEEPING.fullmatch(key)]
    names = [shape.category for shape in shapes if shape.category]
    if wanted := context.settings.label_column:
        if wanted not in (*keys, *_CLASS_KEYS, NO_TEXTS):
            choices = ", ".join([*others, _CLASS, NO_TEXTS])
            raise RefusedError(f"No box of {source} has an attribute `{wanted}`. Choose from: {choices}.")
        return wanted if wanted in keys else None if wanted == NO_TEXTS else _CLASS
    usual = [key for key in keys if _TEXT_KEY.fullmatch(key)] or list(filter(is_label_name, keys))
    if len({tuple(shape.attributes.get(key) for shape in shapes) for key in usual}) > 1:
        raise RefusedError(
            f"Cannot tell which attribute of the boxes in {source} holds the text; the candidates are "
            f"{', '.join(usual)}. Give its name with --set label_column=..."
        )
    if usual:
        context.layouts.append(f"texts under `{usual[0]}`")
        return usual[0]
    examples = list_names(list(dict.fromkeys(names)), most=3)
    names_no_classes = context.settings.box_classes in ((), ALL_CLASSES)
    if has_free_names and names_no_classes and 2 * keys[_REMARK] < len(names) and _are_texts(names):
        context.note(
            f"The names of the boxes in {source} are taken for their texts: {examples}. "
            f"If they are classes, give --set label_column={NO_TEXTS}."
        )
        return _CLASS
    if keys[_REMARK]:
        context.note(
            f"The descriptions of the boxes in {source} are taken for their texts. "
            f"If their labels are the texts, give --set label_column=class, and if nothing is, {NO_TEXTS}."
        )
        return _REMARK
    if others:
        context.note(
            f"The boxes of {source} have no text under a usual name. "
            f"If one of their attributes is the text, give it as `label_column`: {list_names(others)}."
        )
    elif len(set(names)) > 1 and not context.settings.box_classes:
        context.note(
            f"The names of the boxes in {source} are taken for classes. For texts, give --set label_column=class."
        )
    return None


def _are_texts(names: Sequence[str]) -> bool:
    """Classes come again and again."""
    return 4 * len(set(names)) > len(names) and are_codes_or_many(names)


def are_codes_or_many(names: Iterable[str]) -> bool:
    """Classes are few. They are words or single characters, and seldom codes or numbers."""
    distinct = set(names)
    codes = sum(len(name) > 2 and any(map(str.isdigit, name)) for name in distinct)
    return 2 * codes > len(distinct) or len(distinct) > _MOST_CLASSES
