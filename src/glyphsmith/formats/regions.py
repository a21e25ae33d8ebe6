"""Regions as label files give them: with any outline or none, in the units of their page's `stated_size`."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Listing, OneText, Problem, Region, Row
from glyphsmith.media.cutting import Point
from glyphsmith.media.quads import Direction, clockwise

# The size of an image whose outlines are fractions of its sides, whatever its shape.
FRACTIONS = (1.0, 1.0)
# In place of a box's text, this says that it cannot be read.
UNREADABLE = "###"
# So does a flag under one of these names.
IGNORING_KEYS = ("ignore", "difficult", "iscrowd", "illegibility", "illegible")
# The mark between thousands, where it cannot be taken for a decimal one.
_THOUSANDS = re.compile(r"(?<=[0-9])([ '](?=[0-9]{3}\b)|\.(?=[0-9]{3},)|,(?=[0-9]{3}\.))")


def listed(
    text: str | None, outline: Sequence[Point] | None = None, name: str = "", ignored: bool = False, **facts: Any
) -> Region:
    """Without a `text` its content is unknown, and without an `outline` its place. `facts` are a `Listing`'s."""
    # An outline without points is a box all the same, and is named later as one without an area.
    points = () if outline is None else tuple(outline) or ((0.0, 0.0),)
    return Region(text or "", points=points, name=name, ignored=ignored, listing=Listing(text is not None, **facts))


def with_facts(region: Region, **facts: Any) -> Region:
    return replace(region, listing=region.listing._replace(**facts))


def with_text(region: Region, text: str | None) -> Region:
    return replace(region, text=text or "", listing=region.listing._replace(has_text=text is not None))


def top_edge(corners: Sequence[Point]) -> Direction:
    """Of corners that start at the text's top left, whichever way round they run."""
    return corners[0], clockwise(corners)[1]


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


def regions_in(row: Row) -> Sequence[Region]:
    """Those that may have a box or a class."""
    return () if isinstance(row, Problem) or type(row.regions) is OneText else row.regions
