"""Pages that have been read, as text, ALTO, PAGE, hOCR or a searchable PDF."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import BinaryIO

from glyphsmith.core.files import as_bytes
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.multipage import Document
from glyphsmith.document.page import Page
from glyphsmith.formats.writers.markup import alto_of, page_xml_of, write_hocr

SUFFIXES = {"text": ".txt", "alto": ".xml", "page": ".xml", "transkribus": ".xml", "hocr": ".hocr", "pdf": ".pdf"}
# PAGE can hold only one page, and the tools that take ALTO expect no more.
FOR_ONE_PAGE: dict[str, Callable[[Page, str], bytes]] = {
    "alto": alto_of,
    "page": page_xml_of,
    "transkribus": partial(page_xml_of, year=2013),
}


def write_pages(
    file: BinaryIO, to: PageFormat, pages: Iterable[Page | None], document: Document, image_name: str
) -> None:
    """Their regions are blocks, of lines, of words. A page that could not be read has None, and keeps its place."""
    if to == "text":
        for number, page in enumerate(pages):
            if number:
                file.write(b"\f")
            if page:
                file.write(as_bytes("".join(f"{line.text}\n" for line in page.lines)))
    elif to == "hocr":
        write_hocr(file, pages, image_name)
    elif to == "pdf":
        from glyphsmith.formats.writers.pdf import write_pdf

        write_pdf(file, pages, document)
    else:
        (only,) = filter(None, pages)
        file.write(FOR_ONE_PAGE[to](only, image_name))
