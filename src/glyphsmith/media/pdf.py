"""Drawing the pages of a PDF, each at the resolution of its scan."""

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np

from glyphsmith.core.errors import ImageError, ImageSizeError, NotAnImageError
from glyphsmith.core.machine import PDF_EXTRA
from glyphsmith.media.loading import Pixels

POINTS_PER_INCH = 72
_USUAL_DPI, _COARSE_SIZE = 200, 600
# A4 at about 500 dots an inch. A finer scan is drawn smaller.
_MOST_DRAWN_PIXELS = 24_000_000
# PDFium keeps what it has parsed until the file is closed.
_PAGES_FOR_AN_OPENING = 8
# PDFium may be called by only one thread at a time, even for different files.
_LOCK = threading.RLock()


class PdfPages:
    """Raises `ImageError`."""

    def __init__(self, source: Path | bytes) -> None:
        try:
            import pypdfium2
        except ImportError:
            raise NotAnImageError(f"a PDF needs pypdfium2. {PDF_EXTRA}") from None
        self._pdfium, self._source, self._drawn = pypdfium2, source, 0
        with _LOCK:
            self._document = self._opened()
            self.count = len(self._document)

    def close(self) -> None:
        with _LOCK:
            self._document.close()

    def draw(self, number: int, most_pixels: int) -> Pixels:
        with _LOCK:
            self._drawn += 1
            if not self._drawn % _PAGES_FOR_AN_OPENING:
                self._document, used = self._opened(), self._document
                used.close()
            try:
                page = self._document[number - 1]
                try:
                    return self._pixels(page, most_pixels)
                finally:
                    page.close()
            except (self._pdfium.PdfiumError, ValueError) as error:
                raise ImageError(f"the page is damaged ({error}). Replace the file with a whole copy.") from error

    def _opened(self) -> Any:
        try:
            return self._pdfium.PdfDocument(self._source)
        except self._pdfium.PdfiumError as error:
            if error.err_code in (self._pdfium.raw.FPDF_ERR_PASSWORD, self._pdfium.raw.FPDF_ERR_SECURITY):
                raise ImageError(
                    "the PDF is encrypted, and needs a password. Save a copy without one, as `qpdf --decrypt` does."
                ) from None
            raise ImageError(
                "the PDF is damaged or cut short, or has no pages. Replace it with a whole copy."
            ) from None
        except OSError as error:
            raise ImageError(f"the file cannot be opened ({error}). Check its name and permissions.") from error

    def _pixels(self, page: Any, most_pixels: int) -> Pixels:
        area = max(1.0, math.prod(page.get_size()))
        images = list(page.get_objects([self._pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        scale = self._scale_of_scan(images, area, most_pixels) or _USUAL_DPI / POINTS_PER_INCH
        # The size in pixels is rounded up, and one pixel too many would blur the whole scan.
        scale = min(scale, math.sqrt(min(most_pixels, _MOST_DRAWN_PIXELS) / area)) * (1 - 1e-5)
        bitmap = page.render(scale, rev_byteorder=True)
        try:
            pixels: Pixels = np.array(bitmap.to_numpy()[:, :, :3])
        finally:
            bitmap.close()
        # PDFium leaves out an image that it cannot decode, and says nothing.
        if pixels.min() == 255:
            for image in images:
                image.get_bitmap().close()
        return pixels

    def _scale_of_scan(self, images: list[Any], area: float, most_pixels: int) -> float | None:
        """In pixels for a point: that of the finest image that covers much of the page."""
        scales = []
        for image in images:
            (width, height), matrix, form = image.get_px_size(), image.get_matrix(), image.container
            if width * height > most_pixels:
                raise ImageSizeError(
                    f"the page has an image of {width}x{height}, and may have {most_pixels:,} pixels. Scan it smaller."
                )
            while form is not None:
                matrix, form = matrix.multiply(form.get_matrix()), form.container
            if (covered := abs(matrix.a * matrix.d - matrix.b * matrix.c)) > area / 2:
                scales.append(math.sqrt(width * height / covered))
        # A coarse picture may be only the background of sharp text.
        return max(scales) if scales and max(scales) * math.sqrt(area) > _COARSE_SIZE else None
