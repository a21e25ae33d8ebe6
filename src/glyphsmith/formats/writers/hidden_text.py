"""A PDF's hidden text: where its words go, in a font that draws nothing and can stand for any character.

Viewers work out lines and columns for themselves, and take any tilt or change of size for a break. So words are
set level or upright, in the size of the page's other lines, and as near to one baseline as they allow.
"""

import io
import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Name

from glyphsmith.document.page import Page, Region
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.text.direction import to_visual

_FONT_NAME = "GlyphsmithHidden"
# In thousandths of the font's size.
_ADVANCE, _ASCENT, _DESCENT = 500, 800, -200
_INVISIBLE = 3
# A map of characters may list only so many in one block.
_BLOCK = 100
_MAP = """/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <FFFF> endcodespacerange
{}
endcmap CMapName currentdict /CMap defineresource pop end end
"""
# In font sizes: the least gap that viewers take for a space, and the most that they let a line's baseline vary.
_LEAST_GAP, _MOST_STEP = 0.2, 0.4
# Words are moved no further than it takes to level a line that rises by this many font sizes.
_MOST_LEVELLED = 1.3
# Of a line's ends, so that a narrow gutter still shows.
_INSET = 0.2
# How far the baseline lies below a word's middle, in font sizes.
_BELOW_MIDDLE = 0.3


class _SetWord(NamedTuple):
    """In the image's pixels. The text's baseline starts at `x` and `y`."""

    text: str
    x: float
    y: float
    length: float
    size: float
    angle: float


class HiddenText:
    """Each character gets a code when it first comes up, so the font is completed last."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf, self._codes = pdf, {" ": 1}
        self._font = pdf.make_indirect(
            pikepdf.Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=Name(f"/{_FONT_NAME}"))
        )

    def add(self, page: pikepdf.Page, read: Page) -> None:
        seen = pikepdf.Rectangle(page.cropbox) & pikepdf.Rectangle(page.mediabox)
        across, down = (seen.height, seen.width) if page.rotation % 180 else (seen.width, seen.height)
        # A fax's pixels are not square, and viewers measure the gaps between words on the page.
        stretch = down / across * read.width / read.height
        blocks = [block.moved(lambda x, y: (x, y * stretch)) for block in read.regions]
        read = replace(read, regions=blocks, height=round(read.height * stretch))
        shown = "\n".join(self._commands(word, read) for word in _set_words(read))
        form = self._pdf.make_stream(
            zlib.compress(f"BT {_INVISIBLE} Tr\n{shown}\nET".encode()),
            Filter=Name.FlateDecode,
            Type=Name.XObject,
            Subtype=Name.Form,
            BBox=[0, 0, read.width, read.height],
            Resources=pikepdf.Dictionary(Font=pikepdf.Dictionary(Hidden=self._font)),
        )
        form.Matrix = [across / read.width, 0, 0, down / read.height, 0, 0]
        # It comes first, so that it neither changes the page's content nor inherits a state that is left open there.
        placement = page.calc_form_xobject_placement(
            form, page.add_resource(form, Name.XObject), seen, allow_expand=True
        )
        page.contents_add(placement, prepend=True)

    def _commands(self, word: _SetWord, read: Page) -> str:
        text = to_visual(word.text, "rtl" if read.is_right_to_left else "ltr")
        codes = "".join(f"{self._codes.setdefault(char, len(self._codes) + 1):04X}" for char in text)
        stretch = 100 * word.length / (len(text) * word.size * _ADVANCE / 1000)
        # A PDF's y axis points up.
        cos, sin, y = math.cos(word.angle), -math.sin(word.angle), read.height - word.y
        place = f"/Hidden {word.size:.1f} Tf {cos:.4f} {sin:.4f} {-sin:.4f} {cos:.4f} {word.x:.1f} {y:.1f} Tm"
        # The space is narrow, so that it ends before the next word.
        return f"{place} {stretch:.2f} Tz <{codes}> Tj 20 Tz <0001> Tj"

    def complete(self) -> None:
        pdf = self._pdf
        pairs = [f"<{code:04X}> <{char.encode('utf-16-be', 'replace').hex()}>" for char, code in self._codes.items()]
        blocks = (pairs[at : at + _BLOCK] for at in range(0, len(pairs), _BLOCK))
        listed = "\n".join(f"{len(block)} beginbfchar\n" + "\n".join(block) + "\nendbfchar" for block in blocks)
        descriptor = pikepdf.Dictionary(
            Type=Name.FontDescriptor,
            FontName=self._font.BaseFont,
            # Of fixed pitch, and symbolic.
            Flags=5,
            FontBBox=[0, _DESCENT, _ADVANCE, _ASCENT],
            ItalicAngle=0,
            Ascent=_ASCENT,
            Descent=_DESCENT,
            CapHeight=_ASCENT,
            StemV=80,
            FontFile2=pdf.make_stream(program := _blank_font(), Length1=len(program)),
        )
        glyphs = pikepdf.Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=self._font.BaseFont,
            CIDSystemInfo=pikepdf.Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            DW=_ADVANCE,
            CIDToGIDMap=pdf.make_stream(b"\0\1" * (len(self._codes) + 1)),
        )
        self._font.Encoding, self._font.DescendantFonts = Name("/Identity-H"), [pdf.make_indirect(glyphs)]
        self._font.ToUnicode = pdf.make_stream(_MAP.format(listed).encode())


def _set_words(page: Page) -> Iterator[_SetWord]:
    """Right-to-left lines come from left to right, as their letters stand. Viewers put them back in order."""
    lines = [line for line in page.lines if line.children]
    if not lines:
        return
    height = float(np.median([Rectangle.of(line.children[0].points).height for line in lines]))
    size = float(np.clip(0.9 * (_pitch_of(page) or height), 0.6 * height, 1.2 * height))
    for line in lines:
        own = Rectangle.of(line.children[0].points).height
        yield from _set(line, size if 1 / 1.6 < own / height < 1.6 else 0.8 * own, len(lines) > 1)


def _pitch_of(page: Page) -> float:
    middles = ([np.mean(line.baseline, axis=0)[1] for line in block.children] for block in page.regions)
    drops = [below - above for block in middles for above, below in pairwise(block) if below > above + 2]
    return float(np.median(drops)) if drops else 0


def _set(line: Region, size: float, has_neighbours: bool) -> Iterator[_SetWord]:
    boxes = [Rectangle.of(word.points) for word in line.children]
    angle = max(boxes, key=lambda box: box.length).angle
    frame = Rectangle(0, 0, 1, 1, round(angle / (math.pi / 2)) * math.pi / 2)
    middles, levels = frame.local(np.array([(box.x, box.y) for box in boxes])).T
    if _MOST_STEP * size < np.ptp(levels) < _MOST_LEVELLED * size:
        centre = (levels.min() + levels.max()) / 2
        levels = centre + (levels - centre) * _MOST_STEP * size / np.ptp(levels)
    order, halves = (
        np.argsort(middles, kind="stable"),
        np.array([box.length / 2 for box in boxes]) * math.cos(angle - frame.angle),
    )
    starts, ends = middles - halves, middles + halves
    for left, right in pairwise(order):
        lacking = max(0, _LEAST_GAP * size - (starts[right] - ends[left]))
        share = halves[left] / (halves[left] + halves[right])
        ends[left] -= min(lacking * share, 0.8 * halves[left])
        starts[right] += min(lacking * (1 - share), 0.8 * halves[right])
    if has_neighbours:
        starts[order[0]] += min(_INSET * size, halves[order[0]] / 2)
        ends[order[-1]] -= min(_INSET * size, halves[order[-1]] / 2)
    for at in order:
        x, y = np.array([starts[at], levels[at] + _BELOW_MIDDLE * size]) @ frame.axes()
        yield _SetWord(line.children[at].text, x, y, max(0.5, ends[at] - starts[at]), max(1, size), frame.angle)


def _blank_font() -> bytes:
    """Its one glyph has no area, but has corners, since some viewers find a character by its outline's box."""
    pen, names = TTGlyphPen(None), [".notdef", "blank"]
    pen.moveTo((0, _DESCENT))
    pen.lineTo((_ADVANCE, _ASCENT))
    pen.closePath()
    builder, file = FontBuilder(1000), io.BytesIO()
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({})
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (_ADVANCE, 0)))
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    builder.setupNameTable({"familyName": _FONT_NAME, "styleName": "Regular", "psName": _FONT_NAME})
    builder.setupPost()
    builder.save(file)
    return file.getvalue()
