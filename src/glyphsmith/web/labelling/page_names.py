"""Each page of a TIFF that has several is an image of its own, which goes by a name such as `scan.tif#2`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from glyphsmith.document.given import page_of
from glyphsmith.document.multipage import count_pages
from glyphsmith.document.page import Page, Region

# An image file's own name ends with its suffix, so it never matches.
_PAGED = re.compile(r"(.*)#([0-9]+)", re.S)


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
