"""The text that a PDF's page holds: its characters and words with their places, and how much of it a viewer shows.

Text is hidden in many ways: by its mode, its font or its colour, or behind a scan. So the page is drawn with its text
and without, and a character is shown if that changes its pixels.
"""

import ctypes
import math
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
import pypdfium2
from pypdfium2 import raw

from glyphsmith.core.page_formats import ASCENT
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Affine, Points, Rectangle, inverted, transformed

_ARABIC_LETTERS = re.compile("[\u0621-\u064a\u0671-\u06d3]{2,}")
# What PDFium makes of Unicode's own usual ligatures: lam with an alef, and the word Allah.
_SPELLED_OUT = re.compile("\u0644[\u0622\u0623\u0625\u0627]|\u0627\u0644\u0644\u0647")
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
# In font sizes, between the ink of two characters.
_LEAST_SPACE = 0.28
# A drop capital is more than so many times as large as its text.
_INITIAL = 2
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
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    if (mode := raw.FPDFTextObj_GetTextRenderMode(text_object)) == raw.FPDF_TEXTRENDERMODE_FILL:
        raw.FPDFPageObj_GetFillColor(text_object, red, green, blue, alpha)
    return bool(mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE and alpha.value)


def text_of(
    page: Any, size: tuple[int, int], draw: Callable[[], Pixels], drawn: Pixels | None
) -> tuple[PageText, Pixels | None]:
    """With a picture of the page without the words that are read, if there are any. `drawn` is one with them."""
    objects = list(page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    glyphs = list(_glyphs_of(page, objects, size))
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
        word
        for is_read, run in groupby(zip(glyphs, states, strict=True), lambda pair: pair[1])
        if is_read is not None
        for word in _words_of([glyph for glyph, _ in run if glyph], bool(is_read))
    ]
    # Text that clips shows whatever is drawn through it.
    modes = map(raw.FPDFTextObj_GetTextRenderMode, objects)
    plain = {at for at, mode in enumerate(modes) if mode < raw.FPDF_TEXTRENDERMODE_FILL_CLIP}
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


def _glyphs_of(page: Any, objects: Sequence[Any], size: tuple[int, int]) -> Iterator[_Glyph | None]:
    """In a picture of this `size`, with None between words."""
    for place, same in groupby(_characters(page, objects, size), lambda glyph: glyph and glyph.corners.tobytes()):
        glyphs = list(same)
        yield from _of_ligature(list(filter(None, glyphs))) if place and len(glyphs) > 1 else glyphs


def _of_ligature(glyphs: list[_Glyph]) -> list[_Glyph]:
    """The characters that one shape stands for, in the order in which they are typed."""
    text = "".join(glyph.text for glyph in glyphs)
    # Some versions of Ghostscript mix up their bytes, and "fi" becomes two ideographs.
    if _IDEOGRAPH.search(text) and text.isalpha():
        return [glyph._replace(is_legible=False) for glyph in glyphs]
    # PDFium turns right-to-left text round letter by letter, and so reverses what the font says of a ligature.
    return glyphs[::-1] if _ARABIC_LETTERS.fullmatch(text) and not _SPELLED_OUT.fullmatch(text) else glyphs


def _characters(page: Any, objects: Sequence[Any], size: tuple[int, int]) -> Iterator[_Glyph | None]:
    numbers = {ctypes.addressof(own.raw.contents): at for at, own in enumerate(objects)}
    text, to_pixels = page.get_textpage(), _to_pixels(page, size)
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    # The size of the last character, and where PDFium has ended a line since.
    last_size, line_end = 0.0, None
    for at in range(text.count_chars()):
        code, own = raw.FPDFText_GetUnicode(text, at), raw.FPDFText_GetTextObject(text, at)
        is_mapped = not raw.FPDFText_HasUnicodeMapError(text, at) and code <= 0x10FFFF
        # PDFium marks a hyphen at the end of a line, and joins the next line to it.
        ends_line = raw.FPDFText_IsHyphen(text, at) == 1
        char = "-" if ends_line or code == ord("\N{SOFT HYPHEN}") else chr(code if is_mapped else 0xFFFD)
        raw.FPDFText_GetCharOrigin(text, at, x, y)
        if char in "\r\n" and raw.FPDFText_IsGenerated(text, at) == 1:
            line_end = complex(x.value, y.value)
            continue
        if char.isspace() or not own or (number := numbers.get(ctypes.addressof(own.contents))) is None:
            yield None
            continue
        left, bottom, right, top = text.get_charbox(at)
        raw.FPDFText_GetMatrix(text, at, matrix)
        across = math.hypot(matrix.a, matrix.b) or 1
        scale = raw.FPDFText_GetFontSize(text, at) * abs(matrix.a * matrix.d - matrix.b * matrix.c) / across**2
        run = complex(matrix.a, matrix.b) * scale
        # PDFium ends a line after a raised character, and joins a drop capital to the line that it stands on.
        is_initial = last_size > _INITIAL * abs(run)
        if is_initial or (line_end is not None and not _goes_on(complex(x.value, y.value) - line_end, run)):
            yield None
        last_size, line_end = abs(run), None
        corners = (left, bottom), (left, top), (right, top), (right, bottom)
        points = transformed(
            np.array([*corners, (x.value, y.value), (x.value + run.real, y.value + run.imag)]), to_pixels
        )
        is_legible = char != "\N{REPLACEMENT CHARACTER}" and unicodedata.category(char) not in ("Cc", "Co")
        if np.isfinite(points).all():
            yield _Glyph(char, number, is_legible, points[:4], points[4], points[5] - points[4])
        if ends_line:
            yield None
    text.close()


def _goes_on(step: complex, run: complex) -> bool:
    """Whether a `step` leads only a little up or down, in text that runs so."""
    return bool(run) and abs((step / run).real) < 0.05 and abs((step / run).imag) < 0.6


def _to_pixels(page: Any, size: tuple[int, int]) -> Affine:
    converter, (width, height) = pypdfium2.PdfPosConv(page, (0, 0, *size, 0)), size
    start, right, bottom = (np.array(converter.to_page(*corner)) for corner in ((0, 0), (width, 0), (0, height)))
    return inverted(np.column_stack([(right - start) / width, (bottom - start) / height, start]))


def _words_of(glyphs: list[_Glyph], is_read: bool) -> list[PdfWord]:
    """Of glyphs that have no space between them in PDFium's order."""
    is_turned, first, last = any(map(_runs_left, glyphs)), glyphs[0], glyphs[-1]
    has_sign = any(unicodedata.category(end.text).startswith("P") for end in (first, last))
    # PDFium turns right-to-left letters round, and with them a sign at the edge of a Latin word.
    if not (is_turned or (has_sign and (last.origin - first.origin) @ first.run < 0)):
        return [_word(glyphs, is_read)]
    frame, along = _measured(glyphs)
    places = along.mean(axis=0)
    for at in range(1, len(glyphs)):
        if _is_mark(glyphs[at]):
            places[at] = places[at - 1]
    # A mark, or a ligature's second letter, follows the one before in its word's direction.
    order = sorted(range(len(glyphs)), key=lambda at: (places[at], -at if is_turned else at))
    words = [[glyphs[order[0]]]]
    for left, right in pairwise(order):
        # In turning a line round, it can also carry off the space that parts its words from a number.
        is_apart = along[:, right].min() - along[:, left].max() > _LEAST_SPACE * frame.height
        if is_apart and _runs_left(glyphs[left]) != _runs_left(glyphs[right]) and not _is_mark(glyphs[right]):
            words.append([])
        words[-1].append(glyphs[right])
    return [_word(word, is_read) for word in words]


def _is_mark(glyph: _Glyph) -> bool:
    return bool(unicodedata.combining(glyph.text))


def _runs_left(glyph: _Glyph) -> bool:
    return unicodedata.bidirectional(glyph.text) in ("R", "AL")


def _measured(glyphs: list[_Glyph]) -> tuple[Rectangle, np.ndarray]:
    """A frame on their baseline that is as high as their font is large, and how far along it their corners lie."""
    largest = max(glyphs, key=lambda glyph: math.hypot(*glyph.run))
    frame = Rectangle(largest.origin[0], largest.origin[1], 1, 1, math.atan2(largest.run[1], largest.run[0]))
    along, below = frame.local(np.array([glyph.corners for glyph in glyphs])).T
    # Some fonts have a size of 1, and large glyphs.
    return frame._replace(height=max(math.hypot(*largest.run), float(np.ptp(below)) / 2, 1)), along


def _word(glyphs: list[_Glyph], is_read: bool) -> PdfWord:
    frame, along = _measured(glyphs)
    middle = np.array([(along.min() + along.max()) / 2, (0.5 - ASCENT) * frame.height])
    x, y = np.array(frame[:2]) + middle @ frame.axes()
    return PdfWord(
        "".join(glyph.text for glyph in glyphs).encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
        Rectangle(float(x), float(y), max(1, float(np.ptp(along))), frame.height, frame.angle),
        frozenset(glyph.object for glyph in glyphs),
        all(glyph.is_legible for glyph in glyphs),
        is_read,
    )
