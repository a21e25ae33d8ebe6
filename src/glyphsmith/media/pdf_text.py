"""The text that a PDF's page holds, and how much of it a viewer shows.

Text is hidden in many ways: by its mode, its font or its colour, or behind a scan. So the page is drawn with its text
and without, and a character is shown if that changes its pixels.
"""

import ctypes
import math
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np
import pypdfium2
from pypdfium2 import raw

from glyphsmith.core.layout import ASCENT
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Affine, Points, Rectangle, inverted, transformed

_LEAST_CHANGE = 8
# Against the page's usual font size.
_LARGE = 2


class PdfWord(NamedTuple):
    """Its `text` runs from left to right. `objects` are its text objects, numbered in the order of the page's content.

    It `is_legible` if its font says which characters it has, and `is_read` if it is shown too, and so needs no model.
    """

    text: str
    rectangle: Rectangle
    objects: frozenset[int]
    is_legible: bool
    is_read: bool


class PageText(NamedTuple):
    """Of its `total` of text objects, the `hidden` ones change no pixel, and the `blank` ones hold only spaces."""

    words: list[PdfWord]
    total: int
    hidden: set[int]
    blank: set[int]


class _Glyph(NamedTuple):
    """In pixels. `run` is as long as the font is large, and points along the baseline."""

    text: str
    object: int
    is_legible: bool
    corners: Points
    origin: Points
    run: Points


def paints(text_object: Any) -> bool:
    return (
        bool(raw.FPDFTextObj_GetTextRenderMode(text_object) != raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        and _opacity(text_object) > 0
    )


def _opacity(text_object: Any) -> int:
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    if raw.FPDFTextObj_GetTextRenderMode(text_object) == raw.FPDF_TEXTRENDERMODE_FILL:
        raw.FPDFPageObj_GetFillColor(text_object, red, green, blue, alpha)
    return alpha.value


def text_of(
    page: Any, size: tuple[int, int], draw: Callable[[], Pixels], drawn: Pixels | None
) -> tuple[PageText, Pixels | None]:
    """With a picture of the page without the words that are read, if there are any. `drawn` is one with them."""
    objects = list(page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    glyphs = list(_glyphs(page, objects, size))
    painting = {at for at, own in enumerate(objects) if paints(own)}
    shown, rest = [False] * len(glyphs), None
    if painting:
        before, gone = draw() if drawn is None else drawn, set[int]()
        # A watermark across hidden text would make that seem shown, so large text is taken away first.
        large = _large_among(glyphs) & painting
        for group in filter(None, (large, painting - large)):
            gone |= group
            rest = _without([objects[at] for at in gone], draw)
            changes, before = cv2.absdiff(before, rest), rest
            for at, glyph in enumerate(glyphs):
                if glyph and glyph.object in group:
                    shown[at] = _has_changed(changes, glyph)
    shares, garbled = defaultdict(list), set()
    for glyph, is_shown in zip(glyphs, shown, strict=True):
        if glyph:
            shares[glyph.object].append(is_shown)
            if not glyph.is_legible:
                garbled.add(glyph.object)
    # A stamp across hidden text changes the pixels of some of its characters.
    read = {at for at, own in shares.items() if 2 * sum(own) > len(own)} - garbled
    left_to_model = {at for at, own in shares.items() if any(own)} - read
    if read and left_to_model:
        rest = _without([objects[at] for at in painting - left_to_model], draw)
    states = (glyph and (is_shown and glyph.object in read) for glyph, is_shown in zip(glyphs, shown, strict=True))
    words = [
        _word([glyph for glyph, _ in run if glyph], bool(is_read))
        for is_read, run in groupby(zip(glyphs, states, strict=True), lambda pair: pair[1])
        if is_read is not None
    ]
    # Text that clips shows whatever is drawn through it.
    plain = {
        at
        for at, own in enumerate(objects)
        if raw.FPDFTextObj_GetTextRenderMode(own) < raw.FPDF_TEXTRENDERMODE_FILL_CLIP
    }
    hidden = {at for at in plain if at in shares and not any(shares[at])}
    blank = {at for at in plain - shares.keys() if at not in painting or _is_empty(objects[at])}
    return PageText(words, len(objects), hidden, blank), rest if read else None


def _large_among(glyphs: Sequence[_Glyph | None]) -> set[int]:
    sizes = [(glyph.object, math.hypot(*glyph.run)) for glyph in glyphs if glyph]
    usual = statistics.median([size for _, size in sizes] or [0])
    return {number for number, size in sizes if size > _LARGE * usual}


def _without(objects: Sequence[Any], draw: Callable[[], Pixels]) -> Pixels:
    for own in objects:
        raw.FPDFPageObj_SetIsActive(own, False)
    pixels = draw()
    for own in objects:
        raw.FPDFPageObj_SetIsActive(own, True)
    return pixels


def _is_empty(text_object: Any) -> bool:
    left, bottom, right, top = text_object.get_bounds()
    return bool(left == right or bottom == top)


def _has_changed(changes: np.ndarray, glyph: _Glyph) -> bool:
    left, top = (max(0, math.floor(least)) for least in glyph.corners.min(axis=0))
    right, bottom = (max(0, math.ceil(most)) for most in glyph.corners.max(axis=0))
    return bool(changes[top:bottom, left:right].max(initial=0) >= _LEAST_CHANGE)


def _glyphs(page: Any, objects: Sequence[Any], size: tuple[int, int]) -> Iterator[_Glyph | None]:
    """With None between words."""
    numbers = {ctypes.addressof(own.raw.contents): at for at, own in enumerate(objects)}
    text, to_pixels = page.get_textpage(), _to_pixels(page, size)
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    for at in range(text.count_chars()):
        code, own = raw.FPDFText_GetUnicode(text, at), raw.FPDFText_GetTextObject(text, at)
        is_mapped = not raw.FPDFText_HasUnicodeMapError(text, at) and code <= 0x10FFFF
        # PDFium marks a hyphen at the end of a line, and joins the next line to it.
        ends_line = raw.FPDFText_IsHyphen(text, at) == 1
        char = "-" if ends_line or code == ord("\N{SOFT HYPHEN}") else chr(code if is_mapped else 0xFFFD)
        if char.isspace() or not own or (number := numbers.get(ctypes.addressof(own.contents))) is None:
            yield None
            continue
        left, bottom, right, top = text.get_charbox(at)
        raw.FPDFText_GetCharOrigin(text, at, x, y)
        raw.FPDFText_GetMatrix(text, at, matrix)
        across = math.hypot(matrix.a, matrix.b) or 1
        scale = raw.FPDFText_GetFontSize(text, at) * abs(matrix.a * matrix.d - matrix.b * matrix.c) / across**2
        ahead = x.value + scale * matrix.a, y.value + scale * matrix.b
        corners = (left, bottom), (left, top), (right, top), (right, bottom)
        points = transformed(np.array([*corners, (x.value, y.value), ahead]), to_pixels)
        is_legible = char != "\N{REPLACEMENT CHARACTER}" and unicodedata.category(char) not in ("Cc", "Co")
        if np.isfinite(points).all():
            yield _Glyph(char, number, is_legible, points[:4], points[4], points[5] - points[4])
        if ends_line:
            yield None
    text.close()


def _to_pixels(page: Any, size: tuple[int, int]) -> Affine:
    converter, (width, height) = pypdfium2.PdfPosConv(page, (0, 0, *size, 0)), size
    start, right, bottom = (np.array(converter.to_page(*corner)) for corner in ((0, 0), (width, 0), (0, height)))
    return inverted(np.column_stack([(right - start) / width, (bottom - start) / height, start]))


def _word(glyphs: list[_Glyph], is_read: bool) -> PdfWord:
    largest = max(glyphs, key=lambda glyph: math.hypot(*glyph.run))
    frame = Rectangle(largest.origin[0], largest.origin[1], 1, 1, math.atan2(largest.run[1], largest.run[0]))
    along, below = frame.local(np.array([glyph.corners for glyph in glyphs])).T
    # Some fonts have a size of 1, and large glyphs.
    size = max(math.hypot(*largest.run), float(np.ptp(below)) / 2, 1)
    x, y = largest.origin + np.array([(along.min() + along.max()) / 2, (0.5 - ASCENT) * size]) @ frame.axes()
    chars = [glyph.text for glyph in glyphs]
    if any(unicodedata.bidirectional(char) in ("R", "AL") for char in chars):
        # PDFium has turned such letters round. A mark, or a ligature's second letter, goes left of the one before.
        places = along.mean(axis=0)
        for at in range(1, len(chars)):
            if unicodedata.combining(chars[at]):
                places[at] = places[at - 1]
        chars = [chars[at] for at in sorted(range(len(chars)), key=lambda at: (places[at], -at))]
    return PdfWord(
        "".join(chars).encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
        Rectangle(float(x), float(y), max(1, float(np.ptp(along))), size, frame.angle),
        frozenset(glyph.object for glyph in glyphs),
        all(glyph.is_legible for glyph in glyphs),
        is_read,
    )
