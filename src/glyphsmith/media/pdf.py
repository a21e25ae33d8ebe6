"""Drawing the pages of a PDF as a viewer shows them, each as sharp as its scan."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2
from pypdfium2 import raw

from glyphsmith.core.messages import ImageError, ImageSizeError
from glyphsmith.core.page_formats import POINTS_PER_INCH
from glyphsmith.media.loading import Pixels, Scan
from glyphsmith.media.pdf_text import PageText, paints, text_of

# In pixels for a point.
_USUAL_SCALE, _FINE_SCALE = 200 / POINTS_PER_INCH, 300 / POINTS_PER_INCH
# The root of an image's pixels: one that is too small to be a scan, and A4 at nearly 200 dots an inch.
_COARSE_SIZE, _USUAL_SIZE = 600, 1900
# A4 at about 500 dots an inch. A finer scan is drawn smaller.
_MOST_DRAWN_PIXELS = 24_000_000
# PDFium keeps what it has parsed until the file is closed.
_PAGES_FOR_AN_OPENING = 8
# PDFium may be called by only one thread at a time, even for different files.
_LOCK = threading.RLock()
# Its warnings advise programmers, as on how to build it for XFA forms.
logging.getLogger("pypdfium2").addHandler(logging.NullHandler())


class PdfPages:
    """Raises `ImageError`."""

    def __init__(self, source: Path | bytes) -> None:
        self._source, self._pages_left = source, _PAGES_FOR_AN_OPENING
        with _LOCK:
            self._document = self._opened()
            self.count = len(self._document)

    def close(self) -> None:
        with _LOCK:
            self._document.close()

    def scan(self, number: int, most_pixels: int) -> Scan:
        """With those of its own words that need no model."""
        with self._page(number) as (page, _):
            objects = list(page.get_objects())
            images = [own for own in objects if own.type == raw.FPDF_PAGEOBJ_IMAGE]
            has_text = any(own.type == raw.FPDF_PAGEOBJ_TEXT and paints(own) for own in objects)
            is_only_images = not (has_text or any(own.type == raw.FPDF_PAGEOBJ_PATH for own in objects))
            area = max(1.0, math.prod(page.get_size()))
            scale = _scale_for(images, is_only_images and not raw.FPDFPage_GetAnnotCount(page), area, most_pixels)
            draw = partial(_drawn, page, min(scale, math.sqrt(min(most_pixels, _MOST_DRAWN_PIXELS) / area)))
            pixels = rest = draw()
            words = []
            if has_text:
                text, without = text_of(page, (pixels.shape[1], pixels.shape[0]), draw, pixels)
                if without is not None:
                    words, rest = [word for word in text.words if word.is_read], without
            # PDFium leaves out an image that it cannot decode, and says nothing.
            if rest.min() == 255:
                for image in images:
                    image.get_bitmap()
            return Scan(pixels, [], words=words, without_words=rest)

    def text(self, number: int, width: int, height: int) -> PageText:
        """All that the page holds, in a picture of this size. Its `total` leaves out the text of form fields."""
        with self._page(number) as (page, count):
            # A picture from elsewhere may be a pixel off.
            scale = max(width / page.get_width(), height / page.get_height())
            text, _ = text_of(page, (width, height), lambda: _drawn(page, scale)[:height, :width], None)
            return text._replace(total=count)

    @contextmanager
    def _page(self, number: int) -> Iterator[tuple[Any, int]]:
        """With its fields and notes made part of it, and the number of text objects that it had without them."""
        with _LOCK, ExitStack() as opened:
            if not self._pages_left:
                self._document, used = self._opened(), self._document
                self._pages_left = _PAGES_FOR_AN_OPENING
                used.close()
            self._pages_left -= 1
            try:
                page = opened.enter_context(closing(self._document[number - 1]))
                count = len(list(page.get_objects([raw.FPDF_PAGEOBJ_TEXT])))
                yield self._flattened(page, number - 1, opened) if _may_have_typed_text(page) else page, count
            except (pypdfium2.PdfiumError, ValueError, ZeroDivisionError) as error:
                raise ImageError(f"the page is damaged ({error}). Replace the file with a whole copy.") from error

    def _flattened(self, page: Any, index: int, opened: ExitStack) -> Any:
        """In memory only, so the file is opened anew for the next page."""
        self._pages_left, before = 0, _contents_of(page)
        copy = opened.enter_context(closing(pypdfium2.PdfDocument.new()))
        copy.import_pages(self._document, [index])
        # Flattening drops what a page inherits. A copy has that as its own, but shows the layers that are turned off.
        for document, at in ((self._document, index), (copy, 0)):
            with closing(document[at]) as plain:
                box = plain.get_bbox()
                plain.set_mediabox(*box)
                plain.set_cropbox(*box)
                raw.FPDFPage_Flatten(plain, raw.FLAT_NORMALDISPLAY)
            page = opened.enter_context(closing(document[at]))
            if _contents_of(page)[: len(before)] == before:
                break
        return page

    def _opened(self) -> Any:
        try:
            document = pypdfium2.PdfDocument(self._source)
            # It gives a look to the fields that have only a value.
            document.init_forms()
            return document
        except pypdfium2.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise ImageError(
                    "the PDF is encrypted, and needs a password. Save a copy without one, as `qpdf --decrypt` does."
                ) from None
            raise ImageError(
                "the PDF is damaged or cut short, or has no pages. Replace it with a whole copy."
            ) from None
        except OSError as error:
            raise ImageError(f"the file cannot be opened ({error}). Check its name and permissions.") from error


def _contents_of(page: Any) -> list[tuple[int, Any]]:
    return [(own.type, own.get_bounds()) for own in page.get_objects()]


def _may_have_typed_text(page: Any) -> bool:
    """In its annotations, which this also makes ready for flattening."""
    has_text = False
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        has_text |= kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
        # Flattening would show these.
        if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_NOVIEW:
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    return has_text


def _drawn(page: Any, scale: float) -> Pixels:
    # The size in pixels is rounded up, and one pixel too many would blur the whole scan.
    with closing(page.render(scale * (1 - 1e-5), rev_byteorder=True, may_draw_forms=False)) as bitmap:
        return np.array(bitmap.to_numpy()[:, :, :3])


def _scale_for(images: list[Any], is_only_images: bool, area: float, most_pixels: int) -> float:
    """That of the finest image. A coarse one may be only the background of something sharper."""
    large, small = [0.0], []
    for image in images:
        (width, height), matrix, form = image.get_px_size(), image.get_matrix(), image.container
        if width * height > most_pixels:
            raise ImageSizeError(
                f"the page has an image of {width}x{height}, and may have {most_pixels:,} pixels. Scan it smaller."
            )
        while form is not None:
            matrix, form = matrix.multiply(form.get_matrix()), form.container
        if not (covered := abs(matrix.a * matrix.d - matrix.b * matrix.c)):
            continue
        # A fax is finer across than down.
        scale = max(width / math.hypot(matrix.a, matrix.b), height / math.hypot(matrix.c, matrix.d))
        if covered <= area / 2:
            small.append(min(scale, _FINE_SCALE))
        elif scale * math.sqrt(area) < _USUAL_SIZE and _has_mask(image):
            large.append(max(scale, _FINE_SCALE))
        else:
            large.append(scale)
    is_sharp = max(large) * math.sqrt(area) > (_COARSE_SIZE if is_only_images else _USUAL_SIZE)
    return max(*large, *small, 0 if is_sharp else _USUAL_SCALE)


def _has_mask(image: Any) -> bool:
    """A compact scan paints coarse colours through a fine mask, whose size PDFium does not tell."""
    matrix = image.get_matrix()
    image.set_matrix(pypdfium2.PdfMatrix(256, 0, 0, 256, 0, 0))
    try:
        return bool(image.get_bitmap(render=True, scale_to_original=False).to_numpy()[1:-1, 1:-1, 3].min() < 255)
    finally:
        image.set_matrix(matrix)
