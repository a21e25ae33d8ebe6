"""A label in JSON, as the browser, the journal and the label file have it: a crop's text, or a list of regions.

It is passed on as it is, so that keys which Glyphsmith does not know come back as they were. What it says is
asked of its `regions_of`.
"""

import re
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.data.label_rules import MOST_LABEL_CHARACTERS
from glyphsmith.document.page import Page, Region
from glyphsmith.text.alphabet import normalise

RegionJson = dict[str, Any]
Label = str | list[RegionJson]

UNWRITABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")


def json_regions(label: Label | None) -> list[RegionJson]:
    return [{"text": label}] if isinstance(label, str) else label or []


def regions_of(label: Label | None) -> list[Region]:
    return [
        Region(
            region.get("text") or "",
            points=tuple((float(x), float(y)) for x, y in region.get("points") or ()),
            ignored=bool(region.get("ignore")),
        )
        for region in json_regions(label)
    ]


def texts_of(label: Label) -> list[str]:
    """A crop without text has an empty one."""
    return [label] if isinstance(label, str) else Page(regions=regions_of(label)).texts


def is_model_labelled(label: Label | None) -> bool:
    return any(region.get("model_labelled") for region in json_regions(label))


def normalised(label: Label | None) -> Label | None:
    if isinstance(label, list):
        return [own | {"text": normalise(own["text"])} if isinstance(own.get("text"), str) else own for own in label]
    return label and normalise(label)


def check_text(text: str, most: int = MOST_LABEL_CHARACTERS) -> None:
    if UNWRITABLE.search(text) or len(text) > most:
        raise RefusedError(f"A text is one line of at most {most:,} characters, with no tab. Correct it.")
