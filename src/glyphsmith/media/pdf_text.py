"""The text that a PDF's page holds, and how much of it a viewer shows.

Text is hidden in many ways: by its mode, its font or its colour, or behind a scan. So the page is drawn with its text
and without, and a character is shown if that changes its pixels.
"""

import ctypes
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np
from pypdfium2 import raw

from glyphsmith.media.loading import Pixels
from glyphsmith.media.pdf_words import Glyph, PdfWord, glyphs_of, words_of

_LEAST_CHANGE = 8
# Against the page's usual font size.
_LARGE = 2


class PageText(NamedTuple):
    """Of its `total` of text objects, the `hidden` ones change no pixel, and the `blank` ones hold only spaces."""

    words: list[PdfWord]
    total: int
    hidden: set[int]
    blank: set[int]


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
    glyphs = list(glyphs_of(page, objects, size))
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
        for word in words_of([glyph for glyph, _ in run if glyph], bool(is_read))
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


def _large_among(glyphs: Sequence[Glyph | None]) -> set[int]:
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


def _has_changed(changes: np.ndarray, glyph: Glyph) -> bool:
    left, top = (max(0, math.floor(least)) for least in glyph.corners.min(axis=0))
    right, bottom = (max(0, math.ceil(most)) for most in glyph.corners.max(axis=0))
    return bool(changes[top:bottom, left:right].max(initial=0) >= _LEAST_CHANGE)
