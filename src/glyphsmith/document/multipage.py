"""Files as a stream of pages: one for a plain image, and one for each page of a PDF or a TIFF."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from glyphsmith.core.errors import ImageError
from glyphsmith.document.given import GivenImage, page_of
from glyphsmith.document.page import Page
from glyphsmith.media.documents import Document, may_have_pages
from glyphsmith.media.loading import Box


def pages_of(files: Iterable[Path], box: Box | None = None) -> Iterator[Page]:
    """A file that cannot be opened is one page with an `error`."""
    for file in files:
        if not may_have_pages(file):
            yield page_of(file, box)
            continue
        try:
            document = Document(file)
        except ImageError as error:
            yield Page(str(file), error=error)
            continue
        yield from pages_in(document, str(file), box)


def pages_in(document: Document, name: str, box: Box | None = None) -> Iterator[Page]:
    """It closes the document."""
    with document:
        for number in range(1, document.count + 1):
            yield page_in(document, number, name, box)


def page_in(document: Document, number: int, name: str = "", box: Box | None = None) -> Page:
    """Decoded now, or else with an `error`."""
    shown = number if document.count > 1 else None
    try:
        file = str(document.source) if isinstance(document.source, Path) else None
        return Page(name, GivenImage(document.scan(number), box, file), number=shown)
    except ImageError as error:
        # A new error, since this one's traceback would keep the page.
        return Page(name, number=shown, error=type(error)(str(error)))


def count_pages(file: Path) -> int:
    """A file that cannot be opened counts as one bad page."""
    if not may_have_pages(file):
        return 1
    try:
        with Document(file) as document:
            return document.count
    except ImageError:
        return 1
