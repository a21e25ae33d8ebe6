"""Files as a stream of pages."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from glyphsmith.core.errors import ImageError
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.documents import Document, may_have_pages
from glyphsmith.media.loading import Box, Pixels, Scan
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.crop import Picture
from glyphsmith.pipeline.layout.own_text import View


@dataclass(frozen=True, slots=True)
class ScanPicture(Picture):
    """A page of a PDF or a TIFF, which says more of itself than its pixels do."""

    scan: Scan

    @classmethod
    def of_scan(cls, scan: Scan, box: Box | None = None) -> Self:
        """Raises `ImageError`."""
        cut = scan.cut(box) if box else scan
        return cls(cut.pixels, box[:2] if box else (0, 0), scan.notes, cut)

    def reading(self, read: Callable[[Pixels], Reading], spec: ModelSpec, options: ReadOptions) -> Reading:
        view = View(self.scan, spec)
        reading = Reading("", 1.0) if view.pixels is None else read(view.pixels)
        found = [(Rectangle.of(region.points), view.unstretched(region)) for region in reading.regions]
        own = [line.as_region(options.characters) for line in view.lines]
        regions = tuple(region for _, region in view.merged(found, own))
        confidence = 1.0 if own and len(regions) == len(own) else reading.confidence
        return replace(reading, text="\n".join(one.text for one in regions), confidence=confidence, regions=regions)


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
            return ScanPicture.of_scan(self.scan, box)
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
            yield ScanPicture.of_scan(scan) if isinstance(scan, Scan) else scan


def scan_or_error(document: Document, number: int) -> Scan | ImageError:
    try:
        return document.scan(number)
    except ImageError as error:
        # A new error, since this one's traceback would keep the page.
        return type(error)(str(error))


def count_pages(file: Path) -> int:
    """A file that cannot be opened counts as one bad page."""
    if not may_have_pages(file):
        return 1
    try:
        with Document(file) as document:
            return document.count
    except ImageError:
        return 1
