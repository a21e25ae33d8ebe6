"""A file as pages: a PDF, a TIFF, or any other image as its only page. One page is in memory at a time."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from PIL import ExifTags, Image, ImageFile

from glyphsmith.core.files import head_of
from glyphsmith.core.machine import PDF_EXTRA
from glyphsmith.core.messages import ImageError, ImageSizeError, NotAnImageError
from glyphsmith.document.given import GivenImage, page_of
from glyphsmith.document.page import Page
from glyphsmith.media.image_formats import MOST_PAGES, is_heic, is_pdf, open_header, page_frames
from glyphsmith.media.loading import MOST_PIXELS, Box, Scan, load_grey_or_rgb

if TYPE_CHECKING:
    from glyphsmith.media.pdf import PdfPages
    from glyphsmith.media.pdf_text import PageText

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A4 at 300 dots an inch.
_USUAL_PIXELS = 8_700_000


class Document(ExitStack):
    """Raises `ImageError`, here and for each page. What is left of a TIFF that is cut short is one bad page.

    `page_pixels` is about what its largest page takes, and is known before any is decoded.
    """

    def __init__(self, source: Path | bytes, most_pixels: int = MOST_PIXELS) -> None:
        super().__init__()
        self.source, self._most_pixels = source, most_pixels
        self._pdf: PdfPages | None = None
        self._tiff: ImageFile.ImageFile | None = None
        self.count, self._frames, self.page_pixels = 1, [0], _USUAL_PIXELS
        head = _head_of(source)
        self.is_pdf = is_pdf(head)
        try:
            if self.is_pdf:
                if not find_spec("pypdfium2"):
                    raise NotAnImageError(f"a PDF needs pypdfium2. {PDF_EXTRA}")
                from glyphsmith.media import pdf

                self._pdf = pdf.PdfPages(source)
                self.callback(self._pdf.close)
                self.count = self._pdf.count
            elif head.startswith(_TIFF_STARTS):
                self._open_tiff()
            elif head:
                # The loader says what is wrong with it.
                with suppress(Exception):
                    self.page_pixels = most_pixels if is_heic(head) else math.prod(open_header(self._file).size)
            if self.count > MOST_PAGES:
                raise ImageSizeError(f"the file has {self.count:,} pages, and may have {MOST_PAGES:,}. Split it.")
        except BaseException:
            self.close()
            raise
        self.is_one_image = self.count == 1 and not self.is_pdf

    def pages(self, name: str, box: Box | None = None) -> Iterator[Page]:
        """It closes the document."""
        with self:
            for number in range(1, self.count + 1):
                yield self.page(number, name, box)

    def page(self, number: int, name: str = "", box: Box | None = None) -> Page:
        """Decoded now, or else with an `error`."""
        shown, file = number if self.count > 1 else None, str(self.source) if isinstance(self.source, Path) else None
        try:
            return Page(name, GivenImage(self.scan(number), box, file), number=shown)
        except ImageError as error:
            # A new error, since this one's traceback would keep the page.
            return Page(name, number=shown, error=type(error)(str(error)))

    def scan(self, number: int) -> Scan:
        """From 1."""
        notes: list[str] = []
        if self._pdf:
            return self._pdf.scan(number, self._most_pixels)
        if self._tiff is None:
            return Scan(load_grey_or_rgb(self.source, self._most_pixels, note=notes.append), notes)
        if (frame := self._frames[number - 1]) < 0:
            raise ImageError("the file is damaged or cut short from this page on. Replace it with a whole copy.")
        if self._tiff.tell() == frame and not self._tiff.tile:
            # Pillow decodes a frame only once.
            self._tiff = Image.open(self._file, formats=["TIFF"])
        try:
            self._tiff.seek(frame)
            dpi = stated_dpi(self._tiff)
            return Scan(load_grey_or_rgb(self._tiff, self._most_pixels, note=notes.append), notes, dpi)
        finally:
            # It would keep the decoded page until the next.
            self._tiff.im = None  # type: ignore[assignment]

    def text(self, number: int, width: int, height: int) -> "PageText | None":
        """What a PDF's page holds, shown or hidden, in a picture of this size."""
        return self._pdf.text(number, width, height) if self._pdf else None

    @cached_property
    def _file(self) -> BinaryIO:
        source = self.source
        return io.BytesIO(source) if isinstance(source, bytes) else self.enter_context(source.open("rb"))

    def _open_tiff(self) -> None:
        frames: list[int] = []
        try:
            tiff = Image.open(self._file, formats=["TIFF"])
            for frame in page_frames(tiff):
                self.page_pixels = max(self.page_pixels if frames else 0, tiff.width * tiff.height)
                frames.append(frame)
        except ImageError:
            raise
        except Exception:  # Pillow raises many types on damaged data.
            # Without a whole page, the loader says what is wrong.
            if frames:
                frames.append(-1)
        if frames:
            self._tiff, self._frames, self.count = tiff, frames, len(frames)


def pages_of(files: Iterable[Path], box: Box | None = None) -> Iterator[Page]:
    """A file that cannot be opened is one page with an `error`."""
    for file in files:
        try:
            pages = Document(file).pages(str(file), box) if may_have_pages(file) else [page_of(file, box)]
        except ImageError as error:
            pages = [Page(str(file), error=error)]
        yield from pages


def count_pages(file: Path) -> int:
    """A file that cannot be opened counts as one bad page."""
    if may_have_pages(file):
        with suppress(ImageError), Document(file) as document:
            return document.count
    return 1


def may_have_pages(source: Path | bytes) -> bool:
    head = _head_of(source)
    return is_pdf(head) or head.startswith(_TIFF_STARTS)


def stated_dpi(image: Image.Image) -> tuple[float, float] | None:
    """Across and down the upright image. A ratio without a unit counts too."""
    # The loader says what is wrong with a damaged header.
    with suppress(Exception):
        across, down = map(float, image.info.get("dpi") or image.info["resolution"])
        return (down, across) if image.getexif().get(ExifTags.Base.Orientation, 1) > 4 else (across, down)
    return None


def _head_of(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    with suppress(OSError, ValueError):
        # What is read of a pipe is gone.
        return head_of(source) if source.is_file() else b""
    return b""
