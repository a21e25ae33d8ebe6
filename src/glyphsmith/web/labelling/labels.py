"""A label: a crop's text, or a whole image's regions as labels.jsonl has them."""

import re
from typing import Any

from pydantic import BaseModel, FiniteFloat, StrictBool, ValidationError

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.columns import find_box_columns
from glyphsmith.data.quads import quad_of
from glyphsmith.data.regions import clockwise
from glyphsmith.data.source import MOST_LABEL_CHARACTERS
from glyphsmith.media.cutting import Point
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.transcripts import MOST_CHARACTERS

# A plain dictionary, so that keys which the page does not know come back from it as they were.
Region = dict[str, Any]
Label = str | list[Region]

UNWRITABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")


class _KnownKeys(BaseModel):
    text: str | None = None
    points: list[tuple[FiniteFloat, FiniteFloat]] | None = None
    ignore: StrictBool = False


def flaw_of(region: object) -> str | None:
    """Why the page could not show it."""
    if not isinstance(region, dict):
        return "a region is not an object"
    try:
        known = _KnownKeys.model_validate(region)
    except ValidationError as error:
        return f"a region's `{error.errors()[0]['loc'][0]}` is not as Glyphsmith writes it"
    if known.points and len(known.points) < 3:
        return "a region has fewer than three points"
    if region.keys() - _KnownKeys.model_fields.keys() and find_box_columns([key for key in region if key != "points"]):
        return "a region has its box under another key than `points`"
    return None


def normalised(label: Label | None) -> Label | None:
    if label is None:
        return None
    if isinstance(label, str):
        return normalise(label)
    return [normalised_region(region) for region in label]


def normalised_region(region: Region) -> Region:
    if isinstance(region.get("text"), str):
        return region | {"text": normalise(region["text"])}
    return region


def texts_of(label: Label) -> list[str]:
    if isinstance(label, str):
        return [label]
    return [region["text"] for region in label if region.get("text") and not region.get("ignore")]


def is_model_labelled(label: Label) -> bool:
    return isinstance(label, list) and any(region.get("model_labelled") for region in label)


def lacks_text(region: Region) -> bool:
    return bool(region.get("points")) and not region.get("text") and not region.get("ignore")


def count_lacking_texts(label: Label | None) -> int:
    return sum(map(lacks_text, label)) if isinstance(label, list) else 0


def check_text(text: str, most: int = MOST_LABEL_CHARACTERS) -> None:
    if UNWRITABLE.search(text) or len(text) > most:
        raise RefusedError(f"A text is one line of at most {most:,} characters, with no tab. Correct it.")


def check_regions(regions: list[Region], size: Point | None) -> None:
    """That the page could show each. With the image's `size`, also that `train` could use it."""
    for place, region in enumerate(regions, 1):
        if flaw := flaw_of(region):
            raise RefusedError(f"These regions cannot be saved, since {flaw}. Reload the page.")
        if size is None:
            continue
        text = region.get("text") or ""
        if not region.get("points"):
            # A transcript may have line breaks.
            for line in text.split("\n"):
                check_text(line, MOST_CHARACTERS)
            continue
        check_text(text)
        points = [(float(x), float(y)) for x, y in region["points"]]
        try:
            quad_of(points, (points[0], clockwise(points)[1]) if len(points) == 4 else None, size)
        except ValueError as error:
            raise RefusedError(f"Box {place} cannot be used: {error}. Move it, or delete it.") from None
