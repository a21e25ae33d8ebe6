"""A PDF's hidden text: where its words go, in a font that draws nothing and can stand for any character.

Viewers work out lines and columns for themselves, and take any tilt or change of size for a break. So words are
set level or upright, in the size of the page's other lines, and as near to one baseline as they allow.

Each word is to be found once. Earlier hidden text gives way to new words that lie on it, since a search would still
find its mistakes. All other text stays, and gets no new word on top.
"""

import io
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Name, Operator

from glyphsmith.document.page import Page, Region
from glyphsmith.media.pdf_text import PageText, PdfWord
from glyphsmith.media.rectangles import Rectangle, covered_share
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
# After these, the place of the next text no longer depends on the length of the last.
_STARTING_A_LINE = {"BT", "ET", "Td", "TD", "Tm", "T*", "'", '"'}
_SHOWING = {"Tj", "TJ", "'", '"'}
# Of a hidden text's words, so many must lie on new ones for it to go.
_LEAST_REPLACED = 0.75
# An earlier engine's font sizes say little of its words' heights.
_MOST_HEIGHT_RATIO = 5
_MOST_NESTED_FORMS = 15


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
    height = float(np.median([line.children[0].rectangle.height for line in lines]))
    size = float(np.clip(0.9 * (_pitch_of(page) or height), 0.6 * height, 1.2 * height))
    for line in lines:
        own = line.children[0].rectangle.height
        yield from _set(line, size if 1 / 1.6 < own / height < 1.6 else 0.8 * own, len(lines) > 1)


def _pitch_of(page: Page) -> float:
    middles = ([np.mean(line.baseline, axis=0)[1] for line in block.children] for block in page.regions)
    drops = [below - above for block in middles for above, below in pairwise(block) if below > above + 2]
    return float(np.median(drops)) if drops else 0


def _set(line: Region, size: float, has_neighbours: bool) -> Iterator[_SetWord]:
    boxes = [word.rectangle for word in line.children]
    angle = max(boxes, key=lambda box: box.length).angle
    frame = Rectangle(0, 0, 1, 1, round(angle / (math.pi / 2)) * math.pi / 2)
    middles, levels = frame.local(np.array([(box.x, box.y) for box in boxes])).T
    if _MOST_STEP * size < np.ptp(levels) < _MOST_LEVELLED * size:
        centre = (levels.min() + levels.max()) / 2
        levels = centre + (levels - centre) * _MOST_STEP * size / np.ptp(levels)
    order = np.argsort(middles, kind="stable")
    halves = np.array([box.length / 2 for box in boxes]) * math.cos(angle - frame.angle)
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


def make_way(pdf: pikepdf.Pdf, page: pikepdf.Page, held: PageText, read: Page) -> Page:
    """Removes the hidden text that is replaced, and keeps of what was `read` the words that the page then lacks."""
    if not held.words:
        return read
    read = _lacking(read, [word for word in held.words if not word.objects <= held.hidden])
    lines = np.array([_around(line.children)[:5] for line in read.lines if line.children])
    covered = defaultdict(list)
    for word in held.words:
        for number in word.objects & held.hidden:
            covered[number].append(covered_share(word.rectangle, lines, _MOST_HEIGHT_RATIO) > 0.5)
    replaced = {number for number, own in covered.items() if np.mean(own) >= _LEAST_REPLACED}
    removed = _Remover(pdf, replaced | held.blank).apply(page, held.total) if replaced else set()
    kept = held.hidden - removed
    return _lacking(read, [word for word in held.words if word.objects <= kept])


def _around(words: tuple[Region, ...]) -> Rectangle:
    """With the gaps between them."""
    frame = max((word.rectangle for word in words), key=lambda own: own.length)
    return frame.around(np.concatenate([word.points for word in words]))


def _lacking(read: Page, words: list[PdfWord]) -> Page:
    held = np.array([word.rectangle[:5] for word in words if word.is_legible])

    def is_new(word: Region) -> bool:
        return covered_share(word.rectangle, held) < 0.4

    def with_new_words(line: Region) -> Region:
        return replace(line, children=tuple(filter(is_new, line.children)))

    blocks = [replace(block, children=tuple(map(with_new_words, block.children))) for block in read.regions]
    return replace(read, regions=blocks)


class _Remover:
    """Takes text objects out of a page's content. PDFium makes one of each operator that shows some text, in order."""

    def __init__(self, pdf: pikepdf.Pdf, unwanted: set[int]) -> None:
        self._pdf, self._unwanted = pdf, unwanted
        self._count, self._removed = 0, set[int]()

    def apply(self, page: pikepdf.Page, total: int) -> set[int]:
        """Returns those that are gone. In content that PDFium counts otherwise, none can be told for sure."""
        content = self._edited(page, page.resources, ())
        if content is None or self._count != total:
            return set()
        page.Contents = self._pdf.make_stream(content, Filter=Name.FlateDecode)
        return self._removed

    def _edited(self, holder: Any, resources: Any, within: tuple[tuple[int, int], ...]) -> bytes | None:
        """Of a page or a form. None if it stays as it is."""
        instructions: list[Any] = pikepdf.parse_content_stream(holder)
        # For each line, its instructions that show text, by their places, with their objects' numbers.
        lines: list[list[tuple[int, int]]] = [[]]
        changes: dict[int, list[Any]] = {}
        for at, (operands, operator) in enumerate((list(own.operands), str(own.operator)) for own in instructions):
            if operator in _STARTING_A_LINE:
                lines.append([])
            if operator in _SHOWING and operands and _has_text(operands[-1]):
                lines[-1].append((at, self._count))
                self._count += 1
            elif operator == "Do" and operands and (name := self._edited_form(operands[0], resources, within)):
                changes[at] = [([name], Operator("Do"))]
        for line in lines:
            # Only from its end, since any text that follows would move up.
            while line and line[-1][1] in self._unwanted:
                at, number = line.pop()
                changes[at] = _without_text(instructions[at])
                self._removed.add(number)
        if not changes:
            return None
        kept = [new for at, own in enumerate(instructions) for new in changes.get(at, [own])]
        return zlib.compress(pikepdf.unparse_content_stream(kept))

    def _edited_form(self, name: Any, resources: Any, within: tuple[tuple[int, int], ...]) -> Name | None:
        """The name of a copy, since other pages may show the form too."""
        forms = resources.get("/XObject", {})
        form = forms.get(name) if isinstance(name, Name) else None
        if not isinstance(form, pikepdf.Stream) or form.get("/Subtype") != Name.Form:
            return None
        if form.objgen in within or len(within) == _MOST_NESTED_FORMS:
            return None
        if (content := self._edited(form, form.get("/Resources", resources), (*within, form.objgen))) is None:
            return None
        entries = {key: value for key, value in form.items() if key not in ("/Length", "/DecodeParms")}
        forms[copy := Name.random()] = self._pdf.make_stream(content, entries | {"/Filter": Name.FlateDecode})
        return copy


def _has_text(operand: Any) -> bool:
    parts = operand if isinstance(operand, pikepdf.Array) else [operand]
    return any(isinstance(part, pikepdf.String) and bytes(part) for part in parts)


def _without_text(instruction: Any) -> list[Any]:
    """Two operators also move to the next line, and one of them sets the spacing."""
    operands, operator = list(instruction.operands), instruction.operator
    return [([*operands[:-1], pikepdf.String("")], operator)] if str(operator) in ("'", '"') else []
