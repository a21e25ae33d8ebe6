"""What every format is parsed into: images, each with its regions of text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from glyphsmith.document.page import Problem, StoredImage
from glyphsmith.media.cutting import Point

# The size of an image whose outlines are fractions of its sides, whatever its shape.
FRACTIONS = (1.0, 1.0)
# In place of a box's text, this says that it cannot be read.
UNREADABLE = "###"
# So does a flag under one of these names.
IGNORING_KEYS = ("ignore", "difficult", "iscrowd", "illegibility", "illegible")
# The mark between thousands, where it cannot be taken for a decimal one.
_THOUSANDS = re.compile(r"(?<=[0-9])([ '](?=[0-9]{3}\b)|\.(?=[0-9]{3},)|,(?=[0-9]{3}\.))")


@dataclass(slots=True)
class ListedRegion:
    """A piece of text in an image. Without an `outline` its place is unknown, and without a `text` its content."""

    text: str | None
    outline: Sequence[Point] | None = None
    # Two points that run the way the text does, such as the ends of its baseline or of its top edge.
    direction: tuple[Point, Point] | None = None
    name: str = ""
    # These three are as in `Page`.
    line: int | None = None
    group: str | None = None
    origin: str | None = None
    # There is text here, but it is not to be learned or scored.
    ignored: bool = False
    # What to report in place of its crop. Regions that follow each other may share one.
    problem: Problem | None = None
    # The name of its class, such as `plate`.
    category: str | None = None
    is_model_labelled: bool = False


@dataclass(slots=True)
class AnnotatedImage:
    """An image with its regions, in the order of the label file `listed_in`. Without regions, it shows no text."""

    name: str
    image: StoredImage
    listed_in: str
    regions: list[ListedRegion]
    # The image's size in the units of the outlines, where the label file states one. Otherwise they are in pixels.
    size: Point | None = None
    # Which page of a TIFF is meant, from 1.
    page_number: int | None = None
    # The columns of a table that gave the outlines. Such boxes may only say where a crop once lay in a photograph.
    box_columns: str | None = None
    # For an image whose regions cannot give them, since it may have none.
    line: int | None = None
    group: str | None = None


Entry = AnnotatedImage | Problem


def merge_rows(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Rows of a table that follow each other and name one image become that image with all their regions."""
    pending: AnnotatedImage | None = None
    for entry in entries:
        if pending and isinstance(entry, AnnotatedImage) and _place_of(entry) == _place_of(pending):
            pending.regions += entry.regions
            pending.box_columns = pending.box_columns or entry.box_columns
            continue
        if pending:
            yield pending
        if isinstance(entry, Problem):
            pending = None
            yield entry
        else:
            pending = entry
    if pending:
        yield pending


def _place_of(entry: AnnotatedImage) -> tuple[object, ...]:
    return entry.name, entry.image, entry.page_number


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


def rectangle(x: float, y: float, width: float, height: float) -> list[Point]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def clockwise(corners: Sequence[Point]) -> Sequence[Point]:
    """From the same first corner, and as seen on the image, whose y axis points down."""
    sides = zip(corners, [*corners[1:], corners[0]], strict=True)
    if sum(start[0] * end[1] - end[0] * start[1] for start, end in sides) >= 0:
        return corners
    return [corners[0], *reversed(corners[1:])]
