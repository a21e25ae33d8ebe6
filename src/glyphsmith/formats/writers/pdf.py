"""A searchable PDF: the scan as it is, with hidden text on its words."""

import io
import math
import shutil
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pikepdf
from pikepdf import Name
from PIL import ExifTags, Image

from glyphsmith.core.messages import ImageError
from glyphsmith.core.page_formats import POINTS_PER_INCH
from glyphsmith.document.multipage import Document, stated_dpi
from glyphsmith.document.page import Page
from glyphsmith.formats.writers.text_layer import HiddenText, make_way
from glyphsmith.media.image_formats import as_image, open_image
from glyphsmith.media.loading import Pixels, read_file

# Cameras and screenshots state 72 or 96, whatever they show.
_DPI_OF_SCREENS = (72, 96)
_USUAL_DPI, _LEAST_DPI, _MOST_DPI = 300.0, 50, 4800
_LONGEST_SIDE = 14_400
# From EXIF's orientations that do not mirror to a page's clockwise turn.
_TURNS = {1: 0, 3: 180, 6: 90, 8: 270}


def write_pdf(file: BinaryIO, readings: Iterable[Page | None], document: Document) -> None:
    """A PDF that lacks no word is copied. Raises `ImageError`."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            source = document.source if document.is_pdf else _scans_as_pdf(document, Path(scratch))
            with _opened(source) as original, pikepdf.open(original) as pdf:
                if len(pdf.pages) != document.count:
                    raise pikepdf.PdfError("its list of pages is not whole")
                if not _add_text(pdf, readings, document):
                    original.seek(0)
                    shutil.copyfileobj(original, file)
                elif _is_signed(pdf):
                    raise ImageError(
                        "the PDF is signed, and adding text to it would break the signature. Save its text in another "
                        "format, or give an unsigned copy. `qpdf --remove-restrictions` makes one."
                    )
                else:
                    pdf.save(file, encryption=pdf.is_encrypted, fix_metadata_version=False)
        except pikepdf.PdfError as error:
            raise ImageError(f"the PDF is damaged ({error}). Replace it with a whole copy.") from error


def _opened(source: Path | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _add_text(pdf: pikepdf.Pdf, readings: Iterable[Page | None], document: Document) -> bool:
    """False if there was none to add."""
    hidden, has_added = HiddenText(pdf), False
    for number, (page, read) in enumerate(zip(pdf.pages, readings, strict=True), 1):
        if read and read.regions and (held := document.text(number, read.width, read.height)):
            read = make_way(pdf, page, held, read)
        if read and any(line.children for line in read.lines):
            hidden.add(page, read)
            has_added = True
    if has_added:
        hidden.complete()
    return has_added


def _is_signed(pdf: pikepdf.Pdf) -> bool:
    values = [field.value for field in pdf.acroform.fields] if pdf.acroform.exists else []
    return "/Perms" in pdf.Root or any(isinstance(own, pikepdf.Dictionary) and "/ByteRange" in own for own in values)


def _scans_as_pdf(document: Document, scratch: Path) -> Path:
    """By way of a file for each page, so that only one is in memory."""
    pages = [scratch / f"{number}.pdf" for number in range(1, document.count + 1)]
    for number, path in enumerate(pages, 1):
        with pikepdf.new() as pdf:
            try:
                _add_scan(pdf, document, number)
            except ImageError:
                # It was named when it was to be read. A blank page keeps the numbers of the others.
                pdf.add_blank_page()
            pdf.save(path)
    whole = scratch / "scans.pdf"
    job = {"empty": "", "pages": [{"file": str(path)} for path in pages], "outputFile": str(whole)}
    pikepdf.Job(job).run()
    return whole


def _add_scan(pdf: pikepdf.Pdf, document: Document, number: int) -> None:
    """A JPEG goes in as it is, and any other image without loss."""
    scan, turn, image = document.scan(number), 0, None
    dpi = scan.dpi
    if document.is_one_image:
        content = document.source if isinstance(document.source, bytes) else read_file(document.source)
        stored = open_image(content)
        dpi, orientation = dpi or stated_dpi(stored), stored.getexif().get(ExifTags.Base.Orientation, 1)
        if stored.format in ("JPEG", "MPO") and stored.mode in ("L", "RGB") and orientation in _TURNS:
            image, turn = _image(pdf, content, Name.DCTDecode, stored, 8), _TURNS[orientation]
    if image is None:
        image = _lossless(pdf, scan.pixels)
    # The page is turned as a whole, after it is measured.
    across, down = _true_dpi(dpi)[:: -1 if turn % 180 else 1]
    size = POINTS_PER_INCH * np.array([int(image.Width) / across, int(image.Height) / down])
    width, height = (size * min(1, _LONGEST_SIDE / size.max()) * max(1, 4 / size.min())).clip(4, _LONGEST_SIDE).tolist()
    page = pdf.add_blank_page(page_size=(width, height))
    page.Resources = pikepdf.Dictionary(XObject=pikepdf.Dictionary(Scan=image))
    page.Contents = pdf.make_stream(f"q {width:.6f} 0 0 {height:.6f} 0 0 cm /Scan Do Q".encode())
    page.Rotate = turn


def _true_dpi(stated: tuple[float, float] | None) -> tuple[float, float]:
    """Where the stated ones are not to be believed, their ratio still is."""
    if not (stated and all(0 < side < math.inf for side in stated)):
        return _USUAL_DPI, _USUAL_DPI
    finest = max(stated)
    if _LEAST_DPI <= finest <= _MOST_DPI and not all(round(side) in _DPI_OF_SCREENS for side in stated):
        return stated
    return _USUAL_DPI * stated[0] / finest, _USUAL_DPI * stated[1] / finest


def _lossless(pdf: pikepdf.Pdf, pixels: Pixels) -> pikepdf.Object:
    image = as_image(pixels)
    if image.mode == "L" and not any(image.histogram()[1:255]):
        bits = np.packbits(pixels[:, :, 0] > 0, axis=1)
        return _image(pdf, zlib.compress(bits.tobytes()), Name.FlateDecode, image, 1)
    # Each pixel's difference from the one before packs far better.
    differences = np.diff(pixels, axis=1, prepend=np.uint8(0))
    stream = _image(pdf, zlib.compress(differences.tobytes(), 3), Name.FlateDecode, image, 8)
    stream.DecodeParms = pikepdf.Dictionary(Predictor=2, Colors=pixels.shape[2], Columns=image.width)
    return stream


def _image(pdf: pikepdf.Pdf, content: bytes, coding: Name, image: Image.Image, bits: int) -> pikepdf.Object:
    return pdf.make_stream(
        content,
        Filter=coding,
        Type=Name.XObject,
        Subtype=Name.Image,
        Width=image.width,
        Height=image.height,
        ColorSpace=Name.DeviceGray if image.mode == "L" else Name.DeviceRGB,
        BitsPerComponent=bits,
    )
