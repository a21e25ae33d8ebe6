"""Files as a stream of pages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import ImageError
from glyphsmith.media.documents import Document, Scan, may_have_pages
from glyphsmith.media.loading import Box
from glyphsmith.reading.crop import Picture


@dataclass(frozen=True)
class Sheet:
    """`page` is set in a file of several. A plain image has no `scan` yet, and is decoded by whoever reads it."""

    file: Path
    page: int | None = None
    scan: Scan | ImageError | None = None

    def for_reader(self, box: Box | None) -> Path | Picture | ImageError:
        if not isinstance(self.scan, Scan):
            return self.scan or self.file
        try:
            return Picture.of(self.scan.pixels, box, self.scan.notes)
        except ImageError as error:
            return error


def page_name(file: Path, page: int | None) -> str:
    return f"{file}#{page}" if page else str(file)


def sheets_of(files: Iterable[Path]) -> Iterator[Sheet]:
    for file in files:
        if not may_have_pages(file):
            yield Sheet(file)
            continue
        try:
            document = Document(file)
        except ImageError as error:
            yield Sheet(file, None, error)
            continue
        with document:
            for number in range(1, document.count + 1):
                yield Sheet(file, number if document.count > 1 else None, scan_or_error(document, number))


def pictures_of(document: Document) -> Iterator[Picture | ImageError]:
    """It closes the document."""
    with document:
        for number in range(1, document.count + 1):
            scan = scan_or_error(document, number)
            yield Picture.of(scan.pixels, None, scan.notes) if isinstance(scan, Scan) else scan


def scan_or_error(document: Document, number: int) -> Scan | ImageError:
    try:
        return document.scan(number)
    except ImageError as error:
        # A new error, since this one's traceback would keep the page.
        return type(error)(str(error))


def count_pages(file: Path) -> int:
    """A file that cannot be opened counts as one bad page."""
    try:
        with Document(file) as document:
            return document.count
    except ImageError:
        return 1
