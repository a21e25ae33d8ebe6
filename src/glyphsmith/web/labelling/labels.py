"""Labels and the names of images, as the browser, the journal and the label file have them.

A label is a crop's text, or a list of regions. It is passed on as it is, so that keys which Glyphsmith does not know
come back as they were. What it says is asked of its `regions_of`.

Each page of a TIFF that has several is an image of its own, which goes by a name such as `scan.tif#2`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from glyphsmith.core.messages import RefusedError
from glyphsmith.data.label_rules import MOST_LABEL_CHARACTERS
from glyphsmith.document.given import page_of
from glyphsmith.document.multipage import count_pages
from glyphsmith.document.page import Page, Region
from glyphsmith.text.alphabet import normalise

RegionJson = dict[str, Any]
Label = str | list[RegionJson]

UNWRITABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")
# An image file's own name ends with its suffix, so it never matches.
_PAGED = re.compile(r"(.*)#([0-9]+)", re.S)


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


def page_names(name: str, file: Path) -> list[str]:
    count = _count_pages(file)
    return [f"{name}#{page}" for page in range(1, count + 1)] if count > 1 else [name]


def page_name(name: str, file: Path, page: object) -> str:
    """A file's only page goes by the file's name."""
    return name if page is None or (str(page) == "1" and _count_pages(file) <= 1) else f"{name}#{page}"


def file_and_page(name: str | Path) -> tuple[str, int | None]:
    match = _PAGED.fullmatch(str(name))
    return (match[1], int(match[2])) if match else (str(name), None)


def record_of(name: str | Path) -> dict[str, object]:
    """The keys by which labels.jsonl names it."""
    file, page = file_and_page(name)
    return {"file": file, "page": page} if page else {"file": file}


def page_named(folder: Path, name: str, regions: Sequence[Region] = ()) -> Page:
    file, number = file_and_page(name)
    return page_of(folder / file, regions=regions, name=name, number=number)


# A label file names a file once for each of its pages.
@lru_cache(maxsize=1024)
def _count_pages(file: Path) -> int:
    return count_pages(file) if file.suffix.lower() in (".tif", ".tiff") and file.is_file() else 1
