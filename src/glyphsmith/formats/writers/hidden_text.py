"""A PDF's hidden text: a font that draws nothing, and can stand for any character."""

import io
import math
import zlib
from dataclasses import replace

import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Name

from glyphsmith.document.page import Page
from glyphsmith.formats.writers.typesetting import SetWord, set_words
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
        shown = "\n".join(self._commands(word, read) for word in set_words(read))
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

    def _commands(self, word: SetWord, read: Page) -> str:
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
